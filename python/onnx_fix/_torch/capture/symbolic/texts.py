"""Symbolic numbers inside texts."""

from __future__ import annotations

import re
from typing import Any

import torch

from onnx_fix._torch.capture.symbolic.trace import TRACE, current
from onnx_fix._torch.capture.symbolic.values import is_dynamic, known

# Stands for a symbolic integer in a text.
SPELLED = re.compile("\ue000(\\d+)\ue001")


def spelled(value: Any) -> Any:
    """So that `experts[f"expert_{k}"]` can tell which expert is meant."""
    if (trace := TRACE.get()) is None:
        return value
    if torch.is_tensor(value) and value.dim() == 0 and value.dtype == torch.int64:
        value = value.item()
    if not isinstance(value := known(value), torch.SymInt):
        return value
    trace.spelled.append(value)
    return f"\ue000{len(trace.spelled) - 1}\ue001"


class Unknown:
    """A symbolic number in a text of some format, such as a line for a log."""

    def __format__(self, spec: str) -> str:
        current().spelled.append(None)
        return f"\ue000{len(current().spelled) - 1}\ue001"


def formatted(value: Any) -> Any:
    if TRACE.get() is None:
        return value
    is_scalar = torch.is_tensor(value) and value.dim() == 0
    return Unknown() if is_scalar or is_dynamic(value) else known(value)


def filled(text: str, *args: Any, **kwargs: Any) -> str:
    shown = formatted if re.search(r"{[^{}]*:", text) else spelled
    return text.format(*map(shown, args), **{name: shown(x) for name, x in kwargs.items()})
