"""The arguments of one call of the module."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch

from onnx_fix._torch.private import pytree

Call = tuple[tuple[Any, ...], dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Inputs:
    """`(args, kwargs)` as a flat tuple of leaves. A leaf's place is its index in that tuple."""

    leaves: tuple[Any, ...]
    structure: Any
    # The exporter's name for each leaf and the leaf's place, in the order of the signature.
    places: Mapping[str, int]
    label: str
    is_derived: bool = False
    # The user may never feed such an input, so a difference on it is only a warning.
    is_unlikely: bool = False
    # The same, if the file throws on it. A wrong result is still an error.
    may_fail: bool = False
    # If the arguments had objects, what puts them together again. See containers/arguments.py.
    objects: Any = None

    @staticmethod
    def of(module: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any], label: str) -> Inputs:
        leaves, structure = pytree.tree_flatten((args, dict(kwargs)))
        places: dict[str, int] = {}
        for name, parts in parameters_of(module, args, kwargs).items():
            for key, value, first in parts:
                for k, (path, _) in enumerate(pytree.tree_flatten_with_path(value)[0]):
                    words = (
                        [key] if isinstance(key, str) else [name, "" if key is None else str(key)]
                    )
                    text = "_".join(re.findall(r"\w+", " ".join([*words, pytree.keystr(path)])))
                    is_taken = text.lower() in places
                    places[f"{text.lower()}_{first + k}" if is_taken else text.lower()] = first + k
        return Inputs(tuple(leaves), structure, places, label)

    def named(self, name: str) -> Any:
        return self.leaves[self.places[name]]

    def assembled(self, call: Call) -> Call:
        """The arguments as the user's code has them, with their objects."""
        return self.objects.assembled(call) if self.objects else call

    def arguments(self) -> Call:
        """Copies every tensor, so that no two inputs share one and a call changes no original."""
        return self.rebuilt(
            [
                x.detach().clone().requires_grad_(x.requires_grad) if torch.is_tensor(x) else x
                for x in self.leaves
            ]
        )

    def rebuilt(self, leaves: Any) -> Call:
        args, kwargs = pytree.tree_unflatten(list(leaves), self.structure)
        return args, kwargs

    def derive(self, label: str, change: Callable[[int, torch.Tensor], torch.Tensor]) -> Inputs:
        """`change` gets each tensor on the CPU, with its place among the leaves."""
        leaves = [
            change(k, x.detach().cpu()).to(x.device).requires_grad_(x.requires_grad)
            if is_plain_tensor(x)
            else x
            for k, x in enumerate(self.leaves)
        ]
        return replace(self, leaves=tuple(leaves), label=label, is_derived=True)

    def with_leaf(self, label: str, place: int, value: Any) -> Inputs:
        leaves = (*self.leaves[:place], value, *self.leaves[place + 1 :])
        return replace(self, leaves=leaves, label=label, is_derived=True)

    def equals(self, other: Inputs) -> bool:
        def same(a: Any, b: Any) -> bool:
            if is_plain_tensor(a) and is_plain_tensor(b):
                return bool(a.dtype == b.dtype and torch.equal(a, b))
            return a is b or (is_number(a) and is_number(b) and a == b)

        is_alike = self.places == other.places and self.objects is other.objects
        return is_alike and all(map(same, self.leaves, other.leaves))

    def shapes(self) -> list[tuple[int, ...]]:
        return [tuple(x.shape) for x in self.leaves if is_plain_tensor(x)]

    def has_empty_tensor(self) -> bool:
        return any(0 in shape for shape in self.shapes())

    def elements(self) -> int:
        return sum(x.numel() for x in self.leaves if is_plain_tensor(x))


def is_number(value: Any) -> bool:
    return isinstance(value, (int, float))


def is_plain_tensor(value: Any) -> bool:
    return (
        isinstance(value, torch.Tensor)
        and value.layout == torch.strided
        and not (value.is_quantized or value.is_nested)
    )


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    """For the arguments and results of operators, where pytree would be too slow."""
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (tuple, list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)
    elif isinstance(value, slice):
        yield from tensors_in((value.start, value.stop, value.step))


def signature_of(module: Any) -> inspect.Signature | None:
    try:
        return inspect.signature(getattr(module, "forward", module))
    except (TypeError, ValueError):  # a compiled function
        return None


def parameters_of(
    module: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> dict[str, list[tuple[int | str | None, Any, int]]]:
    """What each parameter gets: a key, a value, and the place of the value's first leaf.

    The key is an index in `*args`, a keyword in `**kwargs`, and None for any other parameter.
    """
    parts, first = [], 0
    for value in (*args, *kwargs.values()):
        parts.append((value, first))
        first += len(pytree.tree_leaves(value))
    positional, keywords = parts[: len(args)], dict(zip(kwargs, parts[len(args) :]))
    kind = inspect.Parameter
    anything = inspect.signature(lambda *args, **kwargs: None)
    signature = signature_of(module) or anything
    try:
        bound = signature.bind_partial(*positional, **keywords)
    except TypeError:  # The exporter says what is wrong with the call.
        bound = anything.bind_partial(*positional, **keywords)
    found: dict[str, list[tuple[int | str | None, Any, int]]] = {}
    for name, given in bound.arguments.items():
        takes = bound.signature.parameters[name].kind
        if takes is kind.VAR_POSITIONAL:
            found[name] = [(k, *part) for k, part in enumerate(given)]
        elif takes is kind.VAR_KEYWORD:
            found[name] = [(key, *part) for key, part in given.items()]
        else:
            found[name] = [(None, *given)]
    return found
