"""Everything that a branch or a loop can change, and what it did change."""

from __future__ import annotations

import types
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from onnx_fix._torch.capture.symbolic.trace import UnsupportedError
from onnx_fix._torch.capture.symbolic.values import MISSING, SYMBOLS, UNSET
from onnx_fix._torch.snapshot import ABSENT, Kept, Snapshot
from onnx_fix._torch.source import TORCH_FOLDER

# The runtime's own objects hold nothing of the module's, except for these.
HOLDERS = ("Choice", "Indexed")


class Contents(tuple):  # type: ignore[type-arg]
    """The elements of a list that is changed in place."""


@dataclass(frozen=True)
class Variable:
    """A variable, or an attribute in `__slots__`."""

    kept: Kept

    def before(self) -> Any:
        return UNSET if self.kept.saved is ABSENT else self.kept.saved

    def read(self) -> Any:
        return UNSET if (value := self.kept.read()) is ABSENT else value

    def write(self, value: Any) -> None:
        if value is not self.read():
            self.kept.write(ABSENT if value is UNSET else value)


@dataclass(frozen=True)
class Item:
    """An entry of a dict, which may be an object's attributes."""

    kept: Kept
    key: Any
    # An object that lacks an attribute may have its class's.
    default: Any = field(compare=False)

    def before(self) -> Any:
        return self.kept.saved.get(self.key, self.default)

    def read(self) -> Any:
        return self.kept.read().get(self.key, self.default)

    def write(self, value: Any) -> None:
        items = {**self.kept.read(), self.key: value}
        self.kept.write({key: x for key, x in items.items() if x is not MISSING})


@dataclass(frozen=True)
class Elements:
    kept: Kept

    def before(self) -> Any:
        return Contents(self.kept.saved)

    def read(self) -> Any:
        return Contents(self.kept.read())

    def write(self, value: Any) -> None:
        self.kept.write(list(value))


@dataclass(frozen=True)
class Storage:
    """The elements of a tensor that is written in place."""

    identity: int
    tensor: torch.Tensor = field(compare=False)
    original: torch.Tensor = field(compare=False)

    def before(self) -> Any:
        return self.original


class Heap(Snapshot):
    """Tensors are left to the trace, which sees each write to one."""

    def __init__(self, roots: Iterable[Any]) -> None:
        # The class of each object by the id of its attributes, and then by what keeps those.
        self.classes: dict[Any, type] = {}
        super().__init__(roots)

    def save_attributes(self, value: Any) -> Iterator[Any]:
        for held in super().save_attributes(value):
            if type(held) is dict:
                self.classes.setdefault(id(held), type(value))
            yield held

    def save_elements(self, value: Any) -> Iterable[Any]:
        held = super().save_elements(value)
        if id(value) in self.classes:
            self.classes[self.kept[-1]] = self.classes[id(value)]
        return held

    def save(self, value: Any) -> Iterator[Any]:
        kind = type(value)
        is_own = kind.__module__.startswith(__package__) and kind.__name__ not in HOLDERS
        if not (is_own or issubclass(kind, (torch.Tensor, *SYMBOLS))):
            yield from super().save(value)

    def save_function(self, function: types.FunctionType) -> Iterator[Any]:
        yield from super().save_function(function)
        if not function.__code__.co_filename.startswith(TORCH_FOLDER):
            yield from function.__closure__ or ()

    def holds(self, value: Any) -> bool:
        return id(value) in self.seen

    def changed_slots(self) -> Iterator[Any]:
        for kept in self.kept:
            if not kept.has_changed():
                continue
            if kept.kind is None:
                yield Variable(kept)
            elif kept.kind is dict:
                yield from self.changed_items(kept, kept.read())
            elif kept.kind is list:
                yield Elements(kept)
            else:
                raise UnsupportedError(
                    f"changes a {kept.kind.__name__} in a branch or loop that depends on the input",
                    "keep those values in a tensor or a list",
                )

    def changed_items(self, kept: Kept, now: dict[Any, Any]) -> Iterator[Item]:
        for key in {**kept.saved, **now}:
            if now.get(key, MISSING) is not kept.saved.get(key, MISSING):
                owner = self.classes.get(kept) if isinstance(key, str) else None
                default = getattr(owner, key, MISSING) if owner else MISSING
                yield Item(kept, key, MISSING if hasattr(default, "__get__") else default)
