"""From a PyTorch model to a verified bundle."""
