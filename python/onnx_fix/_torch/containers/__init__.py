"""Objects among the inputs and outputs, which the exporters take only as plain containers."""
