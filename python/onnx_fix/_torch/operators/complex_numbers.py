"""Complex tensors, as pairs of real ones. Only `view_as_real` and `view_as_complex` are left."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from onnx_fix._torch.operators.registry import (
    aten,
    complex_decomposition,
    decomposition,
    is_complex,
)

Entry = Callable[..., Any]


def parts(z: Any) -> tuple[Any, Any]:
    """The real and the imaginary part of a tensor, a number, or each of a list."""
    if isinstance(z, (list, tuple)):
        pairs = [parts(item) for item in z]
        return [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    if not isinstance(z, Tensor):
        return (z.real, z.imag) if isinstance(z, complex) else (z, None if z is None else 0)
    if not z.is_complex():
        return z, torch.zeros_like(z)
    both = torch.view_as_real(z)
    return both.select(-1, 0), both.select(-1, 1)


def joined(real: Tensor, imaginary: Tensor) -> Tensor:
    """Of two tensors with one shape."""
    return torch.view_as_complex(torch.stack([real, imaginary], -1))


def real_type(value: Any) -> Any:
    return value.to_real() if isinstance(value, torch.dtype) else value


@decomposition(aten.complex)
def from_parts(real: Tensor, imaginary: Tensor) -> Tensor:
    return joined(*torch.broadcast_tensors(real, imaginary))


@decomposition(aten.polar)
def polar(length: Tensor, angle: Tensor) -> Tensor:
    return joined(length * angle.cos(), length * angle.sin())


# Views stay views, so that a write through one reaches its tensor.


def viewed(operator: Any, arrange: Entry) -> Entry:
    """`arrange` turns the arguments into those for the tensor of pairs."""

    def view(z: Tensor, *args: Any, **options: Any) -> Any:
        result = operator(torch.view_as_real(z), *arrange(*args), **options)
        if isinstance(result, Tensor):
            return torch.view_as_complex(result)
        return [torch.view_as_complex(item) for item in result]

    return view


def axis(dim: int) -> int:
    return dim - 1 if dim < 0 else dim


VIEWS: list[tuple[Sequence[Any], Entry]] = [
    ([aten.alias.default, aten.detach.default], lambda: ()),
    ([aten.clone.default, aten.contiguous.default], lambda: ()),
    ([aten.view.default, aten.reshape.default, aten.expand.default], lambda shape: [[*shape, 2]]),
    (
        [aten.select.int, aten.slice.Tensor, aten.narrow.default, aten.unbind.int],
        lambda dim=0, *rest: (axis(dim), *rest),
    ),
    (
        [aten.squeeze.dim, aten.unsqueeze.default, aten.unflatten.int],
        lambda dim, *rest: (axis(dim), *rest),
    ),
    ([aten.squeeze.default], lambda: ()),
    ([aten.squeeze.dims], lambda dims: [[axis(dim) for dim in dims]]),
    ([aten.permute.default], lambda dims: [[*map(axis, dims), len(dims)]]),
    ([aten.transpose.int], lambda a, b: (axis(a), axis(b))),
    (
        [aten.split.Tensor, aten.split_with_sizes.default, aten.chunk.default],
        lambda size, dim=0: (size, axis(dim)),
    ),
]
for operators, arrangement in VIEWS:
    for overload in operators:
        complex_decomposition(overload)(viewed(overload, arrangement))


@complex_decomposition(aten.flatten.using_ints)
def flatten(z: Tensor, start: int = 0, end: int = -1) -> Tensor:
    return torch.view_as_complex(
        torch.view_as_real(torch.atleast_1d(z)).flatten(axis(start), axis(end))
    )


@complex_decomposition(aten.view_as, aten.reshape_as)
def reshape_as(z: Tensor, other: Tensor) -> Tensor:
    return z.reshape(other.shape)


@complex_decomposition(aten.expand_as)
def expand_as(z: Tensor, other: Tensor) -> Tensor:
    return z.expand(other.shape)


@complex_decomposition(aten.t, aten.mT)
def transposed(z: Tensor) -> Tensor:
    return z.transpose(-2, -1) if z.dim() > 1 else z


@complex_decomposition(aten.mH)
def adjoint(z: Tensor) -> Tensor:
    return conj(transposed(z))


@complex_decomposition(aten.resolve_conj, aten.resolve_neg)
def resolved(z: Tensor) -> Tensor:
    return z


@complex_decomposition(aten.conj, aten.conj_physical, "aten::_conj", "aten::_conj_physical")
def conj(z: Tensor) -> Tensor:
    x, y = parts(z)
    return joined(x, -y)


@complex_decomposition(aten.copy_.default)
def copy_into(z: Tensor, source: Tensor, non_blocking: bool = False) -> Tensor:
    if z.is_complex():
        torch.view_as_real(z).copy_(torch.view_as_real(converted(source, z.dtype)))
    else:
        z.copy_(converted(source, z.dtype))
    return z


def converted(z: Tensor, dtype: torch.dtype) -> Tensor:
    if z.dtype == dtype:
        return z
    x, y = parts(z)
    if dtype.is_complex:
        return joined(x.to(dtype.to_real()), y.to(dtype.to_real()))
    return (x != 0) | (y != 0) if dtype == torch.bool else x.to(dtype)


@complex_decomposition(aten.to, aten.type_as, "aten::_to_copy")
def to(z: Tensor, *args: Any, **options: Any) -> Tensor:
    given = [a.dtype if isinstance(a, Tensor) else a for a in (*args, *options.values())]
    dtypes = [dtype for dtype in given if isinstance(dtype, torch.dtype)]
    return converted(z, dtypes[0]) if dtypes and dtypes[0] != z.dtype else z.clone()


# A linear operator is applied to each part.


def linear(operator: Any, operands: Sequence[int]) -> Entry:
    """`operands` are the positions of the arguments that hold values."""

    def apply(*args: Any, **options: Any) -> Any:
        if is_complex(options.get("alpha")):
            return NotImplemented
        is_wanted = options.get("dtype") is None or is_complex(options["dtype"])
        options = {name: real_type(value) for name, value in options.items()}
        split = [parts(a) if k in operands else (a, a) for k, a in enumerate(args)]
        x, y = (
            operator(*[s[0] for s in split], **options),
            operator(*[s[1] for s in split], **options),
        )
        return joined(x, y) if is_wanted else x

    return apply


LINEAR = {
    (): "zeros empty",
    (0,): """neg sum mean cumsum cat concat concatenate stack flip roll repeat tile tril triu index
        index_select gather diagonal diag_embed unfold repeat_interleave masked_select trace
        zeros_like empty_like new_zeros new_empty""",
    (1,): "full",
    (0, 1): "add sub subtract rsub copy fill full_like slice_scatter select_scatter",
    (0, 2): "constant_pad_nd masked_fill masked_scatter index_put new_full",
    (0, 3): "pad scatter scatter_add index_add index_copy",
    (1, 2): "where",
}
for places, names in LINEAR.items():
    for name in names.split():
        packet = getattr(aten, name)
        complex_decomposition(packet)(linear(packet, places))
complex_decomposition(aten.scalar_tensor)(linear(aten.scalar_tensor, (0,)))


def real_valued(operator: Any) -> Entry:
    """An operator that makes real numbers, whatever their type."""

    def make(*args: Any, **options: Any) -> Tensor:
        is_wanted = is_complex(options.get("dtype") or args[0])
        options = {name: real_type(value) for name, value in options.items()}
        x = operator(*[parts(a)[0] if isinstance(a, Tensor) else a for a in args], **options)
        return joined(*parts(x)) if is_wanted else x

    return make


for packet in (aten.ones, aten.ones_like, aten.new_ones, aten.eye):
    complex_decomposition(packet)(real_valued(packet))


# Products.


def product(function: Entry, factors: Sequence[Any]) -> Tensor:
    """Of a function that is linear in each factor: the sum over every choice of their parts."""
    choices = [list(enumerate(parts(z))) if is_complex(z) else [(0, z)] for z in factors]
    totals: list[Any] = [None, None]
    for chosen in itertools.product(*choices):
        power = sum(k for k, _ in chosen)
        term = function(*[part for _, part in chosen])
        term = -term if power % 4 >= 2 else term
        totals[power % 2] = term if totals[power % 2] is None else totals[power % 2] + term
    return joined(*totals)


def bilinear(operator: Any) -> Entry:
    def apply(a: Any, b: Any) -> Tensor:
        return product(operator, [a, b])

    return apply


for packet in (aten.mul, aten.multiply, aten.matmul, aten.mm, aten.bmm, aten.mv, aten.dot):
    complex_decomposition(packet)(bilinear(packet))


@complex_decomposition(aten.einsum)
def einsum(equation: str, operands: Sequence[Tensor], *, path: Any = None) -> Tensor:
    return product(lambda *factors: torch.einsum(equation, *factors), operands)


def layer(operator: Any, trailing_axes: int) -> Entry:
    def apply(z: Tensor, weight: Tensor, bias: Tensor | None = None, *rest: Any) -> Tensor:
        result = product(lambda x, w: operator(x, w, None, *rest), [z, weight])
        return result if bias is None else result + bias.reshape(-1, *[1] * trailing_axes)

    return apply


for count, packet in enumerate((aten.linear, aten.conv1d, aten.conv2d, aten.conv3d)):
    complex_decomposition(packet)(layer(packet, count))


@complex_decomposition(aten.reciprocal)
def reciprocal(z: Tensor) -> Tensor:
    (x, y), length = parts(z), z.abs()
    return joined(x / length / length, -y / length / length)


@complex_decomposition(aten.div, aten.divide, aten.true_divide)
def div(a: Any, b: Any, *, rounding_mode: None = None) -> Any:
    if is_complex(b):
        return a * (reciprocal(b) if isinstance(b, Tensor) else 1 / b)
    x, y = parts(a)
    return joined(x / b, y / b)


# Functions.


@complex_decomposition(aten.abs)
def absolute(z: Tensor) -> Tensor:
    return torch.hypot(*parts(z))


@complex_decomposition(aten.angle)
def angle(z: Tensor) -> Tensor:
    x, y = parts(z)
    return torch.atan2(y, x)


@complex_decomposition(aten.sgn)
def sgn(z: Tensor) -> Any:
    length = z.abs()
    return div(z, torch.where(length == 0, 1, length))


@complex_decomposition(aten.exp)
def exp(z: Tensor) -> Tensor:
    x, y = parts(z)
    return polar(x.exp(), y)


@complex_decomposition(aten.log)
def log(z: Tensor) -> Tensor:
    return joined(absolute(z).log(), angle(z))


@complex_decomposition(aten.sqrt)
def sqrt(z: Tensor) -> Tensor:
    x, y = parts(z)
    larger = (absolute(z) / 2 + x.abs() / 2).sqrt()
    smaller = torch.where(larger == 0, 0, y.abs() / (2 * larger))
    return joined(
        torch.where(x < 0, smaller, larger), torch.where(x < 0, larger, smaller).copysign(y)
    )


@complex_decomposition(aten.pow)
def power(z: Any, exponent: Any) -> Any:
    if isinstance(exponent, (int, float)) and exponent in (1, 2, 3):
        return z.clone() if exponent == 1 else z * power(z, exponent - 1)
    dtype = torch.result_type(z, exponent)
    if not isinstance(z, Tensor):
        z = exponent.new_full((), z, dtype=dtype)
    z = converted(z, dtype)
    at_zero = torch.zeros_like(z) + (exponent == 0)
    return torch.where(z == 0, at_zero, exp(log(z) * exponent))


@complex_decomposition(aten.sin)
def sin(z: Tensor) -> Tensor:
    x, y = parts(z)
    return joined(x.sin() * y.cosh(), x.cos() * y.sinh())


@complex_decomposition(aten.cos)
def cos(z: Tensor) -> Tensor:
    x, y = parts(z)
    return joined(x.cos() * y.cosh(), -x.sin() * y.sinh())


@complex_decomposition(aten.sinh)
def sinh(z: Tensor) -> Tensor:
    x, y = parts(z)
    return joined(x.sinh() * y.cos(), x.cosh() * y.sin())


@complex_decomposition(aten.cosh)
def cosh(z: Tensor) -> Tensor:
    x, y = parts(z)
    return joined(x.cosh() * y.cos(), x.sinh() * y.sin())


@complex_decomposition(aten.tanh)
def tanh(z: Tensor) -> Tensor:
    """In terms of the real `tanh`, which does not overflow."""
    x, y = parts(z)
    t, sine, cosine = x.tanh(), y.sin(), y.cos()
    divisor = cosine * cosine + (t * sine) ** 2
    return joined(t / divisor, sine * cosine * (1 - t * t) / divisor)


@complex_decomposition(aten.eq)
def equal(a: Tensor, b: Any) -> Tensor:
    (x, y), (u, v) = parts(a), parts(b)
    return (x == u) & (y == v)


@complex_decomposition(aten.ne)
def unequal(a: Tensor, b: Any) -> Tensor:
    return ~equal(a, b)


@complex_decomposition(aten.isnan)
def isnan(z: Tensor) -> Tensor:
    return unequal(z, z)


@complex_decomposition(aten.isinf)
def isinf(z: Tensor) -> Tensor:
    x, y = parts(z)
    return (x.abs() == math.inf) | (y.abs() == math.inf)


@complex_decomposition(aten.isfinite)
def isfinite(z: Tensor) -> Tensor:
    return ~(isnan(z) | isinf(z))


@complex_decomposition(aten.linalg_vector_norm)
def vector_norm(z: Tensor, *args: Any, dtype: torch.dtype | None = None) -> Any:
    return aten.linalg_vector_norm(z.abs(), *args, dtype=real_type(dtype))
