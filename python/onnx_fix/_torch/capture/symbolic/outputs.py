"""Turns what the traced module returns into tensors."""

from __future__ import annotations

from typing import Any

import torch

from onnx_fix._torch import private
from onnx_fix._torch.capture.symbolic import sequences
from onnx_fix._torch.capture.symbolic.marks import FREE, Spec, mark
from onnx_fix._torch.capture.symbolic.objects import form_of, put_together, take_apart
from onnx_fix._torch.capture.symbolic.regions import switch
from onnx_fix._torch.capture.symbolic.trace import UnsupportedError, current
from onnx_fix._torch.capture.symbolic.values import (
    NUMBERS,
    SYMBOLS,
    Choice,
    as_tensor,
    for_each,
    has_run,
    options_of,
)
from onnx_fix._torch.containers.objects import is_object


def plain(value: Any, depth: int = 0, *, is_in_object: bool = False) -> Any:
    """An object's numbers stay numbers, since not all of them are outputs."""
    if type(value) is Choice:
        return unified(value)
    if isinstance(value, private.Array):
        return value.tensor
    if isinstance(value, SYMBOLS) and not is_in_object:
        return as_tensor(value).float() if isinstance(value, torch.SymFloat) else as_tensor(value)
    if has_run(value):
        return sequences.stored(value).sequences[0]
    current().refuse_stale([value] if torch.is_tensor(value) else [])
    if isinstance(value, (torch.Tensor, type, *SYMBOLS)) or depth > 6 or form_of(value) is None:
        return value
    parts, is_in_object = take_apart(value), is_in_object or is_object(value)
    new = [plain(part, depth + 1, is_in_object=is_in_object) for part in parts]
    return value if all(a is b for a, b in zip(parts, new)) else put_together(value, new)


def unified(choice: Choice) -> Any:
    """An output has one type, but its rank may vary."""
    options = options_of(choice)
    if len(options) < 2:
        return plain(for_each(lambda value: value, choice))
    if choice.rt_is_from_loop:
        # None is what the module returns for an input that is empty.
        options = [option for option in options if option[1] is not None]
    tensors = [value for _, value in options if torch.is_tensor(value)]
    are_numbers = all(isinstance(value, (torch.Tensor, *NUMBERS)) for _, value in options)
    if len(options) > 1 and (not are_numbers or len({x.dtype for x in tensors}) > 1):
        raise UnsupportedError(
            "returns different kinds of value for different inputs",
            "return tensors of the same types on every path",
        )
    if len(options) == 1:
        return plain(options[0][1])
    like = max(tensors, key=torch.Tensor.dim) if tensors else torch.empty(())
    spec = Spec(like.dtype, [FREE] * like.dim(), like.device)
    return switch(options, lambda value: mark("Copy", [as_tensor(value).to(like.dtype)], spec))
