"""The tables that the second step of export reads, and the decorators that fill them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import torch

from onnx_fix._torch.private import functional_overloads

Entry = TypeVar("Entry", bound=Callable[..., Any])
Table = dict[Any, Callable[..., Any]]

aten = torch.ops.aten

# From an operator to a function in PyTorch, which returns NotImplemented to leave a call alone.
DECOMPOSITIONS: Table = {}
# The same for a Python function that freezes a size before any operator sees it.
SUBSTITUTES: Table = {}
# From an operator to a function in onnxscript.
TRANSLATIONS: Table = {}

# An operator may have one decomposition for real arguments, and another for complex ones.
FOR_REAL: Table = {}
FOR_COMPLEX: Table = {}

# Entries for operators that exist only once their library is imported.
_waiting: list[tuple[Table, str, Callable[..., Any]]] = []


def is_complex(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(is_complex, value))
    dtype = value.dtype if isinstance(value, torch.Tensor) else value
    return isinstance(value, complex) or (isinstance(dtype, torch.dtype) and dtype.is_complex)


def _by_kind(operator: Any) -> Callable[..., Any]:
    def decompose(*args: Any, **kwargs: Any) -> Any:
        table = FOR_COMPLEX if is_complex([*args, *kwargs.values()]) else FOR_REAL
        return table[operator](*args, **kwargs) if operator in table else NotImplemented

    return decompose


def _enter(table: Table, operator: Any, entry: Callable[..., Any]) -> None:
    if table is SUBSTITUTES:
        table[operator] = entry
        return
    for overload in functional_overloads(operator):
        table[overload] = entry
        if table is not TRANSLATIONS:
            DECOMPOSITIONS[overload] = _by_kind(overload)


def _register(table: Table, operators: tuple[Any, ...]) -> Callable[[Entry], Entry]:
    def add(entry: Entry) -> Entry:
        for operator in operators:
            if isinstance(operator, str):
                _waiting.append((table, operator, entry))
            else:
                _enter(table, operator, entry)
        return entry

    return add


def decomposition(*operators: Any) -> Callable[[Entry], Entry]:
    """Each operator is an overload, a packet of them, or a name such as `torchvision::nms`.

    A name serves for an operator that a release of PyTorch or a process may lack.
    """
    return _register(FOR_REAL, operators)


def complex_decomposition(*operators: Any) -> Callable[[Entry], Entry]:
    """For the calls that have a complex tensor, number or type among their arguments."""
    return _register(FOR_COMPLEX, operators)


def translation(*operators: Any) -> Callable[[Entry], Entry]:
    return _register(TRANSLATIONS, operators)


def substitute(*functions: Any) -> Callable[[Entry], Entry]:
    return _register(SUBSTITUTES, functions)


def add_library_operators() -> None:
    """Enters the operators of the libraries that are imported by now. Call it before a trace."""
    for table, name, entry in _waiting:
        library, operator = name.split("::")
        packet = getattr(getattr(torch.ops, library), operator, None)
        if packet is not None:
            _enter(table, packet, entry)


def turns(count: int) -> range:
    """A range that a trace keeps as a Loop when it is long, even if its length is fixed."""
    return range(count)
