"""Orthogonal polynomials, by their recurrences. Each element may have a degree of its own."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from onnx_fix._torch.operators.registry import aten, decomposition, turns
from onnx_fix._torch.operators.support import flat, floating, number, promoted

# From x, k and the polynomials of degrees k and k - 1 to that of degree k + 1.
Step = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
# Above these degrees PyTorch gives NaN for a Hermite polynomial.
HERMITE_LIMITS = {torch.float32: 128, torch.float64: 512}


def operands(x: Any, n: Any) -> tuple[Tensor, Tensor]:
    points, degrees = promoted(x, n)
    return points.to(floating(points.dtype)), degrees.long()


def recurrence(x: Any, n: Any, first: Callable[[Tensor], Tensor], step: Step) -> Tensor:
    """`first` gives the polynomial of degree 1."""
    x, degrees = operands(x, n)
    top = torch.cat([flat(degrees), degrees.new_zeros(1)]).max().item() if is_tensor(n) else int(n)
    x, degrees = torch.broadcast_tensors(x, degrees)
    before, current, value = torch.ones_like(x), first(x), (degrees == 0).to(x.dtype)
    for k in turns(top):
        value = torch.where(degrees == k + 1, current, value)
        before, current = current, step(x, number(k + 1, x), current, before)
    return value


def is_tensor(value: Any) -> bool:
    return isinstance(value, Tensor)


def chebyshev(slope: int, offset: int, shifted: bool) -> Callable[[Any, Any], Tensor]:
    """The four kinds differ only in the polynomial of degree 1."""

    def first(x: Tensor) -> Tensor:
        return slope * (2 * x - 1 if shifted else x) + offset

    def step(x: Tensor, k: Tensor, current: Tensor, before: Tensor) -> Tensor:
        return (4 * x - 2 if shifted else 2 * x) * current - before

    def polynomial(x: Any, n: Any) -> Tensor:
        return recurrence(x, n, first, step)

    return polynomial


for kind, line in {"t": (1, 0), "u": (2, 0), "v": (2, -1), "w": (2, 1)}.items():
    decomposition(f"aten::special_chebyshev_polynomial_{kind}")(chebyshev(*line, shifted=False))
    decomposition(f"aten::special_shifted_chebyshev_polynomial_{kind}")(chebyshev(*line, True))


def hermite(x: Any, n: Any, factor: int) -> Tensor:
    def step(x: Tensor, k: Tensor, current: Tensor, before: Tensor) -> Tensor:
        return factor * x * current - factor * k * before

    value = recurrence(x, n, lambda x: factor * x, step)
    return torch.where(operands(x, n)[1] > HERMITE_LIMITS[value.dtype], math.nan, value)


@decomposition(aten.special_hermite_polynomial_h)
def hermite_h(x: Any, n: Any) -> Tensor:
    return hermite(x, n, 2)


@decomposition(aten.special_hermite_polynomial_he)
def hermite_he(x: Any, n: Any) -> Tensor:
    return hermite(x, n, 1)


@decomposition(aten.special_laguerre_polynomial_l)
def laguerre(x: Any, n: Any) -> Tensor:
    def step(x: Tensor, k: Tensor, current: Tensor, before: Tensor) -> Tensor:
        return ((2 * k + (1 - x)) * current - k * before) / (k + 1)

    return recurrence(x, n, lambda x: 1 - x, step)


@decomposition(aten.special_legendre_polynomial_p)
def legendre(x: Any, n: Any) -> Tensor:
    def step(x: Tensor, k: Tensor, current: Tensor, before: Tensor) -> Tensor:
        return ((2 * k + 1) * x * current - k * before) / (k + 1)

    return recurrence(x, n, torch.clone, step)
