"""The arguments of one call of the module."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.utils import _pytree as pytree


@dataclass(frozen=True, eq=False)
class Inputs:
    """`(args, kwargs)` as a flat tuple of leaves. A leaf's place is its index in that tuple."""

    leaves: tuple[Any, ...]
    structure: Any
    label: str
    is_derived: bool = False
    # Its integers are outside the example's range, so the user may never feed such an input.
    is_speculative: bool = False

    @staticmethod
    def of(args: Any, kwargs: Mapping[str, Any] | None, label: str) -> Inputs:
        """Reads the arguments as `torch.onnx.export` does: a dict at the end holds keywords."""
        positional = tuple(args) if isinstance(args, (tuple, list)) else (args,)
        if not kwargs and positional and isinstance(positional[-1], dict):
            positional, kwargs = positional[:-1], positional[-1]
        leaves, structure = pytree.tree_flatten((positional, dict(kwargs or {})))
        return Inputs(tuple(leaves), structure, label)

    def arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Copies every tensor, so that no two inputs share one and a call changes no original."""
        copies = [x.detach().clone() if torch.is_tensor(x) else x for x in self.leaves]
        args, kwargs = pytree.tree_unflatten(copies, self.structure)
        return args, kwargs

    def derive(self, label: str, change: Callable[[int, torch.Tensor], torch.Tensor]) -> Inputs:
        """`change` gets each tensor on the CPU, with its place among the leaves."""
        leaves = [
            change(k, x.detach().cpu()).to(x.device) if is_plain_tensor(x) else x
            for k, x in enumerate(self.leaves)
        ]
        return replace(self, leaves=tuple(leaves), label=label, is_derived=True)

    def equals(self, other: Inputs) -> bool:
        return len(self.leaves) == len(other.leaves) and all(
            torch.equal(a, b) if is_plain_tensor(a) and is_plain_tensor(b) else a is b
            for a, b in zip(self.leaves, other.leaves)
        )

    def shapes(self) -> list[tuple[int, ...]]:
        return [tuple(x.shape) for x in self.leaves if torch.is_tensor(x)]

    def named_leaves(self, module: Any) -> dict[str, int]:
        """Maps the exporter's name for each leaf to its place, in the order of the signature."""
        args, kwargs = pytree.tree_unflatten(list(range(len(self.leaves))), self.structure)
        named = {}
        for name, value in bound_arguments(module, args, kwargs).items():
            for path, place in pytree.tree_flatten_with_path(value)[0]:
                words = re.findall(r"\w+", name + pytree.keystr(path))
                named["_".join(words).lower()] = place
        return named


def is_plain_tensor(value: Any) -> bool:
    return torch.is_tensor(value) and value.layout == torch.strided and not value.is_quantized


def signature_of(module: Any) -> inspect.Signature | None:
    try:
        return inspect.signature(getattr(module, "forward", module))
    except (TypeError, ValueError):  # a compiled function
        return None


def bound_arguments(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    signature = signature_of(module)
    if signature is None:
        return {"args": args, **kwargs}
    bound: dict[str, Any] = {}
    for name, value in signature.bind_partial(*args, **kwargs).arguments.items():
        takes_keywords = signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
        bound.update(value if takes_keywords else {name: value})
    return bound


def with_traced_defaults(example: Inputs, module: Any) -> Inputs:
    """Adds the numeric defaults of `forward`, which the TorchScript exporter makes inputs."""
    args, kwargs = pytree.tree_unflatten(list(example.leaves), example.structure)
    signature = signature_of(module)
    for name, parameter in list(signature.parameters.items() if signature else ())[len(args) :]:
        if isinstance(parameter.default, (int, float, torch.Tensor)):
            kwargs.setdefault(name, parameter.default)
    leaves, structure = pytree.tree_flatten((args, kwargs))
    return replace(example, leaves=tuple(leaves), structure=structure)
