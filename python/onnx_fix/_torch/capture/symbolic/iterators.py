"""The standard library's functions on iterables, which would take a run for one element."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch

from onnx_fix._torch.capture.symbolic import numbers, sequences
from onnx_fix._torch.capture.symbolic.arrays import is_symbolic
from onnx_fix._torch.capture.symbolic.handlers import raises_unless
from onnx_fix._torch.capture.symbolic.loops import flat_map, reduced
from onnx_fix._torch.capture.symbolic.regions import choose
from onnx_fix._torch.capture.symbolic.sequences import element_at, elements, length_of, sliced
from onnx_fix._torch.capture.symbolic.trace import UnsupportedError
from onnx_fix._torch.capture.symbolic.values import Run, has_run, invoke

# Their functions look at each element.
BLIND_MODULES = ("itertools", "functools", "collections", "heapq", "bisect", "math", "statistics")


def product(*iterables: Any, repeat: int = 1) -> Iterator[Any]:
    pools = [list(elements(x)) for x in iterables] * repeat
    if not any(map(has_run, pools)):
        return itertools.product(*pools)
    lengths = list(map(length_of, pools))

    def at(k: Any) -> tuple[Any, ...]:
        places = (k // math.prod(lengths[n + 1 :]) % length for n, length in enumerate(lengths))
        return tuple(map(element_at, pools, places))

    return iter([Run(math.prod(lengths), at)])


def rest_of(items: list[Any]) -> Any:
    return sliced(items, slice(1, None)) if has_run(items) else items[1:]


def reduce(function: Any, iterable: Any, *initial: Any) -> Any:
    if initial:
        return reduced(lambda a, b: invoke(function, (a, b), {}), iterable, initial[0])
    items = list(elements(iterable))
    raises_unless(TypeError, lambda: length_of(items) > 0)
    return reduce(function, rest_of(items), element_at(items, 0))


def accumulate(iterable: Any, func: Any = None, *, initial: Any = None) -> Iterator[Any]:
    def add(total: Any, item: Any) -> Any:
        return invoke(func or operator.add, (total, item), {})

    def totals_of(first: Any, rest: Any, totals: list[Any]) -> list[Any]:
        def step(total: Any, item: Any) -> Any:
            totals.append(total := add(total, item))
            return total

        reduced(step, rest, first)
        return totals

    def from_start(items: list[Any]) -> list[Any]:
        first = element_at(items, 0)
        return totals_of(first, rest_of(items), [first])

    # One at a time up to the first run, since the iterable may be endless.
    items = itertools.chain([] if initial is None else [initial], elements(iterable))
    last: list[Any] = []
    for item in items:
        if type(item) is not Run:
            last = [add(last[0], item) if last else item]
            yield last[0]
        elif last:
            yield from totals_of(last[0], [item, *items], [])
        else:
            rest = [item, *items]
            yield from elements(choose(length_of(rest), functools.partial(from_start, rest), list))


def pairwise(iterable: Any) -> Iterator[Any]:
    items = iter(elements(iterable))
    last: list[Any] = []
    for item in items:
        if type(item) is Run:
            rest = [*last, item, *items]
            yield from sequences.zipped(rest, rest_of(rest))
        elif last:
            yield last[0], item
        last = [item]


def filtered(function: Any, iterable: Any) -> Iterator[Any]:
    def kept(x: Any) -> Any:
        return choose(x if function is None else invoke(function, (x,), {}), lambda: (x,), tuple)

    return flat_map(iterable, kept)


def in_order(iterable: Any, *, key: Any = None, reverse: bool = False) -> Any:
    items = list(elements(iterable))
    keys = items if key is None else list(flat_map(items, lambda x: (invoke(key, (x,), {}),)))
    # A tuple such as a name and its tensor is decided by its first part.
    if not any(is_symbolic(key) for key in keys if not isinstance(key, (tuple, list))):
        return [items[k] for k in sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse)]
    values = numbers.tensor_of(keys, exact=True)
    if values.dim() != 1:
        raise UnsupportedError("sorts by several keys that depend on the input")
    order = torch.sort(values, descending=reverse, stable=True).indices
    return list(sequences.mapped(numbers.listed(order), functools.partial(element_at, items)))


def sort(items: list[Any], **options: Any) -> None:
    items[:] = in_order(items, **options)


def is_blind(function: Any) -> bool:
    owner = getattr(function, "__module__", None) or getattr(function, "__self__", None)
    name = str(owner if isinstance(owner, str) else getattr(owner, "__module__", ""))
    only_passes_on = function in (itertools.chain, functools.partial) or isinstance(
        function, functools.partial
    )
    return name.lstrip("_") in BLIND_MODULES and not only_passes_on


def without_runs(function: Any, *args: Any, **kwargs: Any) -> Any:
    def checked(item: Any) -> Any:
        if type(item) is Run:
            name = getattr(function, "__name__", "a function")
            raise UnsupportedError(
                f"calls {name} on a sequence whose length depends on the input",
                "write it as a `for` loop",
            )
        return item

    for item in (item for x in args if has_run(x) for item in x):
        checked(item)
    return function(*(map(checked, x) if isinstance(x, Iterator) else x for x in args), **kwargs)


def stand_ins() -> dict[Any, Callable[..., Any]]:
    return {
        itertools.product: product,
        itertools.accumulate: accumulate,
        getattr(itertools, "pairwise", pairwise): pairwise,
        functools.reduce: reduce,
        filter: filtered,
        sorted: in_order,
        list.sort: sort,
    }
