"""The options of `fix`, `check` and `export`, as the command's flags."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

# An option that may be a mapping, with the text between a key and its value, and between sizes.
MAPPINGS = {"input_shape": (":", "x"), "shape": (":", ","), "dim": ("=", "")}


def as_flags(**options: object) -> list[str]:
    flags = []
    for name, value in options.items():
        if value is None:
            continue
        if isinstance(value, Mapping):
            value = assumptions(value) if name == "assume" else entries(value, *MAPPINGS[name])
        for item in as_list(value):
            text = os.fspath(item) if isinstance(item, os.PathLike) else item
            flags.append(f"--{name.replace('_', '-')}={text}")
    return flags


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def entries(mapping: Mapping[str, object], assignment: str, separator: str) -> list[str]:
    return [
        f"{name}{assignment}{separator.join(map(str, as_list(value)))}"
        for name, value in mapping.items()
    ]


def assumptions(by_node: Mapping[str, Mapping[str, object]]) -> list[str]:
    """From {"pool": {"output_size": (3, 3)}} to "pool:output_size=3x3"."""
    return [f"{node}:{','.join(entries(keys, '=', 'x'))}" for node, keys in by_node.items()]
