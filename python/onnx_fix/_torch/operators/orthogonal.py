"""QR, singular values and the eigenvalues of symmetric matrices, and what follows from them.

They work in float64, where no square of a float32 overflows and a rank is clear.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from onnx_fix._torch.operators.elimination import (
    diagonal_of,
    grid_of,
    holds_vectors,
    identity,
    identity_like,
    in_one_batch,
    inv,
)
from onnx_fix._torch.operators.primitives import order_of
from onnx_fix._torch.operators.registry import aten, decomposition, turns
from onnx_fix._torch.operators.support import is_fixed, leading, number, place, positions

Pair = tuple[Tensor, Tensor]
Triple = tuple[Tensor, Tensor, Tensor]

# Jacobi's method takes about ten sweeps. The limit serves a runtime that has no true float64.
MOST_SWEEPS = 40


@decomposition(aten.geqrf)
def geqrf(matrix: Tensor) -> Pair:
    """Householder's reflections, with LAPACK's signs."""
    a = matrix.double()
    (rows, columns), count = grid_of(a), torch.sym_min(*a.shape[-2:])
    steps, scales = positions(count, a), a.new_zeros(*a.shape[:-2], count)
    for step in turns(count):
        k = place(step, a)
        column = a.index_select(-1, k)
        head, tail = column.index_select(-2, k), torch.where(rows > k, column, 0)
        squares = (tail * tail).sum(-2, keepdim=True)
        norm = (head * head + squares).sqrt()
        image = torch.where(head < 0, norm, -norm)
        scale = torch.where(squares == 0, 0, (image - head) / image)
        v = torch.where(rows == k, 1, tail / torch.where(squares == 0, 1, head - image))
        a = torch.where(columns >= k, a - scale * v * (v * a).sum(-2, keepdim=True), a)
        a = torch.where((columns == k) & (rows > k), v, a)
        scales = torch.where(steps == k, scale.squeeze(-1), scales)
    return a.to(matrix.dtype, copy=True), scales.to(matrix.dtype)


@decomposition(aten.ormqr)
def ormqr(
    vectors: Tensor, scales: Tensor, x: Tensor, left: bool = True, transpose: bool = False
) -> Tensor:
    if not left:
        return ormqr(vectors, scales, x.mT, True, not transpose).mT
    rows, count = grid_of(x)[0], scales.shape[-1]
    for step in turns(count):
        k = place(step if transpose else count - 1 - step, x)
        v = torch.where(rows > k, vectors.index_select(-1, k), (rows == k).to(x.dtype))
        x = x - scales.index_select(-1, k).unsqueeze(-1) * v * (v * x).sum(-2, keepdim=True)
    return x.clone()


@decomposition(aten.linalg_householder_product, aten.orgqr)
def householder_product(vectors: Tensor, scales: Tensor) -> Tensor:
    return ormqr(vectors, scales, identity_like(vectors))


@decomposition(aten.linalg_qr)
def qr(a: Tensor, mode: str = "reduced") -> Pair:
    packed, scales = geqrf(a)
    rows, columns = grid_of(a)
    count = a.shape[-2] if mode == "complete" else scales.shape[-1]
    r = leading(torch.where(rows <= columns, packed, 0), -2, count)
    if mode == "r":
        return a.new_zeros(0), r
    return ormqr(packed, scales, identity(a.shape[-2], count, a)), r


def largest(x: Tensor) -> Tensor:
    """Of numbers that are not negative, along the last axis, which is kept and may be empty."""
    return torch.cat([x, x.new_zeros(*x.shape[:-1], 1)], -1).amax(-1, keepdim=True)


def is_skew(vectors: Tensor) -> Tensor:
    """Whether any two rows are not yet orthogonal. A row that is only noise counts as zero."""
    products = vectors @ vectors.mT
    lengths = (vectors * vectors).sum(-1, keepdim=True).sqrt()
    rows, columns = grid_of(products)
    limits = 1e-14 * lengths * lengths.mT + 1e-31
    return ((products.abs() > limits) & (rows != columns)).sum() > 0


def orthogonalized(a: Tensor) -> Triple:
    """One-sided Jacobi rotations of the rows, half of all rows against the rest at a time.

    It gives orthogonal rows, their lengths in descending order, and the rotation that makes them.
    """
    size = a.shape[-2]
    scale = largest(largest(a.abs()).squeeze(-1)).unsqueeze(-1)
    scale = torch.where(scale == 0, 1, scale)
    vectors, rotation, steps, sweeps = a / scale, identity(size, size, a), positions(size, a), 0
    while is_skew(vectors) & (place(sweeps, a) < MOST_SWEEPS):
        for step in turns(size):
            partners = (step + size - steps) % size
            others = vectors.index_select(-2, partners)
            squares = (vectors * vectors).sum(-1, keepdim=True)
            gap = squares.index_select(-2, partners) - squares
            product = 2 * (vectors * others).sum(-1, keepdim=True)
            # Partners must turn in opposite senses, and a row that is its own partner not at all.
            sense = torch.where(gap == 0, (partners - steps)[:, None].double(), gap).sign()
            root = gap.abs() + (gap * gap + product * product).sqrt()
            tangent = sense * product / torch.where(root == 0, 1, root)
            secant = (1 + tangent * tangent).sqrt()
            vectors = (vectors - tangent * others) / secant
            rotation = (rotation - tangent * rotation.index_select(-2, partners)) / secant
        sweeps = sweeps + 1
    vectors = vectors * scale
    lengths = ((vectors / scale) ** 2).sum(-1).sqrt() * scale.squeeze(-1)
    order = order_of(torch.where(lengths.isnan(), math.inf, lengths), True)
    return (
        vectors.gather(-2, order.unsqueeze(-1).expand(vectors.shape)),
        lengths.gather(-1, order),
        rotation.gather(-2, order.unsqueeze(-1).expand(rotation.shape)),
    )


def is_wide(a: Tensor) -> bool:
    """Only the speed depends on it. A dynamic size is taken to be the larger."""
    rows, columns = a.shape[-2:]
    return is_fixed(rows) and (not is_fixed(columns) or rows < columns)


def singular_parts(a: Tensor) -> Triple:
    """U times S, then S, and all the rows of Vh, in float64."""
    count = torch.sym_min(*a.shape[-2:])
    vectors, values, rotation = orthogonalized(a.double().mT)
    return leading(vectors, -2, count).mT, leading(values, -1, count), rotation


@decomposition(aten.linalg_svdvals)
def svdvals(a: Tensor, *, driver: str | None = None) -> Tensor:
    return singular_parts(a.mT if is_wide(a) else a)[1].to(a.dtype)


@decomposition(aten.linalg_svd)
def svd(a: Tensor, full_matrices: bool = True, *, driver: str | None = None) -> Triple:
    tall = a.mT if is_wide(a) else a
    scaled, values, vh = singular_parts(tall)
    # A QR normalizes the columns, and supplies those that a zero or the full matrix leaves open.
    q, r = qr(scaled, "complete" if full_matrices else "reduced")
    spare = r.new_ones(*r.shape[:-2], q.shape[-1])
    signs = leading(torch.cat([diagonal_of(r), spare], -1), -1, q.shape[-1])
    u = torch.where(signs.unsqueeze(-2) < 0, -q, q).to(a.dtype)
    vh = (vh if full_matrices else leading(vh, -2, values.shape[-1])).to(a.dtype)
    return (vh.mT, values.to(a.dtype), u.mT) if is_wide(a) else (u, values.to(a.dtype), vh)


@decomposition(aten.svd)
def svd_with_v(a: Tensor, some: bool = True, compute_uv: bool = True) -> Triple:
    if compute_uv:
        u, values, vh = svd(a, not some)
        return u, values, vh.mT
    *batch, rows, columns = a.shape
    return a.new_zeros(*batch, rows, rows), svdvals(a), a.new_zeros(*batch, columns, columns)


def symmetric(a: Tensor, triangle: str = "L") -> Tensor:
    rows, columns = grid_of(a)
    return torch.where(rows >= columns if triangle.upper() == "L" else rows <= columns, a, a.mT)


@decomposition(aten.linalg_eigh)
def eigh(matrix: Tensor, triangle: str = "L") -> Pair:
    """A shift makes every eigenvalue negative, so that the longest row has the lowest."""
    a = symmetric(matrix, triangle).double()
    shift = 2 * largest(a.abs().sum(-1))
    _, lengths, rotation = orthogonalized(a - shift.unsqueeze(-1) * identity_like(a))
    return (shift - lengths).to(matrix.dtype), rotation.mT.to(matrix.dtype)


@decomposition(aten.linalg_eigvalsh)
def eigvalsh(a: Tensor, triangle: str = "L") -> Tensor:
    return eigh(a, triangle)[0]


@decomposition("aten::linalg_matrix_sqrth")
def matrix_sqrth(a: Tensor) -> Tensor:
    values, vectors = eigh(a.double())
    return ((vectors * values.clamp(min=0).sqrt().unsqueeze(-2)) @ vectors.mT).to(a.dtype)


@decomposition("aten::linalg_polar")
def polar(a: Tensor) -> Pair:
    u, values, vh = svd(a.double(), full_matrices=False)
    return (u @ vh).to(a.dtype), ((vh.mT * values.unsqueeze(-2)) @ vh).to(a.dtype)


def is_significant(values: Tensor, a: Tensor, atol: Any, rtol: Any) -> Tensor:
    """Which singular values count. The default depends on the precision of the matrix."""
    atol = number(0 if atol is None else atol, values)
    if rtol is None:
        default = torch.finfo(a.dtype).eps * number(torch.sym_max(*a.shape[-2:]), values)
        rtol = torch.where(atol > 0, 0, default)
    relative = number(rtol, values).unsqueeze(-1) * largest(values)
    return values > torch.maximum(atol.unsqueeze(-1), relative)


def pseudoinverse(a: Tensor, atol: Any, rtol: Any) -> Triple:
    """In float64, with the singular values and which of them count."""
    scaled, values, vh = singular_parts(a.mT if is_wide(a) else a)
    counts = is_significant(values, a, atol, rtol)
    weights = torch.where(counts, 1 / values, 0).unsqueeze(-1)
    inverse = (leading(vh, -2, values.shape[-1]) * weights).mT @ (scaled.mT * weights)
    return inverse.mT if is_wide(a) else inverse, values, counts


@decomposition(aten.linalg_pinv)
def pinv(
    a: Tensor, rcond: Any = None, hermitian: bool = False, *, atol: Any = None, rtol: Any = None
) -> Tensor:
    a = symmetric(a) if hermitian else a
    return pseudoinverse(a, atol, rtol if rcond is None else rcond)[0].to(a.dtype)


@decomposition(aten.pinverse)
def pinverse(a: Tensor, rcond: float = 1e-15) -> Tensor:
    return pinv(a, rcond)


@decomposition(aten.linalg_matrix_rank)
def matrix_rank(
    a: Tensor, tol: Any = None, hermitian: bool = False, *, atol: Any = None, rtol: Any = None
) -> Tensor:
    atol, rtol = (atol, rtol) if tol is None else (tol, 0)
    values = svdvals((symmetric(a) if hermitian else a).double())
    return is_significant(values, a, atol, rtol).long().sum(-1)


@decomposition(aten.linalg_lstsq)
def lstsq(a: Tensor, b: Tensor, rcond: Any = None, *, driver: str | None = None) -> Any:
    driver = (driver or "gelsy").lower()
    are_vectors = holds_vectors(a, b)
    a, b = in_one_batch(a, b.unsqueeze(-1) if are_vectors else b)
    inverse, values, counts = pseudoinverse(a, None, 0 if driver == "gels" else rcond)
    x, rank = inverse @ b.double(), counts.long().sum(-1)
    residuals = a.new_zeros(0)
    if driver != "gelsy" and a.shape[-2] > a.shape[-1] and (rank != a.shape[-1]).sum() == 0:
        residuals = ((a.double() @ x - b) ** 2).sum(-2).to(a.dtype)
    return (
        (x.squeeze(-1) if are_vectors else x).to(a.dtype),
        residuals,
        rank.new_zeros(0) if driver == "gels" else rank,
        values.to(a.dtype) if driver in ("gelsd", "gelss") else a.new_zeros(0),
    )


@decomposition(aten.linalg_matrix_norm)
def matrix_norm(
    x: Tensor,
    ord: Any = "fro",
    dim: Sequence[int] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    a = x.to(dtype or x.dtype).movedim(tuple(dim), (-2, -1))
    if ord == "fro":
        norm = (a.double() ** 2).sum((-2, -1)).sqrt().to(a.dtype)
    elif ord == "nuc":
        norm = svdvals(a).sum(-1)
    else:
        parts = svdvals(a) if abs(ord) == 2 else a.abs().sum(-2 if abs(ord) == 1 else -1)
        norm = largest(parts).squeeze(-1) if ord > 0 else parts.amin(-1)
        # A runtime's ReduceMax may pass over a NaN.
        norm = torch.where(parts.sum(-1).isnan(), math.nan, norm)
    return norm[..., None, None].movedim((-2, -1), tuple(dim)) if keepdim else norm


@decomposition(aten.nuclear_norm.default)
def nuclear_norm(x: Tensor, keepdim: bool = False) -> Tensor:
    return matrix_norm(x, "nuc", (0, 1), keepdim)


@decomposition(aten.nuclear_norm.dim)
def nuclear_norm_along(x: Tensor, dim: Sequence[int], keepdim: bool = False) -> Tensor:
    return matrix_norm(x, "nuc", dim, keepdim)


@decomposition(aten.linalg_norm)
def norm(x: Tensor, ord: Any = None, dim: Any = None, keepdim: bool = False, **options: Any) -> Any:
    if ord is None or (len(dim) if dim else x.dim()) != 2:
        return torch.linalg.vector_norm(x, 2 if ord is None else ord, dim, keepdim, **options)
    return matrix_norm(x, ord, dim or (0, 1), keepdim, **options)


@decomposition(aten.linalg_cond)
def cond(a: Tensor, p: Any = None) -> Tensor:
    if p in (None, 2, -2):
        values = svdvals(a)
        high, low = largest(values).squeeze(-1), values.amin(-1)
        return low / high if p == -2 else high / low
    product = matrix_norm(a, p) * matrix_norm(inv(a), p)
    return torch.where(product.isnan(), math.inf, product)


@decomposition(aten.linalg_matrix_exp, aten.matrix_exp)
def matrix_exp(matrix: Tensor) -> Tensor:
    """Halves each matrix until Taylor's series converges fast, and squares as often."""
    a = matrix.double()
    size = largest(a.abs().sum(-1)).unsqueeze(-1)
    halvings = torch.where((size > 0.25) & (size < math.inf), (4 * size).log2().ceil(), 0)
    a, eye = a / 2**halvings, identity_like(a)
    total = eye
    for k in range(12, 0, -1):
        total = eye + a @ total / k
    while (halvings > 0).sum() > 0:
        total, halvings = torch.where(halvings > 0, total @ total, total), halvings - 1
    return total.to(matrix.dtype)


@decomposition(aten.linalg_matrix_power, aten.matrix_power)
def matrix_power(a: Tensor, n: int) -> Tensor:
    if n < 0:
        return matrix_power(inv(a), -n)
    if n < 2:
        return (a if n else identity_like(a)).clone()
    half = matrix_power(a @ a, n // 2)
    return half @ a if n % 2 else half


@decomposition(aten.linalg_vander)
def vander(x: Tensor, *, N: int | None = None) -> Tensor:
    x = torch.atleast_1d(x if x.is_floating_point() else x.long())
    powers = positions(x.shape[-1] if N is None else N, x)
    return torch.where(powers == 0, 1, x.unsqueeze(-1)).cumprod(-1)
