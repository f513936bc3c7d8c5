"""Models built from Foveate's attention modules."""
