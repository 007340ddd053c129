"""Python's functions on sequences, for sequences that hold runs."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from onnx_fix._torch import private
from onnx_fix._torch.capture.symbolic.handlers import raises_unless
from onnx_fix._torch.capture.symbolic.marks import FREE, Spec, mark
from onnx_fix._torch.capture.symbolic.merging import Merger, Sample
from onnx_fix._torch.capture.symbolic.regions import all_of, check, choose, switch, truth
from onnx_fix._torch.capture.symbolic.trace import TRACE, UnsupportedError, current
from onnx_fix._torch.capture.symbolic.values import (
    MISSING,
    Choice,
    Run,
    as_tensor,
    for_each,
    has_run,
    is_dynamic,
    known,
    options_of,
    read,
)

LONGEST_DRAINED = 10_000


def whole(number: Any) -> Any:
    """What `operator.index` gives, if that can stay symbolic."""
    number = number.tensor if isinstance(number, private.Array) else number

    def index(n: Any) -> Any:
        n = known(n.item() if torch.is_tensor(n) else n)
        return read(as_tensor(n).long(), 0, 1) if isinstance(n, torch.SymBool) else n

    return for_each(index, number)


def elements(items: Any) -> Any:
    """Something to iterate over, which yields runs where a length is symbolic."""
    if (trace := TRACE.get()) is None:
        return items
    if type(items) is Choice:
        found = for_each(lambda x: tuple(elements(x)), items)
        if type(found) is not Choice:
            return found
        most = max(len(option) for _, option in options_of(found))
        return (Run(length_of(found), lambda k: for_each(element_at, found, k), most),)
    if isinstance(items, private.Array):
        return tuple(mapped(elements(items.tensor), private.Array))
    if isinstance(items, torch.Tensor) and items.dim():
        return unbound(items)
    if isinstance(items, dict) and any(may_be_missing(x) for x in items.values()):
        raise UnsupportedError("goes through a dict whose keys depend on the input")
    if isinstance(items, Iterator) and trace.regions and trace.regions[-1].heap.holds(items):
        raise UnsupportedError("advances an iterator in a branch or loop that depends on the input")
    return items


def may_be_missing(value: Any) -> bool:
    return any(option is MISSING for _, option in options_of(value))


def mapped(items: Iterable[Any], function: Any) -> Iterator[Any]:
    for x in items:
        yield Run(x.length, lambda k, x=x: function(x.at(k))) if type(x) is Run else function(x)  # type: ignore[misc]


def unbound(tensor: torch.Tensor, dim: int = 0) -> Any:
    if not isinstance(tensor.shape[dim], torch.SymInt):
        return tensor.unbind(dim)
    return tuple(ranged(tensor.shape[dim], at=lambda k: tensor.select(dim, k)))


def ranged(*bounds: Any, at: Any = None) -> Any:
    ends = list(map(whole, bounds))
    if not any(map(is_dynamic, ends)):
        return map(at, range(*ends)) if at else range(*ends)
    start, stop, step = (0, *ends, 1) if len(ends) == 1 else (*ends, 1)[:3]

    def count(span: Any, stride: Any) -> Any:
        return torch.sym_max(
            span if known(stride == 1) is True else (span + stride - 1) // stride, 0
        )

    length = choose(step > 0, lambda: count(stop - start, step), lambda: count(start - stop, -step))
    return (Run(length, at or (lambda k: start + k * step)),)


def counted_rest(iterator: Any, longest: int) -> Run | None:
    """What an endless iterator or a long range has left."""
    if isinstance(iterator, itertools.count):
        start = next(iterator)
        step = next(iterator) - start
        return Run(None, lambda k: start + k * step)
    if isinstance(iterator, itertools.repeat) and not operator.length_hint(iterator):
        return next((Run(None, lambda _: item) for item in iterator), None)  # noqa: B023
    if type(iterator) is type(iter(range(0))) and operator.length_hint(iterator) > longest:
        count, first = operator.length_hint(iterator), next(iterator)
        stride = next(iterator) - first
        return Run(count, lambda k: first + k * stride)
    return None


def length_of(items: Any) -> Any:
    if type(items) is Choice:
        return for_each(length_of, items)
    if isinstance(items, (torch.Tensor, private.Array)) and items.ndim:
        return items.shape[0]
    if not has_run(items):
        return len(elements(items) if isinstance(items, dict) else items)
    return functools.reduce(operator.add, (x.length if type(x) is Run else 1 for x in items))


def element_at(items: Any, place: Any) -> Any:
    """A negative place counts from the end."""
    place = whole(place)
    if not has_run(items):
        if not is_dynamic(place):
            return items[place]
        options = [((place == k) | (place == k - len(items)), x) for k, x in enumerate(items)]
        return switch(options, lambda x: x)
    if isinstance(place, int):
        edge = items[: place + 1] if place >= 0 else items[place:]
        if not has_run(edge):
            return items[place]
    place = choose(place < 0, lambda: place + length_of(items), lambda: place)
    first, rest = items[0], items[1:]
    size, at = (first.length, first.at) if type(first) is Run else (1, lambda _: first)
    if not rest:
        return at(place)
    return choose(place < size, lambda: at(place), lambda: element_at(rest, place - size))


def expect_place(items: Any, place: Any) -> None:
    def is_inside(k: Any) -> Any:
        length = length_of(items)
        return all_of([k < length, k >= -length])

    raises_unless(IndexError, lambda: for_each(is_inside, whole(place)))


def as_run(items: Any) -> Run:
    if len(items) == 1 and type(items[0]) is Run:
        return items[0]
    most = None if has_run(items) else len(items)
    return Run(length_of(items), functools.partial(element_at, items), most)


def reverse(items: Any) -> list[Any]:
    def backwards(run: Run) -> Run:
        return Run(run.length, lambda k: run.at(run.length - 1 - k))

    return [backwards(x) if type(x) is Run else x for x in reversed(list(items))]


def sliced(items: Any, key: slice) -> Any:
    kind = list if isinstance(items, list) else tuple
    step = 1 if key.step is None else whole(key.step)
    if key.start is None and key.stop is None and step in (1, -1):
        return kind(items if step == 1 else reverse(items))
    if truth(step > 0) is not True:
        raise UnsupportedError("slices backwards a list whose length depends on the input")
    run = as_run(list(items))

    def end(given: Any, default: Any) -> Any:
        if given is None:
            return default
        n = whole(given)
        return choose(
            n < 0, lambda: torch.sym_max(n + run.length, 0), lambda: torch.sym_min(n, run.length)
        )

    start = end(key.start, 0)
    count = torch.sym_max((end(key.stop, run.length) - start + step - 1) // step, 0)
    return kind([Run(count, lambda k: run.at(start + k * step), run.most)])


def unpacked(value: Any, count: int, star: int | None) -> Any:
    """For an assignment to that many targets."""
    if TRACE.get() is None:
        return value
    if type(value) is Choice:
        return for_each(lambda x: exactly(tuple(unpacked(x, count, star)), count, star), value)
    if not has_run(items := tuple(elements(value))):
        return items
    fits = truth(length_of(items) == count if star is None else length_of(items) >= count - 1)
    raises_unless(ValueError, lambda: fits)
    check(truth(fits))
    before = count if star is None else star
    after = range(before + 1 - count, 0)
    middle = () if star is None else sliced(items, slice(before, -len(after) or None))
    return (
        *(element_at(items, k) for k in range(before)),
        *middle,
        *(element_at(items, k) for k in after),
    )


def exactly(items: tuple[Any, ...], count: int, star: int | None) -> tuple[Any, ...]:
    check(star is not None or len(items) == count)
    return items


def enumerated(iterable: Any, start: Any = 0) -> Iterator[Any]:
    for x in elements(iterable):
        if type(x) is Run:
            yield Run(x.length, lambda k, x=x, n=start: (n + k, x.at(k)), x.most)  # type: ignore[misc]
        else:
            yield start, x
        start = start + (x.length if type(x) is Run else 1)


def zipped(*iterables: Any, strict: bool = False) -> Iterator[Any]:
    if has_run(iterables):
        for k in range(len(Merger.representative(iterables[0]))):
            yield tuple(mapped(iterables, operator.itemgetter(k)))
        return
    iterators = [iter(elements(x)) for x in iterables]
    for row in zip(*iterators):
        if not has_run(row):
            yield row
            continue
        runs = [rest_of(first, iterator) for first, iterator in zip(row, iterators)]
        length = functools.reduce(torch.sym_min, (r.length for r in runs if r.length is not None))
        if strict:
            raises_unless(ValueError, lambda: all_of([r.length == length for r in runs]))  # noqa: B023
        most = min((run.most for run in runs if run.most is not None), default=None)
        yield Run(length, lambda k: tuple(run.at(k) for run in runs), most)  # noqa: B023
        return


def rest_of(first: Any, iterator: Any) -> Run:
    if (rest := counted_rest(iterator, LONGEST_DRAINED)) is not None:
        return Run(rest.length and rest.length + 1, lambda k: rest.at(k - 1))
    items = [first, *itertools.islice(iterator, LONGEST_DRAINED)]
    if len(items) > LONGEST_DRAINED:
        raise UnsupportedError("pairs an endless iterator with a sequence of symbolic length")
    return as_run(items)


def popped(items: list[Any], place: Any = -1) -> Any:
    if place not in (0, -1):
        raise UnsupportedError("takes from the middle of a list whose length depends on the input")
    expect_place(items, place)
    value = element_at(items, place)
    items[:] = sliced(list(items), slice(None, -1) if place else slice(1, None))
    return value


def inserted(items: list[Any], place: Any, value: Any) -> None:
    if isinstance(place, int) and not has_run(items[:place] if place >= 0 else items[place:]):
        items.insert(place, value)
    else:
        items[:] = [*sliced(items[:], slice(place)), value, *sliced(items[:], slice(place, None))]


def stored(items: Any) -> Run:
    """Its elements in the graph's sequences."""
    layout = Merger.for_elements().sequence([Sample(0, current().facts.scope, list(items))])
    if layout.head or len(layout.element.specs()) != 1:
        raise UnsupportedError("joins a varying number of values that differ in type or rank")
    return layout.stored(list(items))


def joined(kind: str, tensors: Any, dim: int = 0, *, axis: int | None = None) -> Any:
    """`torch.stack` or `torch.cat`."""
    if not has_run(tensors):
        return NotImplemented
    run = stored(tensors)
    (spec,), is_stack = run.layout.specs(), kind == "Stack"
    sizes = list(spec.sizes)
    dim = (dim if axis is None else axis) % (len(sizes) + is_stack)
    sizes[dim : dim + (not is_stack)] = [run.length if is_stack else FREE]
    return mark(kind, run.sequences, Spec(spec.dtype, sizes, spec.device), dim)
