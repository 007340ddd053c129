"""Gets a graph out of a module, and records what the capture assumed."""
