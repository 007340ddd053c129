"""The program that an exporter captured, run beside the module that it was captured from."""

from __future__ import annotations

import contextlib
import io
from collections import defaultdict
from typing import Any

import torch

from onnx_fix._torch import private
from onnx_fix._torch.compare.calls import Call, CallWatcher
from onnx_fix._torch.compare.eager import Eager, detached, flat_outputs
from onnx_fix._torch.compare.sensitivity import is_near
from onnx_fix._torch.compare.sizes import DynamicSizes
from onnx_fix._torch.inputs import Inputs, is_plain_tensor, tensors_in
from onnx_fix._torch.private import pytree


def digest(x: torch.Tensor) -> torch.Tensor:
    """Some of the elements, which is enough to recognise a value and keeps memory small."""
    flat = x.detach().reshape(-1)
    return flat[:: len(flat) // 1021 + 1].to("cpu", copy=True)


class ValueRecorder(private.OperatorMode):
    """Remembers every value that a run reads or computes."""

    def __init__(self) -> None:
        super().__init__()
        self.digests: dict[tuple[int, ...], list[torch.Tensor]] = defaultdict(list)

    def call(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        self.remember((args, kwargs))
        result = operator(*args, **kwargs)
        self.remember(result)
        return result

    def remember(self, values: Any) -> None:
        for x in filter(is_plain_tensor, tensors_in(values)):
            self.digests[tuple(x.shape)].append(digest(x))

    def has(self, shape: tuple[int, ...], value: torch.Tensor) -> bool:
        return any(x.dtype == value.dtype and is_near(x, value) for x in self.digests[shape])


class Capture:
    """An ExportedProgram, or else a trace on the example."""

    def __init__(self, eager: Eager, example: Inputs, program: Any) -> None:
        self.eager, self.example, self.program = eager, example, program
        if program is not None:
            return
        with eager.calling():
            self.trace = torch.jit.trace(
                FlatModule(eager.module, example), self.tensors(example), check_trace=False
            )

    @staticmethod
    def exported_again(eager: Eager, example: Inputs, sizes: DynamicSizes) -> Any:
        args, kwargs = example.arguments()
        leaves = pytree.tree_leaves((args, kwargs))
        shapes = torch.export.ShapesCollection()
        for leaf in {axis.leaf for axis in sizes.axes}:
            shapes[leaves[leaf]] = {
                a.axis: torch.export.Dim.AUTO for a in sizes.axes if a.leaf == leaf
            }
        dynamic = shapes.dynamic_shapes(eager.module, args, kwargs) if sizes.axes else None
        with eager.calling(), contextlib.redirect_stderr(io.StringIO()):
            return torch.onnx.export(
                eager.module,
                args,
                kwargs=kwargs,
                dynamic_shapes=dynamic,
                dynamo=True,
                optimize=False,
                verbose=False,
            ).exported_program

    @staticmethod
    def tensors(inputs: Inputs) -> tuple[torch.Tensor, ...]:
        return tuple(filter(torch.is_tensor, pytree.tree_leaves(inputs.arguments())))

    def run(self, inputs: Inputs, values: dict[Any, Any] | None = None) -> list[torch.Tensor]:
        """Skips the program's checks on its inputs, since the file has none.

        `values` is filled with the value of each node of an ExportedProgram.
        """
        if self.program is None:
            with torch.jit.optimized_execution(False):
                return flat_outputs(self.trace(*self.tensors(inputs)))
        interpreter = torch.fx.Interpreter(self.program.graph_module, garbage_collect_values=False)
        results = interpreter.run(*private.graph_inputs(self.program, *inputs.arguments()))
        if values is not None:
            values.update(interpreter.env)
        kinds = [spec.kind.name for spec in self.program.graph_signature.output_specs]
        return flat_outputs([x for x, kind in zip(results, kinds) if kind == "USER_OUTPUT"])

    def outputs(
        self, inputs: Inputs, values: dict[Any, Any] | None = None
    ) -> list[torch.Tensor] | None:
        """None if the captured program fails."""
        with self.eager.calling(), contextlib.suppress(Exception):
            return [detached(x) for x in self.run(inputs, values)]
        return None

    def lost_calls(self, inputs: Inputs) -> list[Call]:
        """The module's calls, in order, whose results the captured program does not compute."""
        recorder = ValueRecorder()
        with self.eager.calling(), contextlib.suppress(Exception), recorder:
            self.run(inputs)
        recorder.remember(inputs.leaves)
        lost = []

        def see(call: Call, args: Any, kwargs: Any, result: Any) -> None:
            made = list(filter(is_plain_tensor, tensors_in(result)))
            if "empty" not in call.function and not all(
                recorder.has(tuple(x.shape), digest(x)) for x in made if x.dim() > 0
            ):
                lost.append(call)

        self.eager.run(inputs, watcher=CallWatcher(self.eager.module, see))
        return lost

    def first_lost_call(self, inputs: Inputs) -> Call | None:
        """Prefers a call that is not lost on the example too, since that one may be dead code."""
        lost = self.lost_calls(inputs)
        dead = set() if inputs is self.example else set(self.lost_calls(self.example))
        return next(iter([call for call in lost if call not in dead] or lost), None)


class FlatModule(torch.nn.Module):
    """Wraps a module so that it takes and returns flat tuples of tensors, as a trace needs."""

    def __init__(self, module: Any, example: Inputs) -> None:
        super().__init__()
        self.module, self.example = module, example

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        given = iter(tensors)
        leaves = [next(given) if torch.is_tensor(x) else x for x in self.example.leaves]
        args, kwargs = self.example.rebuilt(leaves)
        return tuple(filter(torch.is_tensor, pytree.tree_leaves(self.module(*args, **kwargs))))
