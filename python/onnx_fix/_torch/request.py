"""A call of `export` or `compare`, read as `torch.onnx.export` reads it."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from onnx_fix._api import FilePath
from onnx_fix._torch import private
from onnx_fix._torch.containers import shapes
from onnx_fix._torch.containers.boundary import Boundary, plain_calls, takes_objects
from onnx_fix._torch.containers.steps import plain_call
from onnx_fix._torch.inputs import Inputs, signature_of
from onnx_fix._torch.snapshot import Snapshot, preserved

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
    boundary: Boundary = field(default_factory=Boundary)

    @staticmethod
    def read(model: Any, args: Any, options: Mapping[str, Any], samples: Iterable[Any]) -> Request:
        options, samples = dict(options), list(samples)
        kwargs = options.pop("kwargs", None)
        # One line of ours shows the progress, in place of the exporter's many.
        options["verbose"] = options.get("verbose") or False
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

        declared = request.dynamic_shapes = options.get("dynamic_shapes")
        if isinstance(declared, torch.export.AdditionalInputs):
            given += [(a, k or {}) for a, k in private.additional_examples(declared)]
        request.samples = [request.inputs(*call, f"sample {k}") for k, call in enumerate(given)]
        if request.example.objects:
            args, kwargs = request.example.rebuilt(request.example.leaves)
            if isinstance(declared, torch.export.AdditionalInputs):
                declared = torch.export.AdditionalInputs()
                for sample in request.samples[len(samples) :]:
                    declared.add(*sample.rebuilt(sample.leaves))
        if isinstance(declared, (torch.export.ShapesCollection, torch.export.AdditionalInputs)):
            request.dynamic_shapes = declared.dynamic_shapes(request.module, args, kwargs)
            if isinstance(declared, torch.export.ShapesCollection):
                # A collection knows its tensors by identity, and the exporter is given copies.
                options["dynamic_shapes"] = request.dynamic_shapes
        if request.example.objects:
            request.declare_objects()
        return request

    def declare_objects(self) -> None:
        """Restates the names and the dynamic axes for the ports that the objects became."""
        example, options = self.example, self.options
        names = shapes.input_names(example, options.get("input_names"))
        axes = options.get("dynamic_axes")
        if not self.uses_dynamo:
            options["input_names"] = names
            options["dynamic_axes"] = shapes.with_cache_axes(example, names, axes)
            return
        if axes and self.dynamic_shapes is None:
            self.dynamic_shapes = shapes.as_dynamic_shapes(example, self.module, names, axes)
        self.dynamic_shapes = shapes.with_objects(example, self.module, self.dynamic_shapes)
        options["dynamic_shapes"] = self.dynamic_shapes

    @contextlib.contextmanager
    def prepared(self) -> Iterator[Snapshot]:
        """Meanwhile the module takes and returns no objects. Afterwards it is as it was."""
        plain = plain_calls(self.model, self.example.objects, self.boundary)
        with plain, preserved(self.module, self.example, self.samples) as snapshot:
            yield snapshot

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
        call = Inputs.of(self.module, args, {**defaults, **kwargs}, label)
        return plain_call(self.module, call) if takes_objects(self.model) else call
