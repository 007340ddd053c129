"""The parts that need PyTorch."""
