"""The gamma function and its relatives, computed in float64."""

from __future__ import annotations

import math
from typing import Any

import torch
from numpy.polynomial import Polynomial
from torch import Tensor

from onnx_fix._torch.operators.registry import aten, decomposition
from onnx_fix._torch.operators.support import floating, horner, positions, promoted

# B2, B4, B6 and so on.
BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)


def precision_for(dtype: torch.dtype) -> tuple[int, list[tuple[int, float]]]:
    """How far to shift an argument for an asymptotic series, and that series' Bernoulli numbers."""
    shift, terms = (10, 7) if dtype == torch.float64 else (6, 4)
    return shift, [(2 * k + 2, BERNOULLI[k]) for k in range(terms)]


def cotangent(x: Tensor) -> Tensor:
    """Of `pi * x`."""
    angle = math.pi * (x - x.round())
    return angle.cos() / angle.sin()


def log_gamma(x: Tensor, dtype: torch.dtype) -> Tensor:
    """Stirling's series, for a positive float64."""
    shift, bernoulli = precision_for(dtype)
    z = x + shift
    ratio = x / z
    for k in range(1, shift):
        ratio = ratio * ((x + k) / z)
    series = horner([b / (n * (n - 1)) for n, b in bernoulli], 1 / (z * z)) / z
    return (x - 0.5) * z.log() - z + math.log(2 * math.pi) / 2 + series - ratio.log()


@decomposition(aten.lgamma)
def lgamma(given: Tensor) -> Tensor:
    x = given.double()
    value = log_gamma(x.abs(), given.dtype)
    reflected = -((math.pi * (x - x.round())).sin() * x / math.pi).abs().log() - value
    value = torch.where((x == 1) | (x == 2), 0, torch.where(x < 0, reflected, value))
    return torch.where(x.abs() == math.inf, math.inf, value).to(floating(given.dtype))


@decomposition(aten.mvlgamma)
def mvlgamma(given: Tensor, p: int) -> Tensor:
    terms = lgamma(given.double().unsqueeze(-1) - positions(p, given).double() / 2)
    return (terms.sum(-1) + p * (p - 1) / 4 * math.log(math.pi)).to(floating(given.dtype))


@decomposition(aten.digamma)
def digamma(given: Tensor) -> Tensor:
    x = given.double()
    shift, bernoulli = precision_for(given.dtype)
    positive = torch.where(x < 0, 1 - x, x)
    z = positive + shift
    value = z.log() - 0.5 / z - horner([b / n for n, b in bernoulli], 1 / (z * z)) / (z * z)
    for k in range(1, shift):
        value = value - 1 / (positive + k)
    reflected = torch.where(x == x.round(), math.nan, value - 1 / positive - math.pi * cotangent(x))
    return torch.where(x < 0, reflected, value - 1 / x).to(floating(given.dtype))


def hurwitz(s: Any, q: Tensor, dtype: torch.dtype) -> Tensor:
    """The sum of `(q + k) ** -s` for a positive `q`, by Euler and Maclaurin's formula."""
    shift, bernoulli = precision_for(dtype)
    z = q + shift
    tail, factor = z / (s - 1) + 0.5, s / z
    for n, b in bernoulli:
        tail = tail + b / math.factorial(n) * factor
        factor = factor * ((s + n - 1) * (s + n) / (z * z))
    total = torch.where(z == math.inf, 0, tail * z**-s)
    for k in range(shift):
        total = total + (q + k) ** -s
    return total


@decomposition(aten.special_zeta)
def zeta(power: Any, start: Any) -> Tensor:
    s, q = promoted(power, start)
    dtype = floating(s.dtype)
    s, q = torch.broadcast_tensors(s.double(), q.double())
    # The terms of a negative `q` that lie below zero are the difference of two more such sums.
    fraction = q - q.floor()
    starts = torch.stack([torch.where(q > 0, q, fraction), 1 - fraction, 1 - q])
    sums = hurwitz(s, starts, dtype)
    is_even = s == 2 * (s / 2).floor()
    below = torch.where(is_even, sums[1] - sums[2], sums[2] - sums[1])
    below = torch.where(s == s.floor(), below, math.nan)
    value = torch.where(q > 0, sums[0], torch.where(q == q.floor(), math.inf, sums[0] + below))
    return torch.where(s == 1, math.inf, torch.where(s < 1, math.nan, value)).to(dtype)


def cotangent_derivative(n: int) -> list[float]:
    """The nth derivative of the cotangent, as a polynomial in the cotangent."""
    derivative = Polynomial([0, 1])
    for _ in range(n):
        derivative = derivative.deriv() * Polynomial([-1, 0, -1])
    return [float(c) for c in derivative.coef]


@decomposition(aten.polygamma, aten.special_polygamma)
def polygamma(n: int, given: Tensor) -> Tensor:
    if n == 0:
        return digamma(given)
    x, sign = given.double(), (-1) ** (n + 1)
    value = sign * float(math.factorial(n)) * hurwitz(n + 1, torch.where(x < 0, 1 - x, x), x.dtype)
    reflected = -sign * value - math.pi ** (n + 1) * horner(cotangent_derivative(n), cotangent(x))
    value = torch.where(x < 0, reflected, value)
    return torch.where((x <= 0) & (x == x.round()), sign * math.inf, value).to(
        floating(given.dtype)
    )


def incomplete_gamma(shape: Tensor, limit: Tensor, upper: bool) -> Tensor:
    """A series below `a + 1` and a continued fraction above it, each until it has converged."""
    dtype = torch.result_type(shape, limit)
    a, x = torch.broadcast_tensors(shape.double(), limit.double())
    is_regular = (a > 0) & (x > 0) & (a < math.inf) & (x < math.inf)
    is_low = x < a + 1
    has_series, has_fraction = is_regular & is_low, is_regular & ~is_low
    term, k = torch.where(has_series, 1 / a, 0), x.new_zeros(())
    series, fraction = term, 1 / (x + 1 - a)
    c, d, change = torch.full_like(x, math.inf), fraction, has_fraction.double()
    tolerance = max(torch.finfo(dtype).eps / 1000, 1e-15)
    while ((term > tolerance * series) | (change > tolerance)).sum() > 0:
        k = k + 1
        term = torch.where(has_series, term * x / (a + k), 0)
        numerator, denominator = k * (a - k), x + 1 - a + 2 * k
        c, d = denominator + numerator / c, 1 / (denominator + numerator * d)
        series, fraction = (
            series + term,
            torch.where(change > tolerance, fraction * c * d, fraction),
        )
        change = torch.where(change > tolerance, (c * d - 1).abs(), 0)
    tail = torch.where(is_low, series, fraction) * (a * x.log() - x - log_gamma(a, a.dtype)).exp()
    value = torch.where(is_low, 1 - tail, tail) if upper else torch.where(is_low, tail, 1 - tail)
    is_none, is_all = (x == 0) | (a == math.inf), ((a == 0) & (x > 0)) | (x == math.inf)
    is_defined = (is_none | is_all) & ~((a < 0) | (x < 0) | (a == x))
    at_the_edge = torch.where(is_defined, (is_none if upper else is_all).double(), math.nan)
    return torch.where(is_regular, value, at_the_edge).to(dtype)


@decomposition(aten.igamma)
def igamma(a: Tensor, x: Tensor) -> Tensor:
    return incomplete_gamma(a, x, upper=False)


@decomposition(aten.igammac)
def igammac(a: Tensor, x: Tensor) -> Tensor:
    return incomplete_gamma(a, x, upper=True)
