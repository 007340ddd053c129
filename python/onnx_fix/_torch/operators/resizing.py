"""The resizings that ONNX's Resize cannot do, or does otherwise."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from onnx_fix._torch.operators.registry import aten, decomposition, substitute
from onnx_fix._torch.operators.support import (
    along,
    are_equal,
    number,
    positions,
    take_along,
    widened,
)

# Where in an output cell the nearest input is looked for.
NEAREST = {"nearest": 0, "nearest-exact": 0.5}


def picked(x: Tensor, dim: int, count: int, step: Tensor, offset: float) -> Tensor:
    places = ((positions(count, x).float() + offset) * step.float()).long()
    return x.index_select(dim, places.minimum(number(x.shape[dim] - 1, places)))


def nearest(offset: float) -> Callable[..., Any]:
    """A runtime's Resize divides by the scale, and so rounds some places the other way."""

    def resize(x: Tensor, output_size: Any, scales: Any) -> Any:
        if output_size is None or all(
            are_equal(count % size, 0) for size, count in zip(x.shape[2:], output_size)
        ):
            return NotImplemented
        for dim, count in enumerate(output_size, 2):
            like = x.new_zeros((), dtype=torch.float32)
            x = picked(x, dim, count, number(x.shape[dim], like) / number(count, like), offset)
        return x

    return resize


for axes in (1, 2, 3):
    decomposition(getattr(aten, f"upsample_nearest{axes}d").vec)(nearest(0))
    decomposition(getattr(aten, f"_upsample_nearest_exact{axes}d").vec)(nearest(0.5))


def triangle(x: Tensor) -> Tensor:
    return (1 - x).clamp(min=0)


def cubic(x: Tensor) -> Tensor:
    near, far = (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2
    return torch.where(x < 1, near, torch.where(x < 2, far, 0))


def lanczos(x: Tensor) -> Tensor:
    angle = math.pi * x
    wave = 3 * angle.sin() * (angle / 3).sin() / (angle * angle)
    return torch.where(x == 0, 1, torch.where(x < 3, wave, 0))


def filtered(
    x: Tensor, dim: int, count: int, step: Tensor, kernel: Callable[[Tensor], Tensor], radius: int
) -> Tensor:
    """Samples an axis `step` apart. When that shrinks it, the kernel widens as much."""
    size, width = x.shape[dim], step.clamp(min=1)
    centres = step * (positions(count, x)[:, None] + 0.5)
    start = (centres - radius * width + 0.5).long().clamp(min=0)
    end = (centres + radius * width + 0.5).long().clamp(max=size)
    # With aligned corners the step is less than twice `size / count`, and less than `size`.
    taps = 2 * radius * ((size + count - 1) // torch.sym_max(count - 1, 1)) + 1
    places = start + positions(torch.sym_min(taps, size), x)
    weights = torch.where(places < end, kernel(((places - centres + 0.5) / width).abs()), 0)
    weights = along(weights / weights.sum(1, keepdim=True), dim, x.dim())
    return (take_along(x, dim, torch.minimum(places, end - 1)) * weights).sum(dim + 1)


def antialiased(kernel: Callable[[Tensor], Tensor], radius: int) -> Callable[..., Any]:
    def resize(x: Tensor, output_size: Any, align_corners: bool, *scales: Any) -> Any:
        if scales and isinstance(scales[0], (list, tuple)):
            scales = tuple(scales[0])
            output_size = [int(size * scale) for size, scale in zip(x.shape[2:], scales)]
        scales = (*scales, None, None)[:2]
        if not x.is_floating_point() or (
            kernel is not lanczos and not align_corners and scales == (None, None)
        ):
            return NotImplemented  # ONNX's Resize does the same.
        y = widened(x)
        for dim, count, scale in zip((2, 3), output_size, scales):
            size, wanted = number(x.shape[dim], y), number(count, y)
            if align_corners:
                step = torch.where(wanted > 1, (size - 1) / (wanted - 1), 0)
            else:
                step = number(1 / scale, y) if scale else size / wanted
            # PyTorch leaves an axis alone that keeps its size.
            y = filtered(y, dim, count, torch.where(size == wanted, 1, step), kernel, radius)
        return y.to(x.dtype)

    return resize


decomposition("aten::_upsample_bilinear2d_aa")(antialiased(triangle, 1))
decomposition("aten::_upsample_bicubic2d_aa")(antialiased(cubic, 2))
decomposition("aten::_upsample_lanczos2d_aa")(antialiased(lanczos, 3))


def sharp_cubic(x: Tensor) -> Tensor:
    """PyTorch's kernel without antialiasing."""
    return torch.where(x <= 1, (1.25 * x - 2.25) * x * x + 1, ((3.75 - 0.75 * x) * x - 6) * x + 3)


def blended(x: Tensor, dim: int, count: int, step: Tensor, *, is_cubic: bool) -> Tensor:
    kernel, radius = (sharp_cubic, 2) if is_cubic else (triangle, 1)
    centres = step * (positions(count, x)[:, None] + 0.5) - 0.5
    places = centres.floor() + (positions(2 * radius, x) + 1 - radius)
    weights = along(kernel((places - centres).abs()), dim, x.dim())
    inside = places.long().clamp(min=0).minimum(number(x.shape[dim] - 1, places.long()))
    return (take_along(x, dim, inside) * weights).sum(dim + 1)


@substitute(F.interpolate)
def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Any:
    """With factors that are computed from the input. They also place the samples."""
    is_many = isinstance(scale_factor, (list, tuple))
    scales = scale_factor if is_many else [scale_factor] * (input.dim() - 2)
    if not any(isinstance(x, (Tensor, torch.SymInt, torch.SymFloat)) for x in scales):
        return NotImplemented
    scales = [float(scale) for scale in scales]
    counts = [math.floor(n * scale) for n, scale in zip(input.shape[2:], scales)]
    if align_corners or recompute_scale_factor or mode == "area":
        return F.interpolate(input, counts, None, mode, align_corners, antialias=antialias)
    y, is_cubic = input if mode in NEAREST else widened(input), mode == "bicubic"
    for dim, count, scale in zip(range(2, y.dim()), counts, scales):
        if mode in NEAREST:
            step = number(1 / scale, y.new_zeros(()).float())
            for factor in (1, 2) if mode == "nearest" and y.dim() == 4 else ():
                # For images PyTorch then ignores the scale.
                step = torch.where(
                    number(count - factor * y.shape[dim], step) == 0, 1 / factor, step
                )
            y = picked(y, dim, count, step, NEAREST[mode])
            continue
        step = number(1 / scale, y)
        if antialias or not is_cubic:
            step = torch.where(number(y.shape[dim], y) == number(count, y), 1, step)
        if antialias:
            y = filtered(y, dim, count, step, *((cubic, 2) if is_cubic else (triangle, 1)))
        else:
            y = blended(y, dim, count, step, is_cubic=is_cubic)
    return y.to(input.dtype)
