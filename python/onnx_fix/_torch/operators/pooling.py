"""Pools whose windows follow from the sizes. Each works on one axis at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from onnx_fix._torch.operators.registry import aten, decomposition, substitute
from onnx_fix._torch.operators.support import (
    along,
    is_fixed,
    number,
    positions,
    take_along,
    widened,
)

Pair = tuple[Tensor, Tensor]


def adaptive_windows(size: int, count: int, like: Tensor) -> Pair:
    """The positions in each window, with the last repeated to fill it, and which are repeats."""
    cells = positions(count, like)[:, None]
    start, end = cells * size // count, ((cells + 1) * size + count - 1) // count
    places = start + positions((size + 2 * count - 2) // count, like)
    return torch.minimum(places, end - 1), places >= end


def divides(x: Tensor, output_size: Sequence[int]) -> bool:
    """Whether a plain pool does the job, which is what the exporter then writes."""
    sizes = x.shape[-len(output_size) :]
    return is_fixed(*sizes, *output_size) and all(
        count > 0 and size % count == 0 for size, count in zip(sizes, output_size)
    )


@decomposition(aten.adaptive_avg_pool1d, aten.adaptive_avg_pool2d, aten.adaptive_avg_pool3d)
def adaptive_avg_pool(x: Tensor, output_size: Sequence[int]) -> Tensor:
    rank = len(output_size)
    if is_fixed(*output_size) and set(output_size) == {1}:
        return x.mean(list(range(-rank, 0)), keepdim=True)
    has_kernel = x.dtype == torch.float32 or (x.dtype == torch.float16 and rank < 3)
    if has_kernel and x.dim() == rank + 2 and divides(x, output_size):
        kernel = [size // count for size, count in zip(x.shape[2:], output_size)]
        return (F.avg_pool1d, F.avg_pool2d, F.avg_pool3d)[rank - 1](x, kernel)
    y = widened(x)
    for dim, count in enumerate(output_size, x.dim() - rank):
        places, is_repeat = adaptive_windows(y.shape[dim], count, x)
        windows = torch.where(along(is_repeat, dim, x.dim()), 0, take_along(y, dim, places))
        y = windows.sum(dim + 1) / along((~is_repeat).to(y.dtype).sum(1), dim, x.dim())
    return y.to(x.dtype)


def winner(x: Tensor, dim: int) -> Tensor:
    """A pool picks the last NaN, or else the first of the largest numbers."""
    best = x.argmax(dim, keepdim=True)
    if not x.is_floating_point():
        return best
    steps = along(positions(x.shape[dim], x), dim, x.dim())
    last_nan = torch.where(x.isnan(), steps, -1).amax(dim, keepdim=True)
    return torch.where(last_nan < 0, best, last_nan)


@decomposition(aten.adaptive_max_pool1d, aten.adaptive_max_pool2d, aten.adaptive_max_pool3d)
def adaptive_max_pool(x: Tensor, output_size: Sequence[int]) -> Pair:
    y, stride = widened(x), 1
    index = torch.zeros_like(x, dtype=torch.int64)
    for dim, count in list(enumerate(output_size, x.dim() - len(output_size)))[::-1]:
        places = adaptive_windows(x.shape[dim], count, x)[0]
        chosen = along(places[:, 0], dim, x.dim())
        chosen = chosen + winner(take_along(y, dim, places), dim + 1).squeeze(dim + 1)
        chosen = torch.minimum(chosen, along(places[:, -1], dim, x.dim()))
        y, index = y.gather(dim, chosen), index.gather(dim, chosen) + chosen * stride
        stride = stride * x.shape[dim]
    return y.to(x.dtype), index


def sizes_given(x: Tensor, output_size: Any, rank: int) -> list[int]:
    wanted = output_size if isinstance(output_size, (list, tuple)) else [output_size] * rank
    return [size if count is None else count for size, count in zip(x.shape[-rank:], wanted)]


@substitute(F.adaptive_avg_pool1d)
def adaptive_avg_pool1d(input: Tensor, output_size: Any) -> Tensor:
    return adaptive_avg_pool(input, sizes_given(input, output_size, 1))


def max_pool_to_dynamic_size(rank: int) -> Callable[..., Any]:
    def pool(input: Tensor, output_size: Any, return_indices: bool = False) -> Any:
        result = adaptive_max_pool(input, sizes_given(input, output_size, rank))
        return result if return_indices else result[0]

    return pool


for axes in (1, 2, 3):
    substitute(getattr(F, f"adaptive_max_pool{axes}d"))(max_pool_to_dynamic_size(axes))


@decomposition(aten.fractional_max_pool2d, aten.fractional_max_pool3d)
def fractional_max_pool(
    x: Tensor, kernel_size: Sequence[int], output_size: Sequence[int], samples: Tensor
) -> Pair:
    rank = len(kernel_size)
    planes = x if x.dim() == rank + 2 else x.unsqueeze(0)
    # The samples of a plane are for its width and height, but for depth, height and width.
    samples = samples.flip(-1) if rank == 2 else samples
    corners, offsets = x.new_zeros((), dtype=torch.int64), x.new_zeros(1, dtype=torch.int64)
    for k, size in enumerate(planes.shape[2:]):
        count, room, sample = output_size[k], size - kernel_size[k], samples[..., k : k + 1]
        steps, slope = positions(count, x), number(room, x) / max(count - 1, 1)
        starts = ((steps + sample) * slope).long() - (sample * slope).long()
        starts = torch.where(steps == count - 1, room, starts)
        corners = corners.unsqueeze(-1) * size + starts.unflatten(-1, [*[1] * k, count])
        offsets = (offsets[:, None] * size + positions(kernel_size[k], x)).flatten()
    cells, places = planes.flatten(2), corners.flatten(2).unsqueeze(-1) + offsets
    windows = cells.gather(2, places.flatten(2)).reshape(places.shape)
    index = places.gather(3, winner(windows, 3)).squeeze(3)
    shape = (*x.shape[:-rank], *output_size)
    return cells.gather(2, index).reshape(shape), index.reshape(shape)


@decomposition(aten.max_unpool2d, aten.max_unpool3d)
def max_unpool(x: Tensor, index: Tensor, output_size: Sequence[int], *_: Any) -> Tensor:
    rank = len(output_size)
    cells = x.new_zeros(*x.shape[:-rank], math.prod(output_size))
    cells = cells.scatter(-1, index.flatten(-rank), x.flatten(-rank))
    return cells.reshape(*x.shape[:-rank], *output_size)
