"""Looking inside a translator: its attention, its measures and what they suggest."""
