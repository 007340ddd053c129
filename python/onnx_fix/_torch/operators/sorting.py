"""Sorting, order statistics, running extremes and covariance."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from onnx_fix._torch.operators.primitives import order_of
from onnx_fix._torch.operators.registry import aten, decomposition, substitute
from onnx_fix._torch.operators.support import (
    axis_back,
    axis_last,
    flat,
    floating,
    number,
    positions,
    widened,
)

Pair = tuple[Tensor, Tensor]


def sorted_last(x: Tensor, descending: bool = False) -> Pair:
    """A stable sort in which NaN is the largest. TopK leaves its place open, so it sorts twice."""
    key = widened(x)
    if not x.is_floating_point():
        order = order_of(key, descending)
        return x.gather(-1, order), order
    is_nan = key.isnan()
    order = order_of(torch.where(is_nan, math.inf, key), descending)
    order = order.gather(-1, order_of(is_nan.gather(-1, order).to(key.dtype), descending))
    return x.gather(-1, order), order


@decomposition(aten.sort)
def sort(x: Tensor, dim: int = -1, descending: bool = False, *, stable: Any = None) -> Pair:
    values, order = sorted_last(axis_last(x, dim), descending)
    return axis_back(values, x, dim), axis_back(order, x, dim)


@decomposition(aten.argsort)
def argsort(x: Tensor, dim: int = -1, descending: bool = False, *, stable: Any = None) -> Tensor:
    return sort(x, dim, descending)[1]


def count_of_numbers(x: Tensor) -> Tensor:
    return (x == x).sum(-1, keepdim=True)


def ranked(x: Tensor, dim: int, keepdim: bool, rank_in: Callable[[Tensor], Tensor]) -> Pair:
    """The element at the rank that `rank_in` chooses in each sorted row, and its index."""
    values, order = sorted_last(axis_last(x, dim))
    rank = rank_in(values)
    return (
        axis_back(values.gather(-1, rank), x, dim, keepdim),
        axis_back(order.gather(-1, rank), x, dim, keepdim),
    )


def middle_or_first_nan(values: Tensor) -> Tensor:
    count = count_of_numbers(values)
    return torch.where(count < values.shape[-1], count, middle(count))


def middle_of_numbers(values: Tensor) -> Tensor:
    return middle(count_of_numbers(values))


def middle(count: Tensor) -> Tensor:
    return (count - 1).clamp(min=0) // 2


def median_of_all(x: Tensor, rank_in: Callable[[Tensor], Tensor]) -> Tensor:
    values = sorted_last(flat(x))[0]
    of_nothing = x.new_full((1,), math.nan if x.is_floating_point() else 0)
    return torch.cat([values, of_nothing]).gather(0, rank_in(values)).squeeze(0)


@decomposition(aten.median.default, aten.median.dim)
def median(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor | Pair:
    if dim is None:
        return median_of_all(x, middle_or_first_nan)
    return ranked(x, dim, keepdim, middle_or_first_nan)


@decomposition(aten.nanmedian.default, aten.nanmedian.dim)
def nanmedian(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor | Pair:
    if dim is None:
        return median_of_all(x, middle_of_numbers)
    return ranked(x, dim, keepdim, middle_of_numbers)


@decomposition(aten.kthvalue.default)
def kthvalue(x: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Pair:
    def rank_in(values: Tensor) -> Tensor:
        return values.new_full((*values.shape[:-1], 1), k - 1, dtype=torch.int64)

    return ranked(x, dim, keepdim, rank_in)


@decomposition(aten.mode.default)
def mode(x: Tensor, dim: int = -1, keepdim: bool = False) -> Pair:
    def end_of_longest_run(values: Tensor) -> Tensor:
        steps = positions(values.shape[-1], x)
        before = values.index_select(-1, (steps - 1).clamp(min=0))
        run = (values != before).long().cumsum(-1) - (values != before)[..., :1].long()
        lengths = torch.zeros_like(run).scatter_add(-1, run, torch.ones_like(run))
        return lengths.cumsum(-1).gather(-1, lengths.argmax(-1, keepdim=True)) - 1

    return ranked(x, dim, keepdim, end_of_longest_run)


def quantile_of(
    x: Tensor, q: Any, dim: int | None, keepdim: bool, interpolation: str, skips_nan: bool
) -> Tensor:
    q = number(q, x)
    values = sorted_last(flat(x) if dim is None else axis_last(x, dim))[0]
    count, last = count_of_numbers(values), values.shape[-1] - 1
    rank = flat(q) * (count - 1).clamp(min=0).to(x.dtype)
    if not skips_nan:
        rank = torch.where(count <= last, number(last, x), rank)
    roundings = {"lower": torch.floor, "higher": torch.ceil, "nearest": torch.round}
    below = roundings.get(interpolation, torch.floor)(rank)
    result = values.gather(-1, below.long())
    if interpolation not in roundings:
        share = number(0.5, x) if interpolation == "midpoint" else rank - below
        above = values.gather(-1, rank.ceil().long())
        gap = above - result
        result = torch.where(share < 0.5, result + gap * share, above - gap * (1 - share))
    kept = [1 if dim is None or k == dim % x.dim() else x.shape[k] for k in range(x.dim())]
    return result.movedim(-1, 0).reshape((*q.shape, *(kept if keepdim else values.shape[:-1])))


@decomposition(aten.quantile)
def quantile(
    x: Tensor, q: Any, dim: Any = None, keepdim: bool = False, *, interpolation: str = "linear"
) -> Tensor:
    return quantile_of(x, q, dim, keepdim, interpolation, skips_nan=False)


@decomposition(aten.nanquantile)
def nanquantile(
    x: Tensor, q: Any, dim: Any = None, keepdim: bool = False, *, interpolation: str = "linear"
) -> Tensor:
    return quantile_of(x, q, dim, keepdim, interpolation, skips_nan=True)


def running_extreme(x: Tensor, dim: int, beats: Callable[[Tensor, Tensor], Tensor]) -> Pair:
    """A scan that doubles its reach in each turn. NaN wins, and of equals the later does."""
    values = widened(axis_last(x, dim))
    steps = positions(values.shape[-1], x)
    places, reach = torch.zeros_like(values, dtype=torch.int64) + steps, 1
    while reach < steps.shape[0]:
        earlier = (steps - reach).clamp(min=0)
        other = values.index_select(-1, earlier)
        wins = beats(other, values) | ((other != other) & (values == values))
        values = torch.where(wins, other, values)
        places = torch.where(wins, places.index_select(-1, earlier), places)
        reach = reach * 2
    return axis_back(values.to(x.dtype), x, dim), axis_back(places, x, dim)


@decomposition(aten.cummax.default)
def cummax(x: Tensor, dim: int) -> Pair:
    return running_extreme(x, dim, torch.gt)


@decomposition(aten.cummin.default)
def cummin(x: Tensor, dim: int) -> Pair:
    return running_extreme(x, dim, torch.lt)


@decomposition(aten.cumprod.default)
def cumprod(x: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Tensor:
    """The same scan. In float64, as PyTorch's is, so that a partial product does not overflow."""
    dtype = dtype or (x.dtype if x.is_floating_point() else torch.int64)
    values = axis_last(x.to(dtype), dim)
    values = values.double() if dtype.is_floating_point else values.long()
    steps, reach = positions(values.shape[-1], x), 1
    while reach < steps.shape[0]:
        other = values.index_select(-1, (steps - reach).clamp(min=0))
        values = torch.where(steps >= reach, values * other, values)
        reach = reach * 2
    return axis_back(values.to(dtype), x, dim)


