"""Takes apart the objects that a branch or a loop makes, and builds others like them."""

from __future__ import annotations

import collections
import functools
import types
from typing import Any

import torch

from onnx_fix._torch import private
from onnx_fix._torch.containers.objects import attributes_of
from onnx_fix._torch.snapshot import is_process_wide

BASES = (collections.OrderedDict, dict, list)


def form_of(value: Any) -> Any:
    """Equal for objects whose parts correspond. None for one that cannot be taken apart."""
    kind: Any = type(value)
    if isinstance(value, tuple):
        return kind, len(value)
    if kind in (slice, private.Array):
        return kind
    if isinstance(value, BASES):
        keys = tuple(value) if isinstance(value, dict) else len(value)
        return kind, keys, tuple(attributes_of(value))
    if is_process_wide(kind) or isinstance(value, (torch.nn.Module, functools.partial)):
        return None
    # An object of an extension holds more than its attributes.
    is_plain = kind.__new__ is object.__new__ or kind is types.SimpleNamespace
    return (kind, tuple(attributes_of(value))) if is_plain else None


def take_apart(value: Any) -> list[Any]:
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, slice):
        return [value.start, value.stop, value.step]
    if isinstance(value, private.Array):
        return [value.tensor]
    items = dict.values(value) if isinstance(value, dict) else value
    if isinstance(value, collections.OrderedDict):
        items = collections.OrderedDict.values(value)
    return [*(items if isinstance(value, BASES) else ()), *attributes_of(value).values()]


def put_together(like: Any, parts: list[Any]) -> Any:
    """Runs no constructor, since that may check or convert what it is given."""
    kind: Any = type(like)
    if kind is torch.Size and not all(isinstance(x, (int, torch.SymInt)) for x in parts):
        return tuple(parts)
    if isinstance(like, tuple):
        return kind(*parts) if hasattr(kind, "_fields") else kind(parts)
    if kind in (slice, private.Array):
        return kind(*parts)
    base: Any = next((base for base in BASES if isinstance(like, base)), None)
    new, given = (base or kind).__new__(kind), iter(parts)
    if base is list:
        list.extend(new, [next(given) for _ in like])
    for key in like if isinstance(like, dict) else ():
        base.__setitem__(new, key, next(given))
    if isinstance(like, collections.defaultdict):
        new.default_factory = like.default_factory
    for name in attributes_of(like):
        object.__setattr__(new, name, next(given))
    return new
