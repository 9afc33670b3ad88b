"""PyTorch twins of DiMP and RTS, with the parameter names of PyTracking checkpoints."""
