"""Stand-ins for operators that the exporter lacks or gets wrong. See docs/operators.md."""

from onnx_fix._torch.operators import (  # noqa: F401
    arguments,
    attributes,
    complex_numbers,
    constants,
    distances,
    elementary,
    elimination,
    experts,
    fourier,
    gamma,
    indexing,
    lists,
    orthogonal,
    polynomials,
    pooling,
    recurrent,
    resizing,
    sampling,
    searching,
    sorting,
    tabulated,
)
from onnx_fix._torch.operators.registry import (
    DECOMPOSITIONS,
    SUBSTITUTES,
    TRANSLATIONS,
    add_library_operators,
)

__all__ = ["DECOMPOSITIONS", "SUBSTITUTES", "TRANSLATIONS", "add_library_operators"]

add_library_operators()
