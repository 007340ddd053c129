"""Error functions, Bessel functions and Airy's, from tables that are fitted to PyTorch's own."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, special

from onnx_fix._torch.operators.registry import aten, decomposition
from onnx_fix._torch.operators.support import flat, floating, horner

Function = Callable[[Tensor], Tensor]
PIECES = 256


class Table:
    """A function of a positive number, as an envelope times polynomials in the logarithm.

    The quotient of the function and the envelope must be smooth, and constant outside the range.
    """

    def __init__(
        self, function: Function, envelope: Function, low: float = 1e-17, high: float = 1e17
    ) -> None:
        self.envelope, self.start = envelope, math.log(low)
        self.width = math.log(high / low) / PIECES
        self.single, self.double = self.fit(function, 6), self.fit(function, 11)

    def fit(self, function: Function, count: int) -> list[list[float]]:
        """Interpolates each piece at Chebyshev's points."""
        options: dict[str, Any] = {"dtype": torch.float64, "device": "cpu"}
        degrees = torch.arange(count, **options)
        points = (math.pi * (degrees + 0.5) / count).cos()[:, None] / 2
        x = (self.start + self.width * (torch.arange(PIECES, **options) + 0.5 + points)).exp()
        coefficients = torch.linalg.solve(points**degrees, function(x) / self.envelope(x))
        return list(coefficients.tolist())

    def at(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        """In float64, to the precision of `dtype`."""
        spot = ((flat(x).log() - self.start) / self.width).clamp(0, PIECES)
        piece = spot.long().clamp(0, PIECES - 1)
        rows = self.double if dtype == torch.float64 else self.single
        coefficients = [x.new_tensor(row).index_select(0, piece) for row in rows]
        value = horner(coefficients, spot - piece - 0.5).reshape(x.shape) * self.envelope(x)
        return torch.where(x >= 0, value, math.nan)


def in_float64(formula: Callable[[Tensor, torch.dtype], Tensor]) -> Function:
    def entry(x: Tensor) -> Tensor:
        return formula(x.double(), x.dtype).to(floating(x.dtype))

    return entry


def inverse_erf_of_depth(w: Tensor) -> Tensor:
    """`erfinv(y) / y`, where `w` is `-log(1 - y * y)`. The tail comes from `ndtri`."""
    y = (-torch.expm1(-w)).sqrt()
    return torch.where(w < 1, y.erfinv(), -special.ndtri((-w).exp() / (2 + 2 * y)) / 2**0.5) / y


def root_envelope(x: Tensor) -> Tensor:
    return (1 + x).sqrt()


def inverse_envelope(x: Tensor) -> Tensor:
    return 1 / (1 + x)


def decaying_envelope(x: Tensor) -> Tensor:
    return 1 / (1 + x).sqrt()


def linear_envelope(x: Tensor) -> Tensor:
    """It rises as `x` does, and then decays."""
    return decaying_envelope(x) / (1 + 1 / x)


def pole_envelope(x: Tensor) -> Tensor:
    return (1 + 1 / x) * decaying_envelope(x)


def logarithmic_envelope(x: Tensor) -> Tensor:
    """Near zero K0 and Y0 are multiples of it. The constant is `2 * exp(-gamma)`."""
    return (math.e + 1.1229189671337703 / x).log() * decaying_envelope(x)


INVERSE_ERF = Table(inverse_erf_of_depth, root_envelope, high=700)
ERFCX = Table(special.erfcx, inverse_envelope)
I0E = Table(special.i0e, decaying_envelope)
I1E = Table(special.i1e, linear_envelope)
K0E = Table(special.scaled_modified_bessel_k0, logarithmic_envelope)
K1E = Table(special.scaled_modified_bessel_k1, pole_envelope)


@decomposition(aten.erfinv)
@in_float64
def erfinv(y: Tensor, dtype: torch.dtype) -> Tensor:
    return y * INVERSE_ERF.at((-((1 - y) * (1 + y)).log()).abs(), dtype)


@decomposition(aten.special_ndtri)
@in_float64
def ndtri(p: Tensor, dtype: torch.dtype) -> Tensor:
    return 2**0.5 * (2 * p - 1) * INVERSE_ERF.at((4 * p * (1 - p)).log().abs(), dtype)


@decomposition(aten.special_erfcx)
@in_float64
def erfcx(x: Tensor, dtype: torch.dtype) -> Tensor:
    value = ERFCX.at(x.abs(), dtype)
    return torch.where(x < 0, 2 * (x * x).exp() - value, value)


@decomposition(aten.special_log_ndtr)
@in_float64
def log_ndtr(x: Tensor, dtype: torch.dtype) -> Tensor:
    tail = (ERFCX.at(x.abs() / 2**0.5, dtype) / 2).log() - x * x / 2
    return torch.where(x < 0, tail, (-tail.exp()).log1p())


@decomposition(aten.special_i0e)
@in_float64
def i0e(x: Tensor, dtype: torch.dtype) -> Tensor:
    return I0E.at(x.abs(), dtype)


@decomposition(aten.special_i1e)
@in_float64
def i1e(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.sign() * I1E.at(x.abs(), dtype)


@decomposition(aten.i0, aten.special_modified_bessel_i0)
@in_float64
def i0(x: Tensor, dtype: torch.dtype) -> Tensor:
    return I0E.at(x.abs(), dtype) * x.abs().exp()


@decomposition(aten.special_i1, aten.special_modified_bessel_i1)
@in_float64
def i1(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.sign() * I1E.at(x.abs(), dtype) * x.abs().exp()


@decomposition(aten.special_scaled_modified_bessel_k0)
@in_float64
def k0e(x: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.where(x == 0, math.inf, K0E.at(x, dtype))


@decomposition(aten.special_scaled_modified_bessel_k1)
@in_float64
def k1e(x: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.where(x == 0, math.inf, K1E.at(x, dtype))


@decomposition(aten.special_modified_bessel_k0)
@in_float64
def k0(x: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.where(x == 0, math.inf, K0E.at(x, dtype) * (-x).exp())


@decomposition(aten.special_modified_bessel_k1)
@in_float64
def k1(x: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.where(x == 0, math.inf, K1E.at(x, dtype) * (-x).exp())


class Wave:
    """Bessel's J and Y of one order. Far from zero, `J + iY` is `exp(ix)` times a slow `P + iQ`."""

    NEAR = 5

    def __init__(
        self, j: Function, y: Function, j_envelope: Function, y_envelope: Function
    ) -> None:
        self.j = Table(j, j_envelope, 1e-9, self.NEAR)
        self.y = Table(y, y_envelope, 1e-9, self.NEAR)
        far = decaying_envelope, self.NEAR, 1e8
        self.p = Table(lambda x: j(x) * x.cos() + y(x) * x.sin(), *far)
        self.q = Table(lambda x: y(x) * x.cos() - j(x) * x.sin(), *far)

    def first_kind(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        far = self.p.at(x, dtype) * x.cos() - self.q.at(x, dtype) * x.sin()
        return torch.where(x <= self.NEAR, self.j.at(x, dtype), far)

    def second_kind(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        far = self.p.at(x, dtype) * x.sin() + self.q.at(x, dtype) * x.cos()
        return torch.where(x == 0, -math.inf, torch.where(x <= self.NEAR, self.y.at(x, dtype), far))


ORDER_0 = Wave(special.bessel_j0, special.bessel_y0, decaying_envelope, logarithmic_envelope)
ORDER_1 = Wave(special.bessel_j1, special.bessel_y1, linear_envelope, pole_envelope)


@decomposition(aten.special_bessel_j0)
@in_float64
def j0(x: Tensor, dtype: torch.dtype) -> Tensor:
    return ORDER_0.first_kind(x.abs(), dtype)


@decomposition(aten.special_bessel_j1)
@in_float64
def j1(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.sign() * ORDER_1.first_kind(x.abs(), dtype)


@decomposition(aten.special_bessel_y0)
@in_float64
def y0(x: Tensor, dtype: torch.dtype) -> Tensor:
    return ORDER_0.second_kind(x, dtype)


@decomposition(aten.special_bessel_y1)
@in_float64
def y1(x: Tensor, dtype: torch.dtype) -> Tensor:
    return ORDER_1.second_kind(x, dtype)


@decomposition(aten.special_spherical_bessel_j0)
@in_float64
def spherical_j0(x: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.where(x == 0, 1, torch.where(x.abs() == math.inf, 0, x.sin() / x))


def airy_envelope(x: Tensor) -> Tensor:
    return (-2 / 3 * x * x.sqrt()).exp()


AIRY_DECAY = Table(special.airy_ai, airy_envelope, high=100)
# Up to -12 as a function of `1 - x`, which keeps the pieces short where it swings.
AIRY_SWING = Table(lambda x: special.airy_ai(1 - x), decaying_envelope, 1, 13)
# The asymptotic series' coefficients.
AIRY_TERMS = [
    (-1) ** (k // 2) * math.prod(range(2 * k + 1, 6 * k, 2)) / (216**k * math.factorial(k))
    for k in range(12)
]


@decomposition(aten.special_airy_ai)
@in_float64
def airy_ai(x: Tensor, dtype: torch.dtype) -> Tensor:
    zeta = -2 / 3 * x * (-x).sqrt()
    even, odd = (horner(AIRY_TERMS[k::2], 1 / (zeta * zeta)) for k in (0, 1))
    phase = zeta - math.pi / 4
    far = (phase.cos() * even + phase.sin() * odd / zeta) / (math.pi * (-x).sqrt()).sqrt()
    below = torch.where(x < -12, far, AIRY_SWING.at(1 - x, dtype))
    return torch.where(x == math.inf, math.nan, torch.where(x < 0, below, AIRY_DECAY.at(x, dtype)))
