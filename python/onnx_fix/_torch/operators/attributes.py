"""Calls with a dynamic size where PyTorch takes a plain number, or ONNX an attribute."""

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
    is_fixed,
    number,
    positions,
    take_along,
    widened,
)


def per_axis(value: Any, rank: int) -> list[Any]:
    values = list(value) if isinstance(value, (list, tuple)) else [value]
    return values * rank if len(values) == 1 else values


def pool_settings(rank: int, kernel: Any, stride: Any, *others: Any) -> list[Any] | None:
    """The kernel, stride, padding and dilation of each axis. None if they are all fixed."""
    stride = kernel if stride is None or stride in ((), []) else stride
    columns = [per_axis(value, rank) for value in (kernel, stride, *others)]
    return None if all(is_fixed(*column) for column in columns) else list(zip(*columns))


def window_places(x: Tensor, dim: int, settings: Any, ceil_mode: bool) -> Tensor:
    size, (kernel, stride, padding, dilation) = x.shape[dim], settings
    room = size + 2 * padding - dilation * (kernel - 1) - 1
    count = room // stride + 1
    if ceil_mode:
        # The last window may not start in the padding.
        count = min((room + stride - 1) // stride, (size + padding - 1) // stride) + 1
    return positions(count, x)[:, None] * stride - padding + positions(kernel, x) * dilation


def is_whole_axis(size: int, settings: Any) -> bool:
    return are_equal(settings[0], size) and are_equal(settings[2], 0) and are_equal(settings[3], 1)


def padded_windows(x: Tensor, dim: int, places: Tensor, padding: float) -> Tensor:
    inside = places.clamp(min=0).minimum(number(x.shape[dim] - 1, places))
    return torch.where(along(places == inside, dim, x.dim()), take_along(x, dim, inside), padding)


def max_pool(rank: int) -> Callable[..., Any]:
    def pool(
        input: Tensor,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        dilation: Any = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Any:
        axes = pool_settings(rank, kernel_size, stride, padding, dilation)
        if axes is None or return_indices or not input.is_floating_point():
            return NotImplemented
        y = input
        for dim, settings in enumerate(axes, y.dim() - rank):
            if is_whole_axis(y.shape[dim], settings):
                y = y.amax(dim, keepdim=True)
            else:
                places = window_places(y, dim, settings, ceil_mode)
                y = padded_windows(y, dim, places, -math.inf).amax(dim + 1)
        return y

    return pool


def avg_pool(rank: int) -> Callable[..., Any]:
    def pool(
        input: Tensor,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Any:
        axes = pool_settings(rank, kernel_size, stride, padding, 1)
        if axes is None or not input.is_floating_point():
            return NotImplemented
        y = widened(input)
        for dim, settings in enumerate(axes, y.dim() - rank):
            size, margin = y.shape[dim], settings[2] if count_include_pad else 0
            if is_whole_axis(size, settings):
                y, counts = y.sum(dim, keepdim=True), number(size, y)
            else:
                places = window_places(y, dim, settings, ceil_mode)
                counts = ((places >= -margin) & (places < size + margin)).to(y.dtype).sum(1)
                y, counts = (
                    padded_windows(y, dim, places, 0).sum(dim + 1),
                    along(counts, dim, y.dim()),
                )
            y = y if divisor_override else y / counts
        return (y / divisor_override if divisor_override else y).to(input.dtype)

    return pool


for axes in (1, 2, 3):
    substitute(*(getattr(module, f"max_pool{axes}d") for module in (torch, F)))(max_pool(axes))
    substitute(getattr(F, f"avg_pool{axes}d"))(avg_pool(axes))


@substitute(Tensor.unfold)
def unfold(x: Tensor, dimension: int, size: int, step: int) -> Any:
    if is_fixed(size, step):
        return NotImplemented
    dim = dimension % x.dim()
    return take_along(x, dim, window_places(x, dim, (size, step, 0, 1), False)).movedim(dim + 1, -1)


@substitute(F.unfold)
def patches(
    input: Tensor, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
) -> Any:
    axes = pool_settings(2, kernel_size, stride, padding, dilation)
    if axes is None:
        return NotImplemented
    y, first = input, input.dim() - 2
    for dim, settings in zip((first, first + 2), axes):
        y = padded_windows(y, dim, window_places(y, dim, settings, False), 0)
    return y.movedim((-3, -1), (-4, -3)).flatten(-2).flatten(-4, -2)


def dynamic_convolution(convolve: Any, *, is_transposed: bool) -> Callable[..., Any]:
    """The settings begin with the stride and the padding, and the fourth is the groups."""

    def convolution(x: Tensor, weight: Tensor, bias: Any = None, *settings: Any) -> Any:
        if len(settings) > 1 and not is_transposed and not isinstance(settings[1], str):
            margins = per_axis(settings[1], weight.dim() - 2)
            if not is_fixed(*margins):
                x = F.pad(x, [n for margin in margins[::-1] for n in (margin, margin)])
                return convolve(x, weight, bias, settings[0], 0, *settings[2:])
        if is_fixed(*settings[3:4]) or x.dim() != weight.dim():
            return NotImplemented
        groups, settings = settings[3], (*settings[:3], 1, *settings[4:])
        weights = weight.reshape(groups, weight.shape[0] // groups, *weight.shape[1:])
        channels = weights.shape[1 if is_transposed else 2]
        parts = x.reshape(x.shape[0], groups, channels, *x.shape[2:])
        results = [convolve(parts[:, k], weights[k], None, *settings) for k in range(groups)]
        y = torch.stack(results, 1).flatten(1, 2)
        return y if bias is None else y + along(bias, 1, y.dim())

    return convolution


for axes in (1, 2, 3):
    for name in (f"conv{axes}d", f"conv_transpose{axes}d"):
        entry = dynamic_convolution(getattr(torch, name), is_transposed="transpose" in name)
        decomposition(getattr(aten, name))(entry)


@substitute(torch.rot90, Tensor.rot90)
def rot90(input: Tensor, k: Any = 1, dims: Any = (0, 1)) -> Any:
    if is_fixed(k):
        return NotImplemented
    y = input
    for turns in range(3):
        if k % 4 > turns:
            y = y.flip(dims[1]).transpose(*dims)
    return y


def triangular(keeps: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., Any]:
    def triangle(input: Tensor, diagonal: Any = 0) -> Any:
        if is_fixed(diagonal):
            return NotImplemented
        offsets = positions(input.shape[-1], input) - positions(input.shape[-2], input)[:, None]
        return torch.where(keeps(offsets, number(diagonal, offsets)), input, input.new_zeros(()))

    return triangle


substitute(torch.tril, Tensor.tril)(triangular(torch.le))
substitute(torch.triu, Tensor.triu)(triangular(torch.ge))


@substitute(torch.linspace)
def linspace(
    start: Any, end: Any, steps: int, *, dtype: Any = None, device: Any = None, **_: Any
) -> Any:
    if all(type(x) in (int, float) for x in (start, end, steps)):
        return NotImplemented
    index = torch.arange(steps, device=device).double()
    first, last = number(start, index), number(end, index)
    # As in PyTorch, the second half counts down from the end.
    step = (last - first) / number(steps - 1, index).clamp(min=1)
    is_early = (index < steps // 2) | (index == 0)
    values = torch.where(is_early, first + step * index, last - step * (steps - 1 - index))
    return values.to(dtype or torch.get_default_dtype())


def window(shape: Callable[..., Tensor]) -> Callable[..., Any]:
    """`shape` takes the place in the window, from 0 to 1."""

    def make(
        window_length: int,
        periodic: bool = True,
        *args: Any,
        dtype: Any = None,
        device: Any = None,
        **options: Any,
    ) -> Any:
        if is_fixed(window_length):
            return NotImplemented
        index = torch.arange(window_length, device=device).double()
        length = number(window_length, index)
        own = {name: options[name] for name in ("alpha", "beta") if name in options}
        values = shape(index / (length - int(not periodic)).clamp(min=1), *args, **own)
        return torch.where(length == 1, 1, values).to(dtype or torch.get_default_dtype())

    return make


def cosine(t: Tensor, periods: int) -> Tensor:
    return (t * number(2 * math.pi * periods, t)).cos()


substitute(torch.hann_window)(window(lambda t: 0.5 - 0.5 * cosine(t, 1)))
substitute(torch.hamming_window)(
    window(lambda t, alpha=0.54, beta=0.46: alpha - beta * cosine(t, 1))
)
substitute(torch.blackman_window)(window(lambda t: 0.42 - 0.5 * cosine(t, 1) + 0.08 * cosine(t, 2)))
substitute(torch.bartlett_window)(window(lambda t: 1 - (2 * t - 1).abs()))


@substitute(F.one_hot)
def one_hot(input: Tensor, num_classes: Any = -1) -> Any:
    if is_fixed(num_classes) and num_classes != -1:
        return NotImplemented
    count = input.max().item() + 1 if is_fixed(num_classes) else num_classes
    return (input.unsqueeze(-1) == positions(count, input)).long()
