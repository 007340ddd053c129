"""Python's functions on numbers, for symbolic numbers. They round as Python does."""

from __future__ import annotations

import builtins
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import torch

from onnx_fix._torch.capture.symbolic import sequences
from onnx_fix._torch.capture.symbolic.account import Kind
from onnx_fix._torch.capture.symbolic.arrays import is_symbolic, unwrapped
from onnx_fix._torch.capture.symbolic.handlers import raises_unless
from onnx_fix._torch.capture.symbolic.loops import flat_map, reduced
from onnx_fix._torch.capture.symbolic.merging import Merger
from onnx_fix._torch.capture.symbolic.regions import choose, truth
from onnx_fix._torch.capture.symbolic.trace import current
from onnx_fix._torch.capture.symbolic.values import (
    NUMBERS,
    SYMBOLS,
    as_tensor,
    for_each,
    has_run,
    invoke,
    known,
    python_type,
    read,
)

ELEMENTARY = """sqrt exp expm1 log1p sin cos tan asin acos atan sinh cosh tanh erf atan2 hypot
    fmod pow isnan isinf isfinite"""
# Outside these, Python raises ValueError where PyTorch gives NaN or an infinity.
DOMAINS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("sqrt", "isqrt"), lambda x: x >= 0),
    **dict.fromkeys(("log", "log2", "log10"), lambda x: x > 0),
    **dict.fromkeys(("asin", "acos"), lambda x: abs(x) <= 1),
    "log1p": lambda x: x > -1,
}
TENSOR_TYPES = "Float Double Half Long Int Short Char Byte Bool"


def double(number: Any) -> torch.Tensor:
    return as_tensor(number).double().reshape(())


def rounded(
    rounding: Callable[[torch.Tensor], torch.Tensor], number: Any, digits: Any = None
) -> Any:
    if digits is not None:
        return (rounding(double(number) * 10.0**digits) / 10.0**digits).item()
    if isinstance(number, torch.SymInt):
        return number
    if isinstance(number, torch.SymBool):
        return choose(number, lambda: 1, lambda: 0)
    tensor = as_tensor(number)
    if tensor.dtype == torch.bool:
        return read(tensor.long(), 0, 1)
    return read((rounding(double(tensor)) if tensor.is_floating_point() else tensor).long())


def logarithm(base: int, number: Any) -> Any:
    """The quotient of two logarithms is off at some exact powers, where `math.log2` is not."""
    x, base_ = double(number), double(base)
    rough = x.log() / base_.log()
    return torch.where(base_ ** rough.round() == x, rough.round(), rough).item()


def log(number: Any, base: Any = None) -> Any:
    value = double(number).log()
    return (value if base is None else value / double(base).log()).item()


def elementary(name: str, *numbers: Any) -> Any:
    return getattr(torch, name)(*map(double, numbers)).item()


