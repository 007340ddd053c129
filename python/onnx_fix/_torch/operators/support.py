"""What the decompositions share. None of it tests a dynamic size, so none of it makes an If."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor


def is_fixed(*sizes: Any) -> bool:
    return not any(isinstance(size, torch.SymInt) for size in sizes)


def are_equal(a: int, b: int) -> bool:
    """Whether they are for every input. A test that the trace cannot decide gives no `bool`."""
    is_equal = a == b
    return type(is_equal) is bool and is_equal


def positions(count: int, like: Tensor) -> Tensor:
    return torch.arange(count, device=like.device)


def place(k: int, like: Tensor) -> Tensor:
    """An index of one element, which can select without dropping the axis."""
    return torch.full((1,), k, dtype=torch.int64, device=like.device)


def number(value: Any, like: Tensor) -> Tensor:
    """A number or a size as a scalar of the tensor's type. A tensor is cast to that type."""
    if isinstance(value, Tensor):
        return value.to(like.dtype)
    return torch.full((), value, dtype=like.dtype, device=like.device)


def promoted(a: Any, b: Any) -> tuple[Tensor, Tensor]:
    """Two operands, of which one may be a number, as tensors of their result's type."""
    # `result_type` would freeze a size, and only its kind matters.
    dtype = torch.result_type(*[x if is_fixed(x) else 1 for x in (a, b)])
    like = (a if isinstance(a, Tensor) else b).to(dtype)
    return number(a, like), number(b, like)


def floating(dtype: torch.dtype) -> torch.dtype:
    """The type that a function such as `exp` gives."""
    return dtype if dtype.is_floating_point else torch.get_default_dtype()


def widened(x: Tensor) -> Tensor:
    """In a type that runtimes sort and add in: at least float32, or int64."""
    if x.is_floating_point():
        return x.to(torch.promote_types(x.dtype, torch.float32))
    return x if x.dtype == torch.int32 else x.long()


def axis_last(x: Tensor, dim: int) -> Tensor:
    """A scalar counts as a vector of one element."""
    if x.dim() == 0:
        return x.unsqueeze(0)
    return x if dim % x.dim() == x.dim() - 1 else x.movedim(dim, -1)


def axis_back(y: Tensor, x: Tensor, dim: int, keepdim: bool = True) -> Tensor:
    """Undoes `axis_last(x, dim)`. Without `keepdim`, the last axis has one element and goes."""
    if x.dim() == 0 or not keepdim:
        return y.squeeze(-1)
    return y if dim % x.dim() == x.dim() - 1 else y.movedim(-1, dim)


def along(vector: Tensor, dim: int, rank: int) -> Tensor:
    """Appends axes of size 1, so that the vector's last axis broadcasts along `dim`."""
    return vector.reshape(*vector.shape, *[1] * (rank - 1 - dim % rank))


def flat(x: Tensor) -> Tensor:
    return x.reshape(x.numel())


def take_along(x: Tensor, dim: int, index: Tensor) -> Tensor:
    """Replaces an axis with the axes of the index."""
    dim %= x.dim()
    return x.index_select(dim, flat(index)).reshape(
        *x.shape[:dim], *index.shape, *x.shape[dim + 1 :]
    )


def resized(x: Tensor, dim: int, size: int) -> Tensor:
    """Cuts an axis, or pads it with zeros."""
    dim %= x.dim()
    if is_fixed(size, x.shape[dim]) and size <= x.shape[dim]:
        return x.narrow(dim, 0, size)
    missing = torch.sym_max(size - x.shape[dim], 0)
    zeros = x.new_zeros(*x.shape[:dim], missing, *x.shape[dim + 1 :])
    return leading(torch.cat([x, zeros], dim), dim, size)


def leading(x: Tensor, dim: int, count: int) -> Tensor:
    """The first elements of an axis. Unlike a slice, it needs no proof that there are so many."""
    if is_fixed(count, x.shape[dim]):
        return x.narrow(dim, 0, count)
    return x.index_select(dim, positions(count, x))


def horner(coefficients: Any, x: Tensor) -> Tensor:
    """A polynomial of at least the first degree, with its constant term first."""
    total: Tensor = coefficients[-1] * x + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        total = total * x + coefficient
    return total
