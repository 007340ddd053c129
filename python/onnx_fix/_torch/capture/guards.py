"""The conditions on sizes that Python code decided while `torch.export` captured it."""

from __future__ import annotations

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sympy

from onnx_fix._torch import private
from onnx_fix._torch.inputs import Inputs
from onnx_fix._torch.source import OWN_FOLDER, TORCH_FOLDER, Place, converting_frame

PASSING = (OWN_FOLDER, TORCH_FOLDER)


@dataclass(frozen=True, eq=False)
class Guard:
    place: Place
    # It is true of the example.
    condition: Any
    # For each symbol, the place of a leaf and its axis. A number has no axis.
    # It is empty for a condition on the elements of a tensor.
    symbols: Mapping[Any, tuple[int, int | None]]

    def values(self, inputs: Inputs) -> dict[Any, int]:
        return {
            symbol: inputs.leaves[leaf] if axis is None else inputs.leaves[leaf].shape[axis]
            for symbol, (leaf, axis) in self.symbols.items()
        }

    def holds(self, values: Mapping[Any, int]) -> bool:
        return evaluate(self.condition, values) is not sympy.false


def evaluate(expression: Any, values: Mapping[Any, int]) -> Any:
    """None where the expression has no value, as after a division by zero."""
    try:
        return expression.xreplace({symbol: sympy.Integer(n) for symbol, n in values.items()})
    except (ArithmeticError, AssertionError, TypeError, ValueError):
        return None


class GuardRecorder:
    """PyTorch keeps its guards without their lines, and only as ranges where it can."""

    def __init__(self, example: Inputs) -> None:
        self.example = example
        self.found: dict[tuple[Place, Any], Guard] = {}

    def see(self, expression: Any, value: Any, environment: Any) -> None:
        if private.is_drafting() and not all(
            private.source_of(symbol, environment) for symbol in expression.free_symbols
        ):
            caller = next(f for f in inspect.stack(0) if not f.filename.startswith(PASSING))
            place = Place(caller.filename, caller.lineno)
            self.found[place, expression] = Guard(place, expression, {})
            return
        frame = converting_frame()
        if frame is None or not expression.free_symbols:
            return
        place = Place(frame.f_code.co_filename, frame.f_lineno)
        if isinstance(value, bool):
            condition = expression if value else sympy.Not(expression)
        else:
            condition = sympy.Eq(expression, value, evaluate=False)
        if guard := self.guard(place, condition, environment):
            self.found.setdefault((place, condition), guard)

    def guard(self, place: Place, condition: Any, environment: Any) -> Guard | None:
        """None if the condition depends on more than the sizes of the inputs."""
        axes = {s: self.axis_of(private.source_of(s, environment)) for s in condition.free_symbols}
        symbols = {symbol: axis for symbol, axis in axes.items() if axis is not None}
        return Guard(place, condition, symbols) if symbols and len(symbols) == len(axes) else None

    def axis_of(self, source: str) -> tuple[int, int | None] | None:
        path, is_size, axis = source.partition(".size()")
        words = re.findall(r"\w+", path.lower())[1:]
        # A keyword that `**kwargs` takes is named without that parameter.
        for name in ("_".join(words), "_".join(words[1:])):
            if name in self.example.places:
                return self.example.places[name], int(axis.strip("[]")) if is_size else None
        return None

    def guards(self) -> list[Guard]:
        return [guard for guard in self.found.values() if not guard.place.only_checks()]
