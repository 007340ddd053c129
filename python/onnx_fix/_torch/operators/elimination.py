"""Linear systems, and the LU and Cholesky factorizations.

Each takes one turn for a column, and works on the whole batch at once. A row is chosen by a mask,
so that no tensor changes its size between turns.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import guard_bool, has_free_unbacked_symbols

from onnx_fix._torch.operators.registry import aten, complex_decomposition, decomposition, turns
from onnx_fix._torch.operators.support import leading, place, positions

Pair = tuple[Tensor, Tensor]


def grid_of(a: Tensor) -> Pair:
    """Each element's row and column."""
    return positions(a.shape[-2], a)[:, None], positions(a.shape[-1], a)


def identity(rows: int, columns: int, like: Tensor) -> Tensor:
    """One for each matrix of the batch."""
    eye = positions(rows, like)[:, None] == positions(columns, like)
    return eye.to(like.dtype).expand(*like.shape[:-2], rows, columns)


def identity_like(a: Tensor) -> Tensor:
    return identity(a.shape[-2], a.shape[-1], a)


def diagonal_of(a: Tensor) -> Tensor:
    rows, columns = a.shape[-2:]
    cells = a.reshape(*a.shape[:-2], rows * columns)
    return cells.index_select(-1, positions(torch.sym_min(rows, columns), a) * (columns + 1))


def in_one_batch(a: Tensor, b: Tensor) -> Pair:
    batch = (a.new_zeros(a.shape[:-2]) + a.new_zeros(b.shape[:-2])).shape
    return a.expand(*batch, *a.shape[-2:]), b.expand(*batch, *b.shape[-2:])


def holds_vectors(a: Tensor, b: Tensor) -> bool:
    """PyTorch tells vectors from a matrix by their sizes. A file has one rank: the example's."""
    if b.dim() != a.dim() - 1 or b.dim() == 1:
        return bool(b.dim() == 1)
    fits = [m == n for m, n in zip(a.shape[:-1], b.shape)]
    return all(has_free_unbacked_symbols(fit) or guard_bool(fit) for fit in fits)


def first_fault(is_faulty: Tensor) -> Tensor:
    """LAPACK's `info`: the first faulty pivot, counted from 1, or else 0."""
    faults = is_faulty.long().cumsum(-1)
    first = (faults == 0).long().sum(-1) + 1
    return torch.where(first > is_faulty.shape[-1], 0, first).int()


def swap(rows: Tensor, k: Tensor, other: Tensor) -> Tensor:
    """The order of the rows in which two have changed places."""
    return torch.where(rows == k, other, torch.where(rows == other, k, rows))


def pivoted(a: Tensor, k: Tensor) -> Pair:
    """Swaps row `k` with the row from it on that is largest in column `k`, and says which."""
    rows = grid_of(a)[0]
    best = torch.where(rows >= k, a.index_select(-1, k).abs(), -1).argmax(-2, keepdim=True)
    return a.gather(-2, swap(rows, k, best).expand(a.shape)), best


def eliminate(a: Tensor, b: Tensor) -> Pair:
    """Gauss-Jordan elimination. It gives the solution, and `info`."""
    if a.is_complex():
        return eliminate_complex(a, b)
    a, b = in_one_batch(a, b)
    size, rows = a.shape[-1], grid_of(a)[0]
    table, pivots = torch.cat([a, b], -1), a.new_ones(*a.shape[:-1], 1)
    for step in turns(size):
        k = place(step, a)
        table = pivoted(table, k)[0]
        column = table.index_select(-1, k)
        row = table.index_select(-2, k) / column.index_select(-2, k)
        table = torch.where(rows == k, row, table - column * row)
        pivots = torch.where(rows == k, column, pivots)
    solution = table.index_select(-1, size + positions(b.shape[-1], b))
    return solution, first_fault(pivots.squeeze(-1) == 0)


def eliminate_complex(a: Tensor, b: Tensor) -> Pair:
    """As a real system of twice the size."""
    upper, lower = torch.cat([a.real, -a.imag], -1), torch.cat([a.imag, a.real], -1)
    solution, info = eliminate(torch.cat([upper, lower], -2), torch.cat([b.real, b.imag], -2))
    steps = positions(a.shape[-1], a)
    parts = solution.index_select(-2, steps), solution.index_select(-2, steps + a.shape[-1])
    return torch.complex(*parts), info


