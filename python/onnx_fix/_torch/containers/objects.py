"""Takes any object apart, and puts a copy together again around other tensors."""

from __future__ import annotations

import contextlib
import copy
import enum
import types
from collections import UserDict, UserList
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Union

import torch

from onnx_fix._torch.private import pytree
from onnx_fix._torch.snapshot import is_process_wide

# The fields, keys and indices that lead to a value.
Route = tuple[Union[str, int], ...]
# A submodule's weights are no inputs, and the attributes of the others are no data.
CLOSED = (torch.Tensor, torch.nn.Module, enum.Enum, type, types.ModuleType, types.FunctionType)


def is_cache(value: Any) -> bool:
    return "Cache" in "".join(kind.__name__ for kind in type(value).__mro__) and has_fields(value)


def is_container(value: Any) -> bool:
    """Whether the exporters open it themselves."""
    return not pytree.tree_is_leaf(value)


def has_fields(value: Any) -> bool:
    kind = type(value)
    if issubclass(kind, CLOSED) or is_process_wide(kind) or kind.__module__ == "torch":
        return False
    return hasattr(value, "__dict__") or hasattr(kind, "__slots__")


def is_object(value: Any) -> bool:
    """Whether it is ours to open. A cache is, even if its library has registered it."""
    return has_fields(value) and (not is_container(value) or is_cache(value))


def items_of(value: Any) -> dict[Any, Any]:
    if isinstance(value, (dict, UserDict)):
        return dict(value.items())
    return dict(enumerate(value)) if isinstance(value, (list, tuple, UserList)) else {}


def attributes_of(value: Any) -> dict[str, Any]:
    found = dict(getattr(value, "__dict__", {}))
    for base in reversed(type(value).__mro__):
        for name, member in vars(base).items() if "__slots__" in vars(base) else ():
            if isinstance(member, types.MemberDescriptorType):
                with contextlib.suppress(AttributeError):  # It is unset.
                    found[name] = member.__get__(value)
    return found


def fields_of(value: Any) -> dict[str, Any]:
    """The attributes that are not its items over again."""
    found = attributes_of(value)
    if isinstance(value, (UserDict, UserList)):
        del found["data"]
    # Some dicts show their items as attributes too.
    items = items_of(value)
    return {name: x for name, x in found.items() if name not in items}


def children_of(value: Any) -> dict[Any, Any]:
    if is_object(value):
        return {**items_of(value), **fields_of(value)}
    if not is_container(value):
        return {}
    try:
        children = pytree.tree_flatten_with_path(value, is_leaf=lambda x: x is not value)[0]
    except ValueError:  # It was registered without keys.
        return dict(enumerate(pytree.tree_leaves(value, is_leaf=lambda x: x is not value)))
    return {key_of(path[0]): x for path, x in children}


def key_of(entry: Any) -> Any:
    return next((getattr(entry, n) for n in ("key", "idx", "name") if hasattr(entry, n)), entry)


def leaves_of(
    value: Any, stops_at: Callable[[Any], bool] = lambda _: False
) -> Iterator[tuple[Route, Any]]:
    """A reference back to an enclosing object is not followed."""

    def walk(value: Any, route: Route, enclosing: set[int]) -> Iterator[tuple[Route, Any]]:
        if stops_at(value) or not (is_container(value) or is_object(value)):
            yield route, value
        elif id(value) not in enclosing:
            for key, child in children_of(value).items():
                yield from walk(child, (*route, key), enclosing | {id(value)})

    return walk(value, (), set())


def tensors_of(value: Any) -> dict[Route, torch.Tensor]:
    return {route: x for route, x in leaves_of(value) if torch.is_tensor(x)}


def numbers_of(value: Any) -> dict[Route, float]:
    return {route: x for route, x in leaves_of(value) if isinstance(x, (int, float))}


def rebuilt(original: Any, replacements: Mapping[Route, Any]) -> Any:
    """A copy of every object and container, made without calling a constructor."""

    def build(value: Any, route: Route, enclosing: dict[int, Any]) -> Any:
        if route in replacements:
            return replacements[route]
        if id(value) in enclosing:
            return enclosing[id(value)]

        def built(children: dict[Any, Any], new: Any) -> dict[Any, Any]:
            within = {**enclosing, id(value): new}
            return {key: build(x, (*route, key), within) for key, x in children.items()}

        if not is_object(value):
            if not is_container(value):
                return value
            structure = pytree.tree_structure(value, is_leaf=lambda x: x is not value)
            return pytree.tree_unflatten(built(children_of(value), value).values(), structure)
        new: Any
        if isinstance(value, tuple):
            new = tuple.__new__(type(value), built(items_of(value), value).values())
        else:
            new = copy.copy(value)
            for key, item in built(items_of(value), new).items():
                new[key] = item
                if getattr(new, "__dict__", new) is not new and key in vars(new):
                    vars(new)[key] = item
        for name, attribute in built(fields_of(value), new).items():
            object.__setattr__(new, name, attribute)
        return new

    return build(original, (), {})


def copied(value: Any) -> Any:
    return rebuilt(value, {route: x.detach().clone() for route, x in tensors_of(value).items()})


def dotted(route: Route) -> str:
    return ".".join(map(str, route))
