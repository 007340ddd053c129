"""What is called in place of the functions of Python and PyTorch that would freeze a value."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy
import torch

from onnx_fix._torch import private
from onnx_fix._torch.capture.symbolic import (
    arrays,
    handlers,
    iterators,
    loops,
    numbers,
    sequences,
    subscripts,
    texts,
)
from onnx_fix._torch.capture.symbolic.regions import check, choose, negated, truth
from onnx_fix._torch.capture.symbolic.trace import UnsupportedError, current
from onnx_fix._torch.capture.symbolic.values import (
    MISSING,
    SYMBOLS,
    Run,
    for_each,
    has_run,
    invoke,
    is_dynamic,
    known,
    python_type,
)
from onnx_fix._torch.operators import SUBSTITUTES, registry


def is_instance(value: Any, kinds: Any) -> Any:
    if isinstance(value, SYMBOLS):
        return isinstance(value, kinds) or issubclass(python_type(value), kinds)
    return isinstance(value, kinds) or (
        type(value) is private.Array and isinstance(numpy.zeros(0), kinds)
    )


def attribute(holder: Any, name: str, *default: Any) -> Any:
    if subscripts.is_symbolic_key(name):
        return subscripts.get(
            {n: getattr(holder, n) for n in dir(holder) if subscripts.equal(n, name) is not False},
            name,
        )
    value = getattr(holder, name, *default)
    if default and sequences.may_be_missing(value):
        return subscripts.looked_up({name: value}, name, *default)
    return value


def has_attribute(holder: Any, name: str) -> Any:
    return subscripts.contains({name: getattr(holder, name, MISSING)}, name)


def advanced(iterator: Any, *default: Any) -> Any:
    if type(item := next(sequences.elements(iterator), *default)) is Run:
        raise UnsupportedError(
            "takes the next item of a sequence whose length depends on the input"
        )
    return item


def pieces(tensor: torch.Tensor, split_size_or_sections: Any, dim: int = 0) -> Any:
    size, total = split_size_or_sections, tensor.shape[dim]
    if has_run(size):
        sizes = numbers.tensor_of(size)
        ends = sizes.cumsum(0)
        return (
            Run(
                sizes.shape[0],
                lambda k: piece(tensor, dim, (ends - sizes)[k].item(), ends[k].item()),
            ),
        )
    if isinstance(size, (list, tuple)) or not (is_dynamic(total) or is_dynamic(size)):
        return NotImplemented
    count = torch.sym_max((total + size - 1) // size, 1)
    return tuple(sequences.ranged(count, at=lambda k: piece(tensor, dim, k * size, (k + 1) * size)))


def piece(tensor: torch.Tensor, dim: int, start: Any, stop: Any) -> Any:
    return torch.ops.aten.slice(tensor, dim, start, stop)


def chunks(tensor: torch.Tensor, chunks: int, dim: int = 0) -> Any:
    """A short tensor has fewer chunks than were asked for."""
    total = tensor.shape[dim]
    most = None if is_dynamic(chunks) else known(chunks)
    if most and not is_dynamic(total):
        return NotImplemented
    if most and truth(total % most == 0) is True:
        return tuple(tensor.narrow(dim, k * (total // most), total // most) for k in range(most))
    size = torch.sym_max((total + chunks - 1) // chunks, 1)
    return (
        Run(
            (total + size - 1) // size,
            lambda k: piece(tensor, dim, k * size, (k + 1) * size),
            most,
        ),
    )


def sections(tensor: torch.Tensor, count: Any = None, dim: int = 0, **options: Any) -> Any:
    """`tensor_split` into a number of parts, of which the first may be one longer."""
    if not is_dynamic(count) or options:
        return NotImplemented
    size, spare = tensor.shape[dim] // count, tensor.shape[dim] % count

    def start(k: Any) -> Any:
        return k * size + torch.sym_min(k, spare)

    return (Run(count, lambda k: piece(tensor, dim, start(k), start(k + 1))),)


def squeezed(tensor: torch.Tensor, dim: Any = None) -> Any:
    """The rank of the result may depend on the input."""
    axes = range(tensor.dim()) if dim is None else dim if isinstance(dim, (tuple, list)) else [dim]
    if not tensor.dim() or not any(isinstance(tensor.shape[axis], torch.SymInt) for axis in axes):
        return NotImplemented

    def without(x: torch.Tensor, axis: int) -> Any:
        return choose(x.shape[axis] == 1, lambda: x.select(axis, 0), lambda: x)

    for axis in sorted((axis % tensor.dim() for axis in axes), reverse=True):
        tensor = for_each(without, tensor, axis)
    return tensor


def viewed(tensor: torch.Tensor, *shape: Any) -> Any:
    """PyTorch cannot always prove that a view exists. A copy is as good until a write."""
    if not any(isinstance(n, torch.SymInt) for n in tensor.shape) or isinstance(
        shape[0], torch.dtype
    ):
        return NotImplemented
    result = tensor.reshape(*shape)
    if private.storage_id(result) != private.storage_id(tensor):
        current().aliases.link(result, [tensor])
    return result


def repeated(test: Any, body: Any, carried: Any) -> Any:
    """`while_loop`."""
    has_ended, state = negated(truth(invoke(test, carried, {}))), tuple(carried)
    for turn in loops.turns(loops.forever(), lambda: [state, test, body], lambda: [has_ended]):  # noqa: B023
        with turn:
            state = tuple(invoke(body, state, {}))
            has_ended = negated(truth(invoke(test, state, {})))
    return state


def unless_run(function: Any) -> Any:
    return lambda items, *args: function(items, *args) if has_run(items) else NotImplemented


def of_symbols(search: Any) -> Any:
    def method(items: Any, value: Any, *bounds: Any) -> Any:
        is_symbolic = has_run(items) or any(map(is_dynamic, (value, *items)))
        return search(items, value) if is_symbolic and not bounds else NotImplemented

    return method


def reverse_in_place(items: list[Any]) -> None:
    items[:] = sequences.reverse(items)


def stand_ins() -> dict[Any, Callable[..., Any]]:
    """Each may return NotImplemented, and the function itself is then called."""
    elements = sequences.elements
    on_tensors = {
        "unbind": sequences.unbound,
        "split": pieces,
        "chunk": chunks,
        "tensor_split": sections,
        "squeeze": squeezed,
    }
    return {
        **numbers.stand_ins(),
        **iterators.stand_ins(),
        **{getattr(o, name): f for name, f in on_tensors.items() for o in (torch, torch.Tensor)},
        **dict.fromkeys(
            (torch.cat, torch.concat, torch.concatenate), functools.partial(sequences.joined, "Cat")
        ),
        torch.stack: functools.partial(sequences.joined, "Stack"),
        torch.Tensor.view: viewed,
        torch.Tensor.numpy: lambda x, **options: private.Array(x),
        torch.equal: lambda a, b: choose(
            subscripts.equal(a.shape, b.shape), lambda: truth((a == b).all()), bool
        ),
        torch.allclose: lambda *args, **options: truth(torch.isclose(*args, **options).all()),
        torch.cond: lambda test, a, b, args=(): choose(
            test, lambda: invoke(a, args, {}), lambda: invoke(b, args, {})
        ),
        private.while_loop: repeated,
        private.assertion: lambda condition, message: check(truth(condition)),
        private.Array.item: lambda x: x.tensor.item(),
        private.Array.tolist: lambda x: numbers.listed(x.tensor),
        registry.turns: lambda count: (Run(count, lambda k: k),),
        contextlib.suppress: handlers.suppressing,
        len: sequences.length_of,
        range: sequences.ranged,
        enumerate: sequences.enumerated,
        zip: sequences.zipped,
        map: lambda f, *lists: loops.flat_map(
            sequences.zipped(*lists), lambda x: (invoke(f, x, {}),)
        ),
        reversed: lambda x: (
            iter(sequences.reverse(elements(x))) if arrays.is_symbolic(x) else NotImplemented
        ),
        list: lambda x=(): list(elements(x)),
        tuple: lambda x=(): tuple(elements(x)),
        next: advanced,
        str: lambda x="", *rest: (
            NotImplemented if rest or torch.is_tensor(x) else str(texts.spelled(x))
        ),
        str.format: texts.filled,
        isinstance: is_instance,
        getattr: attribute,
        hasattr: has_attribute,
        dict.get: subscripts.looked_up,
        list.pop: unless_run(sequences.popped),
        **{kind.index: of_symbols(subscripts.place_of) for kind in (list, tuple)},
        **{kind.count: of_symbols(subscripts.count_of) for kind in (list, tuple)},
        list.insert: unless_run(sequences.inserted),
        list.reverse: unless_run(reverse_in_place),
        list.extend: lambda items, more: items.extend(elements(more)),
        **SUBSTITUTES,
    }
