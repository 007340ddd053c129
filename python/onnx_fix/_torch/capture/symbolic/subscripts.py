"""`container[key]`, where the key or the container's length is symbolic."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy
import torch

from onnx_fix._torch import private
from onnx_fix._torch.capture.symbolic import sequences
from onnx_fix._torch.capture.symbolic.arrays import as_array, is_symbolic, unwrapped
from onnx_fix._torch.capture.symbolic.handlers import raises_unless, refuse_unless
from onnx_fix._torch.capture.symbolic.loops import reduced
from onnx_fix._torch.capture.symbolic.regions import all_of, any_of, check, choose, switch, truth
from onnx_fix._torch.capture.symbolic.texts import SPELLED
from onnx_fix._torch.capture.symbolic.trace import TRACE, UnsupportedError, current
from onnx_fix._torch.capture.symbolic.values import (
    MISSING,
    NUMBERS,
    SYMBOLS,
    Choice,
    Run,
    for_each,
    has_run,
    options_of,
)

LISTS = (list, tuple, range, torch.nn.ModuleList, torch.nn.Sequential, torch.nn.ParameterList)
DICTS = (Mapping, torch.nn.ModuleDict, torch.nn.ParameterDict)


def is_symbolic_key(key: Any) -> bool:
    if isinstance(key, tuple):
        return any(map(is_symbolic_key, key))
    return isinstance(key, SYMBOLS) or (isinstance(key, str) and bool(SPELLED.search(key)))


@dataclass(frozen=True)
class Key:
    """A key of a dict that holds symbolic numbers, which have no hash."""

    text: str
    value: Any = field(compare=False)


def equal(a: Any, b: Any) -> Any:
    a, b = (x.value if type(x) is Key else x for x in (a, b))
    if Choice in (type(a), type(b)):
        return for_each(equal, a, b)
    if isinstance(a, (tuple, list)) and isinstance(b, (tuple, list)):
        if has_run(a) or has_run(b):
            if not a or not b:
                return sequences.length_of(a or b) == 0
            raise UnsupportedError("compares a list whose length depends on the input")
        is_alike = isinstance(a, list) == isinstance(b, list) and len(a) == len(b)
        return is_alike and all_of([x is y or equal(x, y) for x, y in zip(a, b)])
    if isinstance(a, str) and isinstance(b, str) and is_symbolic_key((a, b)) and a != b:
        pattern, text = (a, b) if is_symbolic_key(a) else (b, a)
        parts = SPELLED.split(pattern)
        if any(current().spelled[int(k)] is None for k in parts[1::2]):
            raise UnsupportedError("compares a text that holds a formatted number from the input")
        found = re.fullmatch("(-?[1-9]\\d*|0)".join(map(re.escape, parts[::2])), text)
        numbers = [current().spelled[int(k)] for k in parts[1::2]]
        return bool(found) and all_of([n == int(x) for n, x in zip(numbers, found.groups())])  # type: ignore[union-attr]
    if isinstance(a, SYMBOLS) or isinstance(b, SYMBOLS):
        return all(isinstance(x, (*NUMBERS, torch.Tensor)) for x in (a, b)) and a == b
    return a == b


def entries_for(mapping: Any, key: Any) -> list[tuple[Any, Any]]:
    """The values that the key may have, each with its condition. The latest comes first."""
    if not is_symbolic_key(key) and not any(type(k) is Key for k in mapping):
        found = [(True, mapping[key])] if key in mapping else []
    else:
        found = [(truth(equal(k, key)), mapping[k]) for k in reversed(list(mapping))]
    return [
        (all_of([test, inner]), option)
        for test, value in found
        for inner, option in (
            options_of(value) if sequences.may_be_missing(value) else [(True, value)]
        )
        if option is not MISSING and test is not False
    ]


def looked_up(mapping: Any, key: Any, default: Any = None) -> Any:
    return switch([*entries_for(mapping, key), (True, default)], lambda value: value)


def contains(container: Any, key: Any) -> Any:
    if isinstance(container, DICTS):
        return any_of([test for test, _ in entries_for(container, key)])
    if isinstance(container, torch.Tensor):
        return truth((container == key).any())
    if has_run(container):
        return reduced(lambda found, x: any_of([found, equal(x, key)]), container, False)
    if isinstance(container, (list, tuple, set, frozenset, range)) and is_symbolic(
        [key, container]
    ):
        return any_of([x is key or equal(x, key) for x in container])
    return key in container


def place_of(items: Any, value: Any) -> Any:
    """`list.index`."""

    def step(found: Any, pair: Any) -> Any:
        is_first = all_of([found < 0, equal(pair[1], value)])
        return choose(is_first, lambda: pair[0], lambda: found)

    place = reduced(step, sequences.enumerated(items), -1)
    raises_unless(ValueError, lambda: place >= 0)
    check(truth(place >= 0))
    return place


def count_of(items: Any, value: Any) -> Any:
    return reduced(lambda n, x: choose(equal(x, value), lambda: n + 1, lambda: n), items, 0)


def is_place(item: Any) -> bool:
    if torch.is_tensor(item):
        return item.dim() == 0 and item.dtype in (torch.int32, torch.int64)
    return isinstance(item, (int, torch.SymInt)) and not isinstance(item, bool)


def split_index(tensor: torch.Tensor, key: Any) -> tuple[torch.Tensor, Any]:
    """Applies the numbers and slices, which PyTorch would freeze, and returns the rest."""
    from onnx_fix._torch.capture.symbolic.numbers import tensor_of

    # A range of a symbolic length is a tuple too.
    is_many = isinstance(key, tuple) and not has_run(key)
    items = [for_each(unwrapped, x) for x in (key if is_many else (key,))]
    items = [tensor_of(x) if isinstance(x, (list, tuple)) and is_symbolic(x) else x for x in items]
    ends = [end for x in items for end in ((x.start, x.stop, x.step) if type(x) is slice else (x,))]
    if not any(is_place(x) and not isinstance(x, int) for x in map(unwrapped, ends)):
        return tensor, tuple(items) if isinstance(key, tuple) or is_symbolic(key) else key

    def axes_of(item: Any) -> int:
        if torch.is_tensor(item) and item.dtype == torch.bool:
            return int(item.dim())
        return int(item is not None and item is not ...)

    spare, axis = tensor.dim() - sum(map(axes_of, items)), 0
    rest: list[Any] = []
    for item in items:
        if is_place(item):
            tensor = tensor.select(axis, sequences.whole(item))
        elif type(item) is slice:
            start, stop, step = (
                x if x is None else sequences.whole(x) for x in (item.start, item.stop, item.step)
            )
            if not (start is stop is step is None):
                tensor = torch.ops.aten.slice(
                    tensor, axis, start, stop, 1 if step is None else step
                )
            axis, rest = axis + 1, [*rest, slice(None)]
        else:
            axis, rest = axis + (spare if item is ... else axes_of(item)), [*rest, item]
    return tensor, tuple(rest) if any(type(x) is not slice for x in rest) else ...


def get(container: Any, key: Any) -> Any:
    if isinstance(container, torch.Tensor):
        tensor, rest = split_index(container, key)
        return tensor if rest is ... and tensor is not container else tensor[rest]
    if isinstance(container, private.Array) or (
        isinstance(container, numpy.ndarray) and is_symbolic(key)
    ):
        return private.Array(get(as_array(container).tensor, key))
    if isinstance(container, LISTS) and (has_run(container) or is_symbolic(key)):
        items = container if has_run(container) else list(container)
        if type(key) is slice:
            return sequences.sliced(items, key)
        sequences.expect_place(items, key)
        return sequences.element_at(items, key)
    if isinstance(container, DICTS) and (found := entries_for(container, key)):
        is_found = functools.partial(any_of, [test for test, _ in found])
        if hasattr(container, "__missing__"):
            refuse_unless(is_found(), "may ask a dict for its default", "use `get` with a default")
        raises_unless(KeyError, is_found)
        return switch(found, lambda value: value)
    return container[key]


def put(container: Any, key: Any, value: Any) -> None:
    if isinstance(container, (torch.Tensor, private.Array)):
        tensor, rest = split_index(unwrapped(container), key)
        if isinstance(value := unwrapped(value), SYMBOLS):
            value = torch.scalar_tensor(value, dtype=tensor.dtype, device=tensor.device)
        tensor[rest] = value
    elif (
        isinstance(container, list)
        and type(key) is not slice
        and (has_run(container) or is_symbolic(key))
    ):
        old, place = list(container), sequences.whole(key)
        sequences.expect_place(old, place)
        place = choose(place < 0, lambda: place + sequences.length_of(old), lambda: place)

        def at(k: Any) -> Any:
            return choose(k == place, lambda: value, lambda: sequences.element_at(old, k))

        container[:] = (
            [Run(sequences.length_of(old), at)] if has_run(old) else list(map(at, range(len(old))))
        )
    elif isinstance(container, dict) and is_symbolic_key(key):
        container[Key(repr(key), key)] = value
    else:
        container[key] = value


@dataclass(frozen=True)
class Indexed:
    container: Any

    def __getitem__(self, key: Any) -> Any:
        return for_each(get, self.container, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(self.container, (list, dict)):
            for_each(lambda plain: put(self.container, plain, value), key)
        else:
            for_each(put, self.container, key, value)

    def __delitem__(self, key: Any) -> None:
        if has_run(self.container):
            sequences.popped(self.container, key)
        else:
            del self.container[key]


def indexed(container: Any) -> Any:
    return container if TRACE.get() is None else Indexed(container)
