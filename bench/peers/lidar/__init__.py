"""PyTorch twins of the LiDAR networks, with the parameter names of OpenPCDet checkpoints."""