def on_symbols(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        numbers = [known(unwrapped(x)) for x in args]
        if not any(isinstance(x, (torch.Tensor, *SYMBOLS)) for x in numbers):
            return NotImplemented
        current().note(Kind.NUMBER, "Python")
        if name in DOMAINS:
            raises_unless(ValueError, lambda: DOMAINS[name](numbers[0]))
        return function(*numbers, **kwargs)

    return call


def extreme(is_better: Any, of_sizes: Any, *args: Any, key: Any = None, **options: Any) -> Any:
    items = args if len(args) > 1 else tuple(sequences.elements(args[0]))

    def pair(a: Any, b: Any) -> Any:
        if key is not None:
            return choose(
                is_better(invoke(key, (b,), {}), invoke(key, (a,), {})), lambda: b, lambda: a
            )
        a, b = known(unwrapped(a)), known(unwrapped(b))
        if not is_symbolic([a, b]):
            return b if is_better(b, a) else a
        if all(isinstance(x, NUMBERS) and python_type(x) is int for x in (a, b)):
            return of_sizes(a, b)
        if torch.is_tensor(a) or torch.is_tensor(b):
            return torch.where(is_better(b, a), b, a)
        return torch.where(is_better(double(b), double(a)), double(b), double(a)).item()

    def best() -> Any:
        rest = items if has_run(items) else items[1:]
        return reduced(lambda a, b: for_each(pair, a, b), rest, sequences.element_at(items, 0))

    if "default" in options:
        return choose(sequences.length_of(items), best, lambda: options["default"])
    if not items:
        raise ValueError("the sequence is empty")
    raises_unless(ValueError, lambda: sequences.length_of(items) > 0)
    return best()


def found(wanted: bool, items: Any) -> Any:
    """`any` or `all`. Python looks no further once it knows."""
    result: Any = not wanted
    for element in sequences.elements(items):
        result = reduced(
            lambda so_far, x: choose(
                so_far, lambda: wanted or truth(x), lambda: wanted and truth(x)
            ),
            [element],
            result,
        )
        if result is wanted:
            break
    return result


def tensor_of(data: Any, *, exact: bool = False) -> torch.Tensor:
    """Of nested lists. A Python float becomes PyTorch's default type, unless it is to be exact."""
    data = unwrapped(data)
    if not isinstance(data, (list, tuple)):
        is_float = isinstance(data, NUMBERS) and python_type(data) is float and not exact
        return as_tensor(data).to(torch.get_default_dtype()) if is_float else as_tensor(data)
    rows = list(flat_map(data, lambda x: (for_each(functools.partial(tensor_of, exact=exact), x),)))
    if has_run(rows):
        like = Merger.representative(rows[0])
        # A runtime cannot stack no tensors, and `torch.tensor([])` has no elements.
        first = [] if like.dim() else [like.new_zeros(())]
        return sequences.joined("Stack", [*first, *rows])[len(first) :]
    dtype = functools.reduce(torch.promote_types, (row.dtype for row in rows))
    return torch.stack([row.to(dtype) for row in rows])


def made_tensor(data: Any, dtype: Any = None, device: Any = None, **options: Any) -> Any:
    if torch.is_tensor(data) or not is_symbolic(data):
        return NotImplemented
    return tensor_of(data, exact=dtype is not None).to(device=device, dtype=dtype)


def constructed(dtype: torch.dtype, device: Any, *args: Any, **options: Any) -> Any:
    """`torch.FloatTensor` and its kin, which take either sizes or elements."""
    if not is_symbolic(args) or torch.is_tensor(args[0]):
        return NotImplemented
    if isinstance(args[0], (int, torch.SymInt, torch.Size)):
        return torch.zeros(*args, dtype=dtype, device=device)
    return made_tensor(args[0], dtype, device)


def listed(tensor: torch.Tensor) -> Any:
    if tensor.dim() == 0:
        return tensor.item()
    return list(sequences.mapped(sequences.unbound(tensor), listed))


def divisor(name: str, *numbers: Any) -> Any:
    """`gcd` or `lcm`."""
    return read(functools.reduce(getattr(torch, name), map(as_tensor, numbers)), 0)


def quotient_and_remainder(a: Any, b: Any) -> tuple[Any, Any]:
    raises_unless(ZeroDivisionError, lambda: b != 0)
    return a // b, a % b


def bit_length(number: Any) -> Any:
    return read((as_tensor(number).abs() >= torch.tensor([1 << k for k in range(63)])).sum(), 0)


def stand_ins() -> dict[Any, Callable[..., Any]]:
    """It is made inside the trace, because `torch.export` replaces `max`, `min` and `math.pow`."""
    roundings = {int: torch.trunc, round: torch.round, operator.index: torch.trunc}
    roundings |= {math.floor: torch.floor, math.ceil: torch.ceil, math.trunc: torch.trunc}
    of_numbers: dict[Any, Any] = {
        **{f: functools.partial(rounded, r) for f, r in roundings.items()},
        **{getattr(math, n): functools.partial(elementary, n) for n in ELEMENTARY.split()},
        float: lambda x: double(x).item(),
        divmod: quotient_and_remainder,
        math.fabs: functools.partial(elementary, "abs"),
        math.isqrt: lambda x: read(double(x).sqrt().floor().long(), 0),
        math.gcd: functools.partial(divisor, "gcd"),
        math.lcm: functools.partial(divisor, "lcm"),
        math.log: log,
        math.log2: functools.partial(logarithm, 2),
        math.log10: functools.partial(logarithm, 10),
    }
    return {
        **{f: on_symbols(f.__name__, stand_in) for f, stand_in in of_numbers.items()},
        bool: lambda x=False: truth(x),
        builtins.max: functools.partial(extreme, operator.gt, torch.sym_max),
        builtins.min: functools.partial(extreme, operator.lt, torch.sym_min),
        any: functools.partial(found, True),
        all: functools.partial(found, False),
        sum: lambda items, start=0: reduced(operator.add, items, start),
        math.prod: lambda items, start=1: reduced(operator.mul, items, start),
        getattr(torch.SymInt, "bit_length", bit_length): bit_length,
        torch.tensor: made_tensor,
        torch.as_tensor: made_tensor,
        torch.from_numpy: made_tensor,
        torch.Tensor.new_tensor: lambda x, data, dtype=None, device=None: made_tensor(
            data, dtype or x.dtype, device or x.device
        ),
        torch.Tensor.tolist: listed,
        torch.Tensor.new: lambda x, *args, **_: constructed(x.dtype, x.device, *args),
        torch.Tensor: functools.partial(constructed, torch.get_default_dtype(), None),
        **{
            kind: functools.partial(constructed, kind.dtype, None)
            for kind in (getattr(torch, f"{name}Tensor") for name in TENSOR_TYPES.split())
        },
    }