@decomposition(aten.linalg_solve_ex)
@complex_decomposition(aten.linalg_solve_ex)
def solve_ex(a: Tensor, b: Tensor, *, left: bool = True, check_errors: bool = False) -> Pair:
    are_vectors = holds_vectors(a, b)
    b = b.unsqueeze(-1) if are_vectors else b
    x, info = eliminate(a, b) if left else eliminate(a.mT, b.mT)
    x = x if left else x.mT
    # `info` has the batch of `a` alone.
    for _ in range(info.dim() - a.dim() + 2):
        info = info[0]
    for dim in range(info.dim()):
        info = leading(info, dim, a.shape[dim])
    return x.squeeze(-1) if are_vectors else x, info


@decomposition(aten.linalg_solve)
@complex_decomposition(aten.linalg_solve)
def solve(a: Tensor, b: Tensor, *, left: bool = True) -> Tensor:
    if holds_vectors(a, b):
        return eliminate(a, b.unsqueeze(-1))[0].squeeze(-1)
    return eliminate(a, b)[0] if left else eliminate(a.mT, b.mT)[0].mT


@decomposition(aten.linalg_inv_ex)
@complex_decomposition(aten.linalg_inv_ex)
def inv_ex(a: Tensor, *, check_errors: bool = False) -> Pair:
    return eliminate(a, identity_like(a))


@decomposition(aten.linalg_inv, aten.inverse)
@complex_decomposition(aten.linalg_inv, aten.inverse)
def inv(a: Tensor) -> Tensor:
    return inv_ex(a)[0]


@decomposition(aten.linalg_tensorinv)
def tensorinv(a: Tensor, ind: int = 2) -> Tensor:
    size = math.prod(a.shape[ind:])
    return inv(a.reshape(size, size)).reshape(*a.shape[ind:], *a.shape[:ind])


@decomposition(aten.linalg_tensorsolve)
def tensorsolve(a: Tensor, b: Tensor, dims: Sequence[int] | None = None) -> Tensor:
    a = a.movedim(list(dims), list(range(-len(dims), 0))) if dims else a
    size = b.numel()
    return eliminate(a.reshape(size, size), b.reshape(size, 1))[0].reshape(a.shape[b.dim() :])


