"""Operators of our own, each of which is one ONNX operator that no ATen operator becomes.

Their kernels in PyTorch say what the ONNX operator computes, and let a decomposition run eagerly.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from onnxscript import opset18 as op
from torch import Tensor

from onnx_fix._torch.operators.registry import translation

LIBRARY = torch.library.Library("onnx_fix_operators", "DEF")


def primitive(schema: str, kernel: Callable[..., Any], fake: Callable[..., Any]) -> Any:
    name = LIBRARY.define(schema)
    LIBRARY.impl(name, kernel, "CompositeExplicitAutograd")
    torch.library.register_fake(f"{LIBRARY.ns}::{name}", fake, lib=LIBRARY)
    return getattr(torch.ops.onnx_fix_operators, name).default


# The stable order along the last axis, of numbers that are not NaN.
order_of = primitive(
    "order_of(Tensor x, bool descending) -> Tensor",
    lambda x, descending: x.argsort(stable=True, dim=-1, descending=descending).contiguous(),
    lambda x, descending: x.new_empty(x.shape, dtype=torch.int64),
)


@translation(order_of)
def top_k(x: Any, descending: bool) -> Any:
    return op.TopK(x, op.Shape(x, start=-1), axis=-1, largest=int(descending), sorted=1)[1]


def fourier_kernel(x: Tensor, dim: int, inverse: bool) -> Tensor:
    signal = x[..., 0] if x.shape[-1] == 1 else torch.complex(x[..., 0], x[..., 1])
    spectrum = (torch.fft.ifft if inverse else torch.fft.fft)(signal, dim=dim)
    return torch.view_as_real(spectrum.resolve_conj()).contiguous()


# The last axis holds the real part, and maybe the imaginary one. The inverse divides by the length.
fourier = primitive(
    "fourier(Tensor x, int dim, bool inverse) -> Tensor",
    fourier_kernel,
    lambda x, dim, inverse: x.new_empty(*x.shape[:-1], 2),
)


@translation(fourier)
def dft(x: Any, dim: int, inverse: bool) -> Any:
    # ONNX takes the first axis for a batch.
    return op.Squeeze(op.DFT(op.Unsqueeze(x, [0]), axis=dim + 1, inverse=int(inverse)), [0])
