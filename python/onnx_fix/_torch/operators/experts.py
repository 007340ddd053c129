"""The grouped matrix product of a mixture of experts."""

from __future__ import annotations

from typing import Any

import torch
from onnxscript import INT64
from onnxscript import opset18 as op
from torch import Tensor

from onnx_fix._torch.operators.primitives import primitive
from onnx_fix._torch.operators.registry import decomposition, translation, turns
from onnx_fix._torch.operators.support import is_fixed, resized


def bounds_of(ends: Tensor) -> Tensor:
    return torch.cat([ends.new_zeros(1), ends]).long()


def by_rows(x: Tensor, weights: Tensor, ends: Tensor) -> Tensor:
    """Each expert multiplies its own run of rows. The rows after the last run give zeros."""
    bounds, y = bounds_of(ends), x.new_zeros(0, weights.shape[2])
    for k in turns(weights.shape[0]):
        y = torch.cat([y, x[bounds[k].item() : bounds[k + 1].item()] @ weights[k]])
    return resized(y, 0, x.shape[0])


grouped = primitive(
    "grouped_product(Tensor x, Tensor weights, Tensor ends) -> Tensor",
    by_rows,
    lambda x, weights, ends: x.new_empty(x.shape[0], weights.shape[2]),
)


@translation(grouped)
def split_products(x: Any, weights: Any, ends: Any) -> Any:
    """One Split and a MatMul for each expert, since a Loop would copy an expert in each turn.

    A runtime selects and packs each expert's weights once, as it loads the file.
    """
    count = weights.shape[0]
    ends, zero = op.Cast(ends, to=INT64.dtype), op.Constant(value_ints=[0])
    sizes = op.Sub(op.Concat(ends, op.Shape(x, end=1), axis=0), op.Concat(zero, ends, axis=0))
    runs = op.Split(x, sizes, axis=0, num_outputs=count + 1)
    # The count tells onnxscript how many results there are, but ONNX forbids it beside the sizes.
    del runs[0].producer().attributes["num_outputs"]
    products = [op.MatMul(runs[k], op.Gather(weights, k, axis=0)) for k in range(count)]
    spare = op.Concat(zero, zero, op.Shape(runs[count], end=1), zero, axis=0)
    return op.Pad(op.Concat(*products, axis=0), spare)


@decomposition("aten::_grouped_mm", "transformers::grouped_mm_fallback")
def grouped_mm(
    a: Tensor, b: Tensor, offs: Any = None, bias: Any = None, out_dtype: Any = None
) -> Any:
    if offs is None or bias is not None:
        return NotImplemented
    if b.dim() == 3:
        y = (grouped if is_fixed(b.shape[0]) else by_rows)(a, b, offs)
    elif a.dim() == 3:
        y = grouped_mm(b.mT, a.mT, offs).mT
    else:
        bounds, products = bounds_of(offs), []
        for k in turns(offs.shape[0]):
            run = torch.arange(bounds[k].item(), bounds[k + 1].item(), device=a.device)
            products.append(a.index_select(1, run) @ b.index_select(0, run))
        y = torch.stack(products)
    return y.to(out_dtype or a.dtype)
