"""Runs the module and the file on the same inputs, and says where they differ."""
