"""The second step of export: one trace that keeps what Python would freeze."""

from onnx_fix._torch.capture.symbolic.capture import export_symbolically

__all__ = ["export_symbolically"]
