"""Python's floats beside float64 tensors. The exporter rounds each to float32 on its way there."""

from __future__ import annotations

from typing import Any

import onnx_ir as ir
from onnxscript import opset18 as op
from onnxscript.function_libs.torch_lib.ops import core

from onnx_fix._torch.operators.registry import aten, translation

# The exporter's number for a `dtype` that is not given.
UNSET = -1


def exact(value: Any, dtype: Any) -> Any:
    if isinstance(value, float) and dtype == ir.DataType.DOUBLE:
        return op.Constant(value=ir.tensor(value, dtype=ir.DataType.DOUBLE))
    return value


@translation(aten.scalar_tensor)
def scalar_tensor(value: Any, dtype: int = UNSET, **_: Any) -> Any:
    return core.aten_scalar_tensor(exact(value, dtype), dtype)


@translation(aten.full.default)
def full(size: Any, value: Any, dtype: int = UNSET, **_: Any) -> Any:
    return core.aten_full(size, exact(value, dtype), dtype)


@translation(aten.full_like)
def full_like(x: Any, value: Any, dtype: int = UNSET, **_: Any) -> Any:
    return core.aten_full_like(x, exact(value, x.dtype if dtype == UNSET else dtype), dtype)


@translation(aten.new_full)
def new_full(x: Any, size: Any, value: Any, dtype: int = UNSET, **_: Any) -> Any:
    return core.aten_new_full(x, size, exact(value, x.dtype if dtype == UNSET else dtype), dtype)
