"""Watches a run of the module: each PyTorch call, with its submodule and its line."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from onnx_fix._report import SourceLine
from onnx_fix._torch import private
from onnx_fix._torch.inputs import tensors_in
from onnx_fix._torch.source import OWN_FOLDER, TORCH_FOLDER, Place, is_library


@dataclass(frozen=True)
class Call:
    function: str
    # The dotted name of the innermost submodule; empty for the module itself.
    module: str
    # The innermost line of the user's own code, or else of a package other than PyTorch.
    place: Place | None
    # The innermost line in a `forward` method outside PyTorch. The exporter records no other lines.
    recorded_place: Place | None

    def source(self) -> SourceLine | None:
        return self.place.source() if self.place else None


class CallWatcher(TorchFunctionMode):
    """Gives `see` each call that returns a tensor, with its arguments and its result."""

    def __init__(self, module: Any, see: Callable[[Call, Any, Any, Any], None]) -> None:
        super().__init__()
        parts = module.named_modules() if isinstance(module, torch.nn.Module) else ()
        self.names = {id(part): name for name, part in parts}
        self.see = see

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", str(func))
        made = args[0] if name == "__setitem__" else result
        if any(True for _ in tensors_in(made)):
            self.see(self.locate(name), args, kwargs or {}, made)
        return result

    def locate(self, function: str) -> Call:
        module = None
        places = []
        recorded = None
        frame = inspect.currentframe()
        frame = frame and frame.f_back and frame.f_back.f_back
        while frame is not None and not frame.f_code.co_filename.startswith(OWN_FOLDER):
            file = frame.f_code.co_filename
            if module is None:
                module = self.names.get(id(private.called_module(frame)))
            if not file.startswith(TORCH_FOLDER):
                places.append(Place(file, frame.f_lineno))
                if recorded is None and frame.f_code.co_name == "forward":
                    recorded = places[-1]
            frame = frame.f_back
        own = [place for place in places if not is_library(place.file)]
        return Call(function, module or "", next(iter(own or places), None), recorded)
