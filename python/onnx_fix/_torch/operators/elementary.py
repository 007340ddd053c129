"""Functions of single numbers that the exporter lacks: signs, exponents and divisors."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from onnx_fix._torch.operators.registry import aten, decomposition
from onnx_fix._torch.operators.support import floating, promoted, widened


def is_negative(x: Tensor) -> Tensor:
    """The sign bit, which -0.0 has too."""
    return (x < 0) | (1 / x < 0)


@decomposition(aten.copysign)
def copysign(x: Tensor, sign: Any) -> Tensor:
    x, sign = promoted(x, sign)
    dtype = floating(x.dtype)
    # A product, since a runtime's Where may lose the sign of a zero.
    return x.to(dtype).abs() * (1 - 2 * is_negative(sign.to(dtype)).to(dtype))


@decomposition(aten.rsub)
def rsub(x: Tensor, other: Any, alpha: Any = 1) -> Any:
    """The exporter cannot promote the operands of `1.0 - mask`."""
    if x.is_floating_point() or not isinstance(other, (float, torch.SymFloat)):
        return NotImplemented
    return x.to(floating(x.dtype)) * -alpha + other


@decomposition(aten.fmax)
def fmax(a: Tensor, b: Tensor) -> Tensor:
    a, b = promoted(a, b)
    return a | b if a.dtype == torch.bool else torch.where((a >= b) | (b != b), a, b)


@decomposition(aten.fmin)
def fmin(a: Tensor, b: Tensor) -> Tensor:
    a, b = promoted(a, b)
    return a & b if a.dtype == torch.bool else torch.where((a <= b) | (b != b), a, b)


@decomposition(aten.hypot)
def hypot(a: Tensor, b: Tensor) -> Tensor:
    a, b = promoted(a.abs(), b.abs())
    scale = torch.where(a > b, a, b)
    scale = torch.where(scale == 0, 1, scale)
    length = ((a / scale) ** 2 + (b / scale) ** 2).sqrt() * scale
    return torch.where((a == math.inf) | (b == math.inf), math.inf, length)


@decomposition(aten.log1p)
def log1p(x: Tensor) -> Tensor:
    """The quotient corrects for the rounding of `1 + x`, which the exporter's form does not."""
    y = widened(x.to(floating(x.dtype)))
    rounded = 1 + y
    corrected = rounded.log() * (y / (rounded - 1))
    return torch.where((rounded == 1) | (y == math.inf), y, corrected).to(floating(x.dtype))


def scaled(x: Tensor, exponent: Tensor) -> Tensor:
    """`x * 2 ** exponent` in float64, in two steps since the power alone may overflow."""
    half = (exponent / 2).floor()
    return x * 2**half * 2 ** (exponent - half)


def exponent_of(x: Tensor) -> Tensor:
    """The power of two that brings a float64 into [0.5, 1). It is 0 where there is none."""
    size = x.abs()
    is_regular = (size > 0) & (size < math.inf)
    guess = torch.where(is_regular, size, 0.5).log2().round()
    return torch.where(is_regular, guess + (scaled(size, -guess) >= 1).double(), 0)


@decomposition(aten.frexp)
def frexp(x: Tensor) -> tuple[Tensor, Tensor]:
    exponent = exponent_of(x.double())
    return scaled(x.double(), -exponent).to(x.dtype), exponent.int()


@decomposition(aten.nextafter)
def nextafter(x: Tensor, towards: Tensor) -> Tensor:
    x, towards = promoted(x, towards)
    limits = torch.finfo(x.dtype)
    a, b = x.double(), towards.double()
    direction = (b > a).double() - (b < a).double()
    exponent = exponent_of(a)
    # Just below a power of two the numbers lie twice as close.
    exponent = exponent - (scaled(a, -exponent) * direction == -0.5).double()
    lowest = math.log2(limits.smallest_normal) + 1
    exponent = torch.where((a == 0) | (exponent < lowest), lowest, exponent)
    following = a + scaled(direction, exponent + math.log2(limits.eps) - 1)
    following = torch.where(a.abs() == math.inf, a.sign() * limits.max, following)
    return torch.where(direction == 0, torch.where(a.isnan(), a, b), following).to(x.dtype)


@decomposition(aten.gcd)
def gcd(a: Tensor, b: Tensor) -> Tensor:
    dtype = torch.result_type(a, b)
    a, b = torch.broadcast_tensors(a.long().abs(), b.long().abs())
    while (b != 0).sum() > 0:
        a, b = torch.where(b == 0, a, b), a % b.clamp(min=1)
    return a.to(dtype)


@decomposition(aten.lcm)
def lcm(a: Tensor, b: Tensor) -> Tensor:
    divisor = gcd(a.long(), b.long()).clamp(min=1)
    return (a.long() // divisor * b.long()).to(torch.result_type(a, b)).abs()
