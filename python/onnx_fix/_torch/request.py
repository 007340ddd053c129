"""A call of `export` or `compare`, read as `torch.onnx.export` reads it."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from onnx_fix._api import FilePath
from onnx_fix._torch import private
from onnx_fix._torch.inputs import Inputs, signature_of

EXPORT_PARAMETERS = inspect.signature(torch.onnx.export).parameters


@dataclass(frozen=True)
class Settings:
    """How to compare."""

    samples: Iterable[Any] = ()
    max_inputs: int | None = None
    save_failure: FilePath | None = None
    # The binary's flags for the tolerance, and for the runtimes to run the file in.
    flags: Sequence[str] = ()
    target: FilePath | None = None

    def __post_init__(self) -> None:
        if self.max_inputs is not None and self.max_inputs < 0:
            raise ValueError(f"max_inputs is {self.max_inputs}; it must be 0 or more")


@dataclass
class Request:
    # What the exporter is given, and what is run for the expected results.
    model: Any
    module: Any
    uses_dynamo: bool
    # The options of `torch.onnx.export`.
    options: dict[str, Any]
    example: Inputs = field(init=False)
    samples: list[Inputs] = field(init=False)
    # `dynamic_shapes` in its plain form, of containers like the arguments.
    dynamic_shapes: Any = None

    @staticmethod
    def read(model: Any, args: Any, options: Mapping[str, Any], samples: Iterable[Any]) -> Request:
        options = dict(options)
        kwargs = options.pop("kwargs", None)
        is_program = isinstance(model, torch.export.ExportedProgram)
        is_exportable = isinstance(model, getattr(torch.onnx, "ExportableModule", ()))
        asks_for_dynamo = options.get("dynamo", EXPORT_PARAMETERS["dynamo"].default) is True
        uses_dynamo = is_program or is_exportable or asks_for_dynamo
        request = Request(model, model.module() if is_program else model, uses_dynamo, options)

        has_arguments = torch.is_tensor(args) or bool(args or kwargs)
        if is_program and model.example_inputs is not None:
            # The exporter ignores the arguments, so they need not fit.
            args, kwargs = model.example_inputs
        else:
            if is_exportable and not has_arguments:
                args, kwargs = model.example_arguments()
                for name in ("input_names", "output_names", "dynamic_shapes"):
                    if options.get(name) is None:
                        options[name] = getattr(model, name)()
            args, kwargs = request.split(args, kwargs)
        request.example = request.inputs(args, kwargs, "the example")
        given = [request.split(sample, None) for sample in samples]

        shapes = request.dynamic_shapes = options.get("dynamic_shapes")
        if isinstance(shapes, (torch.export.ShapesCollection, torch.export.AdditionalInputs)):
            request.dynamic_shapes = shapes.dynamic_shapes(request.module, args, kwargs)
            if isinstance(shapes, torch.export.AdditionalInputs):
                given += [(a, k or {}) for a, k in private.additional_examples(shapes)]
            else:
                # A collection knows its tensors by identity, and the exporter is given copies.
                options["dynamic_shapes"] = request.dynamic_shapes
        request.samples = [request.inputs(*call, f"sample {k}") for k, call in enumerate(given)]
        return request

    def option(self, name: str) -> Any:
        return self.options.get(name, EXPORT_PARAMETERS[name].default)

    @property
    def training(self) -> bool | None:
        """The mode that the exporter puts the module in. Only the TorchScript exporter sets one."""
        modes = {torch.onnx.TrainingMode.EVAL: False, torch.onnx.TrainingMode.TRAINING: True}
        return None if self.uses_dynamo else modes.get(self.option("training"))

    def split(
        self, args: Any, kwargs: Mapping[str, Any] | None
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """A dict at the end holds keywords. To the TorchScript exporter a list is one argument."""
        is_many = isinstance(args, (tuple, list) if self.uses_dynamo else tuple)
        positional = tuple(args) if is_many else (args,)
        lacks_keywords = not kwargs if self.uses_dynamo else kwargs is None
        if lacks_keywords and positional and isinstance(positional[-1], dict):
            return positional[:-1], dict(positional[-1])
        return positional, dict(kwargs or {})

    def inputs(self, args: tuple[Any, ...], kwargs: dict[str, Any], label: str) -> Inputs:
        """Adds the numeric defaults of `forward`, which the TorchScript exporter makes inputs."""
        signature = None if self.uses_dynamo else signature_of(self.module)
        defaults = {
            name: parameter.default
            for name, parameter in list(signature.parameters.items() if signature else ())[
                len(args) :
            ]
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD
            and isinstance(parameter.default, (int, float, torch.Tensor))
        }
        return Inputs.of(self.module, args, {**defaults, **kwargs}, label)