@decomposition(aten.linalg_solve_triangular)
def solve_triangular(
    a: Tensor, b: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    if not left:
        return solve_triangular(a.mT, b.mT, upper=not upper, unitriangular=unitriangular).mT
    a, x = in_one_batch(a, b)
    size, rows = a.shape[-1], grid_of(a)[0]
    for step in turns(size):
        k = place(size - 1 - step if upper else step, a)
        column, row = a.index_select(-1, k), x.index_select(-2, k)
        row = row if unitriangular else row / column.index_select(-2, k)
        x = torch.where(rows < k if upper else rows > k, x - column * row, x)
        x = torch.where(rows == k, row, x)
    return x.clone()


@decomposition(aten.triangular_solve)
def triangular_solve(
    b: Tensor, a: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Pair:
    system = a.mT if transpose else a
    x = solve_triangular(system, b, upper=upper != transpose, unitriangular=unitriangular)
    return x, in_one_batch(a, b)[0].clone()


@decomposition(aten.linalg_lu_factor_ex)
def lu_factor_ex(a: Tensor, *, pivot: bool = True, check_errors: bool = False) -> Any:
    if not pivot:
        return NotImplemented  # PyTorch has it only on a GPU.
    (rows, columns), count = grid_of(a), torch.sym_min(*a.shape[-2:])
    steps, pivots = positions(count, a), a.new_zeros(*a.shape[:-2], count, dtype=torch.int64)
    for step in turns(count):
        k = place(step, a)
        a, best = pivoted(a, k)
        column = a.index_select(-1, k)
        corner = column.index_select(-2, k)
        factors = column / torch.where(corner == 0, 1, corner)
        rest = torch.where(columns == k, factors, a - factors * a.index_select(-2, k))
        a = torch.where((rows > k) & (columns >= k), rest, a)
        pivots = torch.where(steps == k, best.squeeze(-1) + 1, pivots)
    return a.clone(), pivots.int(), first_fault(diagonal_of(a) == 0)


@decomposition(aten.linalg_lu_factor)
def lu_factor(a: Tensor, *, pivot: bool = True) -> Any:
    return lu_factor_ex(a)[:2] if pivot else NotImplemented


@decomposition("aten::_lu_with_info")
def lu_with_info(a: Tensor, pivot: bool = True, check_errors: bool = True) -> Any:
    return lu_factor_ex(a, pivot=pivot)


def row_order(pivots: Tensor, size: int) -> Tensor:
    """The permutation that LAPACK's sequence of swaps comes to, as a column."""
    rows = positions(size, pivots)
    order = pivots.new_zeros(*pivots.shape[:-1], size, dtype=torch.int64) + rows
    for step in turns(pivots.shape[-1]):
        k = place(step, pivots)
        order = order.gather(-1, swap(rows, k, pivots.index_select(-1, k).long() - 1))
    return order.unsqueeze(-1)


@decomposition(aten.lu_unpack)
def lu_unpack(
    lu: Tensor, pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> tuple[Tensor, Tensor, Tensor]:
    permutation = lower = upper = lu.new_zeros(0)
    rows, columns = grid_of(lu)
    if unpack_pivots:
        permutation = (row_order(pivots, lu.shape[-2]).mT == rows).to(lu.dtype)
    if unpack_data:
        count = torch.sym_min(*lu.shape[-2:])
        lower = leading(torch.where(rows > columns, lu, (rows == columns).to(lu.dtype)), -1, count)
        upper = leading(torch.where(rows <= columns, lu, 0), -2, count)
    return permutation, lower, upper


@decomposition(aten.linalg_lu)
def lu(a: Tensor, *, pivot: bool = True) -> Any:
    return lu_unpack(*lu_factor(a)) if pivot else NotImplemented


@decomposition(aten.linalg_lu_solve)
def lu_solve(
    lu: Tensor, pivots: Tensor, b: Tensor, *, left: bool = True, adjoint: bool = False
) -> Tensor:
    if not left:
        return lu_solve(lu, pivots, b.mT, adjoint=not adjoint).mT
    b = in_one_batch(lu, b)[1]
    order = row_order(pivots, lu.shape[-1]).expand(b.shape)
    if adjoint:
        y = solve_triangular(lu.mT, b, upper=False)
        return b.scatter(-2, order, solve_triangular(lu.mT, y, upper=True, unitriangular=True))
    y = solve_triangular(lu, b.gather(-2, order), upper=False, unitriangular=True)
    return solve_triangular(lu, y, upper=True)


@decomposition(aten.lu_solve)
def lu_solve_with_right_side_first(b: Tensor, lu: Tensor, pivots: Tensor) -> Tensor:
    return lu_solve(lu, pivots, b)


def signed_diagonal(a: Tensor) -> Pair:
    """The determinant is the product of a sign and these numbers."""
    lu, pivots = lu_factor(a)
    diagonal = diagonal_of(lu)
    flips = (pivots != positions(a.shape[-1], a) + 1).long() + (diagonal < 0).long()
    return (1 - 2 * (flips.sum(-1) % 2)).to(a.dtype), diagonal.abs()


@decomposition(aten.linalg_slogdet, aten.slogdet)
def slogdet(a: Tensor) -> Pair:
    sign, diagonal = signed_diagonal(a)
    logarithm = diagonal.log().sum(-1)
    return torch.where(logarithm > -math.inf, sign, 0), logarithm


@decomposition(aten.logdet)
def logdet(a: Tensor) -> Tensor:
    """The exporter's logarithm of the determinant overflows for all but small matrices."""
    sign, logarithm = slogdet(a)
    return torch.where(sign < 0, math.nan, logarithm)


@decomposition(aten.linalg_det, aten.det)
def det(a: Tensor) -> Any:
    if a.dtype != torch.float64:
        return NotImplemented  # ONNX Runtime has Det, though not in float64.
    sign, diagonal = signed_diagonal(a)
    return sign * diagonal.prod(-1)


@decomposition(aten.linalg_cholesky_ex)
def cholesky_ex(a: Tensor, *, upper: bool = False, check_errors: bool = False) -> Pair:
    a = a.mT if upper else a
    rows, columns = grid_of(a)
    for step in turns(a.shape[-1]):
        k = place(step, a)
        column = a.index_select(-1, k)
        column = column / column.index_select(-2, k).sqrt()
        a = torch.where(columns > k, a - column * column.mT, torch.where(columns == k, column, a))
    lower = torch.where(rows >= columns, a, 0)
    return lower.mT if upper else lower, first_fault(~(diagonal_of(a) > 0))


@decomposition(aten.linalg_cholesky, "aten::cholesky")
def cholesky(a: Tensor, upper: bool = False) -> Tensor:
    return cholesky_ex(a, upper=upper)[0]


@decomposition(aten.cholesky_solve)
def cholesky_solve(b: Tensor, factor: Tensor, upper: bool = False) -> Tensor:
    lower = factor.mT if upper else factor
    return solve_triangular(lower.mT, solve_triangular(lower, b, upper=False), upper=True)


@decomposition(aten.cholesky_inverse)
def cholesky_inverse(factor: Tensor, upper: bool = False) -> Tensor:
    return cholesky_solve(identity_like(factor), factor, upper)
