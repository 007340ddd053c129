"""The values that Python code meets in a symbolic trace, besides PyTorch's own."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import SymBool, SymFloat, SymInt

from onnx_fix._torch import private
from onnx_fix._torch.capture.symbolic.trace import UnsupportedError, current

SYMBOLS = (SymBool, SymInt, SymFloat)
NUMBERS = (bool, int, float, *SYMBOLS)
DTYPES = {bool: torch.bool, int: torch.int64, float: torch.float64}


class Absent:
    """What a variable or an entry of a dict holds when it is not set."""


UNSET, MISSING = Absent(), Absent()


def python_type(number: Any) -> type:
    if isinstance(number, (bool, SymBool)):
        return bool
    return int if isinstance(number, (int, SymInt)) else float


def as_tensor(value: Any) -> torch.Tensor:
    """A number keeps Python's precision."""
    if isinstance(value, torch.Tensor):
        return value
    return torch.scalar_tensor(value, dtype=DTYPES[python_type(value)])


def known(number: Any) -> Any:
    """The Python number, if the facts leave only one."""
    if isinstance(number, SymBool):
        value: Any = current().facts.decide(private.formula(number))
    elif isinstance(number, SymInt):
        value = current().facts.value_of(private.formula(number))
    else:
        return number
    return number if value is None else value


def is_dynamic(number: Any) -> bool:
    return isinstance(known(number), SYMBOLS)


def least(number: Any) -> float:
    is_symbol = isinstance(number, SymInt)
    return current().facts.bounds(private.formula(number))[0] if is_symbol else number


def read(tensor: torch.Tensor, low: float | None = None, high: float | None = None) -> Any:
    """The number in a tensor, which is known to be within these bounds."""
    number = tensor.item()
    if isinstance(number, SymInt) and low is not None:
        private.constrain(number, low, high)
    return number


@dataclass(frozen=True, eq=False)
class Run:
    """An element of a list or a tuple that stands for any number of elements.

    So the list keeps its identity, and Python's own `append`, `+` and `yield` are right for it.
    """

    # None for a loop that only a `break` ends.
    length: Any
    at: Callable[[Any], Any]
    # A bound that is small enough to unroll a loop to.
    most: int | None = None
    # If the elements are stored in the graph: their layout, and a sequence for each of its tensors.
    layout: Any = None
    sequences: Sequence[torch.Tensor] = ()

    __hash__ = None  # type: ignore[assignment]


def has_run(value: Any) -> bool:
    return isinstance(value, (list, tuple)) and any(type(x) is Run for x in value)


class Choice:
    """One of several values that no tensor can hold together, such as a mask or None.

    Whatever is done with it is done with each, in a branch. Its own attributes are out of the way,
    since any other is the value's.
    """

    rt_options: list[tuple[Any, Any]]
    rt_loss: str
    rt_is_from_loop: bool

    def __init__(
        self, options: list[tuple[Any, Any]], loss: str = "", *, is_from_loop: bool = False
    ) -> None:
        """Exactly one option's condition holds. With no options, `loss` says why it is unusable."""
        vars(self).update(rt_options=options, rt_loss=loss, rt_is_from_loop=is_from_loop)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        methods = [getattr(type(value), name, None) for _, value in options_of(self)]
        if any(map(callable, methods)):
            return lambda *args, **kwargs: for_each(
                lambda value: invoke(getattr(value, name), args, kwargs), self
            )
        return for_each(lambda value: getattr(value, name), self)

    def __setattr__(self, name: str, value: Any) -> None:
        for_each(lambda holder: setattr(holder, name, value), self)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return for_each(lambda function: invoke(function, args, kwargs), self)

    def __iter__(self) -> Iterator[Any]:
        from onnx_fix._torch.capture.symbolic.sequences import elements

        return iter(elements(self))

    def __bool__(self) -> bool:
        raise UnsupportedError("tests a value whose kind depends on the input")

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return invoke(func, args, kwargs or {})


def distributed(function: Any, *, is_reflected: bool = False) -> Any:
    def method(*operands: Any) -> Any:
        return for_each(function, *(operands[::-1] if is_reflected else operands))

    return method


OPERATORS = "add sub mul truediv floordiv mod pow matmul and or xor"
for word in OPERATORS.split():
    for dunder in (f"__{word}__", f"__i{word}__"):
        setattr(Choice, dunder, distributed(getattr(operator, dunder)))
    setattr(
        Choice, f"__r{word}__", distributed(getattr(operator, f"__{word}__"), is_reflected=True)
    )
for word in ("neg", "pos", "invert", "abs"):
    setattr(Choice, f"__{word}__", distributed(getattr(operator, word)))


def options_of(value: Any) -> list[tuple[Any, Any]]:
    """What it may be here, each with its condition."""
    if type(value) is not Choice:
        return [(True, value)]
    options = [(known(condition), option) for condition, option in value.rt_options]
    possible = [option for option in options if option[0] is not False]
    # If none is possible, this part of the program is never reached.
    return [option for option in possible if option[0] is True][:1] or possible or options[:1]


def for_each(function: Callable[..., Any], *operands: Any) -> Any:
    """Calls the function on plain values, in a branch for each option of each Choice."""
    from onnx_fix._torch.capture.symbolic.regions import switch

    for k, operand in enumerate(operands):
        if type(operand) is Choice:
            if not operand.rt_options:
                raise UnsupportedError(f"uses {operand.rt_loss}")
            before, after = operands[:k], operands[k + 1 :]
            return switch(options_of(operand), lambda x: for_each(function, *before, x, *after))  # noqa: B023
        if operand is MISSING:
            raise UnsupportedError("uses an entry or attribute that is set for some inputs only")
    return function(*operands)


def invoke(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    from onnx_fix._torch.capture.symbolic.calls import callee

    return callee(function)(*args, **kwargs)
