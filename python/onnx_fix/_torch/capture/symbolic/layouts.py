"""How Python values are packed into tensors, to pass through an If, a Loop or a sequence."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from onnx_fix._torch import private
from onnx_fix._torch.capture.symbolic.marks import Spec, blank, copy_of, is_free, mark
from onnx_fix._torch.capture.symbolic.trace import current
from onnx_fix._torch.capture.symbolic.values import (
    DTYPES,
    UNSET,
    Choice,
    Run,
    as_tensor,
    options_of,
    read,
)


@dataclass
class Source:
    """The tensors to unpack, and what has been built from them, by layout."""

    tensors: Iterator[torch.Tensor]
    built: dict[int, Any] = field(default_factory=dict)


class Layout:
    def specs(self) -> list[Spec]:
        return []

    def signature(self, *, with_sizes: bool = True) -> Hashable:
        """Equal for layouts that hold the same values."""
        return type(self).__name__

    def tensors_of(self, value: Any) -> list[torch.Tensor]:
        return []

    def build(self, source: Source) -> Any:
        raise NotImplementedError

    def pack(self, value: Any) -> list[torch.Tensor]:
        options = [option for _, option in options_of(value)]
        if value is UNSET or not options:
            return list(map(blank, self.specs()))
        return self.tensors_of(value if isinstance(self, Union) else options[0])

    def unpack(self, source: Source) -> Any:
        source.built[id(self)] = self.build(source)
        return source.built[id(self)]


@dataclass
class Same(Layout):
    """A value that needs no tensor."""

    value: Any
    kind: Hashable = None

    def signature(self, *, with_sizes: bool = True) -> Hashable:
        return self.kind or id(self.value)

    def build(self, source: Source) -> Any:
        return self.value


@dataclass
class Shared(Layout):
    """An object that an earlier layout builds."""

    first: Layout

    def build(self, source: Source) -> Any:
        return source.built[id(self.first)]


@dataclass
class Tensor(Layout):
    spec: Spec
    # The tensors that it may be.
    sources: list[torch.Tensor]

    def specs(self) -> list[Spec]:
        return [self.spec]

    def signature(self, *, with_sizes: bool = True) -> Hashable:
        sizes = (with_sizes and is_free(size) for size in self.spec.sizes)
        return self.spec.dtype, tuple(sizes)

    def tensors_of(self, value: Any) -> list[torch.Tensor]:
        return [copy_of(value)]

    def build(self, source: Source) -> Any:
        tensor = next(source.tensors)
        current().aliases.link(tensor, self.sources)
        return tensor


@dataclass
class Number(Layout):
    kind: type
    # 0 or 1, if it is known to be at least that.
    low: int | None = None
    values: list[int] = field(default_factory=list)

    def specs(self) -> list[Spec]:
        return [Spec(DTYPES[self.kind])]

    def signature(self, *, with_sizes: bool = True) -> Hashable:
        return self.kind, with_sizes and self.low

    def tensors_of(self, value: Any) -> list[torch.Tensor]:
        return [as_tensor(value)]

    def build(self, source: Source) -> Any:
        number = read(next(source.tensors), self.low)
        if self.values:
            current().few_values[private.formula(number)] = number, self.values
        return number


@dataclass
class Struct(Layout):
    """A tuple, or an object that was made inside the region."""

    kind: Hashable
    parts: list[Layout]
    take_apart: Callable[[Any], list[Any]]
    put_together: Callable[[list[Any]], Any]

    def specs(self) -> list[Spec]:
        return [spec for part in self.parts for spec in part.specs()]

    def signature(self, *, with_sizes: bool = True) -> Hashable:
        return self.kind, tuple(part.signature(with_sizes=with_sizes) for part in self.parts)

    def tensors_of(self, value: Any) -> list[torch.Tensor]:
        return [
            x for part, item in zip(self.parts, self.take_apart(value)) for x in part.pack(item)
        ]

    def build(self, source: Source) -> Any:
        return self.put_together([part.unpack(source) for part in self.parts])


@dataclass
class Union(Layout):
    """Values of several kinds. All are passed on, with a number that says which one counts."""

    options: dict[Hashable, Layout]
    kind_of: Callable[[Any], Hashable]
    # Where the test of the branch tells the options apart, it takes the place of the number.
    conditions: list[Any] | None = None
    is_from_loop: bool = False

    def specs(self) -> list[Spec]:
        selector = [] if self.conditions else [Spec(torch.int64)]
        return selector + [spec for option in self.options.values() for spec in option.specs()]

    def signature(self, *, with_sizes: bool = True) -> Hashable:
        return tuple(option.signature(with_sizes=with_sizes) for option in self.options.values())

    def tensors_of(self, value: Any) -> list[torch.Tensor]:
        given = {self.kind_of(option): (test, option) for test, option in options_of(value)}
        tensors = [
            x
            for kind, layout in self.options.items()
            for x in layout.pack(given[kind][1] if kind in given else UNSET)
        ]
        if self.conditions:
            return tensors
        *others, (last, _) = ((list(self.options).index(k), test) for k, (test, _) in given.items())
        selector = as_tensor(last)
        for number, test in others:
            selector = torch.where(as_tensor(test), number, selector)
        return [selector, *tensors]

    def build(self, source: Source) -> Any:
        conditions = self.conditions
        if not conditions:
            selector = read(next(source.tensors), 0, len(self.options) - 1)
            conditions = [selector == k for k in range(len(self.options))]
        values = [option.unpack(source) for option in self.options.values()]
        return Choice(list(zip(conditions, values)), is_from_loop=self.is_from_loop)


@dataclass
class Sequence(Layout):
    """A list or a tuple whose length varies: some fixed elements, and then a run."""

    container: Any
    head: list[Layout]
    element: Layout

    def sequence_specs(self) -> list[Spec]:
        return [
            Spec(spec.dtype, (), spec.device, is_sequence=True) for spec in self.element.specs()
        ]

    def specs(self) -> list[Spec]:
        head = [spec for part in self.head for spec in part.specs()]
        return [*head, Spec(torch.int64), *self.sequence_specs()]

    def signature(self, *, with_sizes: bool = True) -> Hashable:
        parts = (*self.head, self.element)
        return self.container, tuple(part.signature(with_sizes=with_sizes) for part in parts)

    def tensors_of(self, value: Any) -> list[torch.Tensor]:
        head = [x for part, item in zip(self.head, value) for x in part.pack(item)]
        run = self.stored(list(value)[len(self.head) :])
        return [*head, as_tensor(run.length), *run.sequences]

    def build(self, source: Source) -> Any:
        head = [part.unpack(source) for part in self.head]
        length = read(next(source.tensors), 0)
        run = self.run(length, [next(source.tensors) for _ in self.element.specs()])
        return self.container([*head, run])

    def run(self, length: Any, sequences: list[torch.Tensor]) -> Run:
        def at(place: Any) -> Any:
            specs = self.element.specs()
            tensors = [mark("At", [s, as_tensor(place)], spec) for s, spec in zip(sequences, specs)]
            return self.element.unpack(Source(iter(tensors)))

        return Run(length, at, layout=self.element, sequences=sequences)

    def holds_as_is(self, item: Any) -> bool:
        if type(item) is not Run or item.layout is None:
            return False
        return bool(
            item.layout.signature(with_sizes=False) == self.element.signature(with_sizes=False)
        )

    def stored(self, items: list[Any]) -> Run:
        """One run for all the items. It adds the others to one that is stored already."""
        from onnx_fix._torch.capture.symbolic.loops import collected

        runs = [k for k, item in enumerate(items) if type(item) is Run]
        if len(runs) > 1 and self.holds_as_is(items[runs[0]]):
            first, rest = items[: runs[0] + 1], items[runs[0] + 1 :]
            return self.stored(collected([self.stored(first)], rest, self))
        if runs and not self.holds_as_is(items[runs[0]]):
            return self.stored(collected([self.stored([])], items, self))
        specs = self.sequence_specs()
        base = items[runs[0]] if runs else self.run(0, list(map(blank, specs)))
        sequences = list(base.sequences)
        for k, item in enumerate(items):
            if item is not base:
                place = [as_tensor(k)] if runs and k < runs[0] else []
                parts = zip(sequences, self.element.pack(item), specs)
                sequences = [mark("Insert", [s, x, *place], spec) for s, x, spec in parts]
        return self.run(base.length + (len(items) - len(runs)), sequences)