@decomposition(aten.aminmax)
def aminmax(x: Tensor, *, dim: int | None = None, keepdim: bool = False) -> Pair:
    dims = list(range(x.dim())) if dim is None else [dim]
    if x.dim() == 0:
        return x.clone(), x.clone()
    key = widened(x)
    low, high = key.amin(dims, keepdim), key.amax(dims, keepdim)
    if x.is_floating_point():
        # A runtime's ReduceMax may pass over a NaN.
        has_nan = key.isnan().sum(dims, keepdim) > 0
        low, high = torch.where(has_nan, math.nan, low), torch.where(has_nan, math.nan, high)
    return low.to(x.dtype), high.to(x.dtype)


def covariances(x: Tensor, correction: int, fweights: Any, aweights: Any) -> Tensor:
    x = x.to(
        floating(x.dtype if aweights is None else torch.promote_types(x.dtype, aweights.dtype))
    )
    rows = x if x.dim() == 2 else x.reshape(1, x.numel())
    weights = rows.new_ones(rows.shape[1])
    for given in (fweights, aweights):
        weights = weights if given is None else weights * given.to(x.dtype)
    total = weights.sum()
    lost = correction if aweights is None else correction * (weights * aweights).sum() / total
    centred = rows - (rows * weights).sum(1, keepdim=True) / total
    return (centred * weights) @ centred.mT / (total - lost).clamp(min=0).to(x.dtype)


# The rank of these two depends on a size, and an operator could not return such a value.
@substitute(torch.cov, Tensor.cov)
@decomposition(aten.cov)
def cov(x: Tensor, *, correction: int = 1, fweights: Any = None, aweights: Any = None) -> Any:
    if x.is_complex():
        return NotImplemented
    return covariances(x, correction, fweights, aweights).squeeze()


@substitute(torch.corrcoef, Tensor.corrcoef)
@decomposition(aten.corrcoef)
def corrcoef(x: Tensor) -> Any:
    if x.is_complex():
        return NotImplemented
    products = covariances(x, 1, None, None)
    deviations = products.gather(1, positions(products.shape[0], x)[:, None]).sqrt()
    ratios = products / deviations / deviations.mT
    return torch.where(ratios.abs() > 1, ratios.sign(), ratios).squeeze()
