"""Stand-ins for operators that the exporter lacks or gets wrong. See docs/operators.md."""

from onnx_fix._torch.operators.registry import (
    DECOMPOSITIONS,
    SUBSTITUTES,
    TRANSLATIONS,
    add_library_operators,
)

__all__ = ["DECOMPOSITIONS", "SUBSTITUTES", "TRANSLATIONS", "add_library_operators"]

add_library_operators()
