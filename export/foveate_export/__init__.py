"""The PyTorch side of Foveate: attention, models, checkpoint importers and export."""
