"""Runs PyTorch's exporter on the rewritten module."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn
from unittest import mock

import torch

from onnx_fix._torch import operators, private
from onnx_fix._torch.capture.plain import Captured, export_with_dynamo
from onnx_fix._torch.capture.symbolic import oracle, outputs, runtime, translation
from onnx_fix._torch.capture.symbolic.account import Account
from onnx_fix._torch.capture.symbolic.dispatch import Dispatcher
from onnx_fix._torch.capture.symbolic.fold import fold
from onnx_fix._torch.capture.symbolic.functions import Functions
from onnx_fix._torch.capture.symbolic.regions import explained
from onnx_fix._torch.capture.symbolic.stand_ins import stand_ins
from onnx_fix._torch.capture.symbolic.trace import TRACE, RestartError, Trace, UnsupportedError
from onnx_fix._torch.capture.torchscript import as_dynamo_request
from onnx_fix._torch.compare.declared import read_dim
from onnx_fix._torch.findings import brief
from onnx_fix._torch.private import pytree
from onnx_fix._torch.request import Request
from onnx_fix._torch.scripted import interpreted_parts
from onnx_fix._torch.snapshot import Snapshot

# These appear only when the exporter traces the graph again, without its writes.
WRITES_THROUGH_VIEWS = (
    torch.ops.aten.diagonal_scatter.default,
    torch.ops.aten.as_strided_scatter.default,
)


def relaxed(dim: Any) -> Any:
    """A check in the module may narrow a size, which is no reason to give up."""
    declared = (
        read_dim(dim) if isinstance(dim, (torch.export.Dim, type(torch.export.Dim.AUTO))) else None
    )
    if declared is None:
        return dim
    most = dim.max if isinstance(dim.max, int) else None
    return torch.export.Dim.AUTO(min=dim.min or None, max=most)


def root_cause(error: BaseException) -> BaseException:
    return root_cause(error.__cause__) if error.__cause__ else error


class Capture:
    def __init__(self, request: Request) -> None:
        self.request, self.functions = request, Functions(runtime)
        self.dispatcher = Dispatcher(dict(request.option("custom_translation_table") or {}))
        self.export_program = torch.export.export
        self.trace: Trace | None = None
        self.folded: set[int] = set()

    def program(self, module: Any, *args: Any, **options: Any) -> Any:
        """Stands in for `torch.export.export`."""
        options["dynamic_shapes"] = pytree.tree_map(relaxed, options.get("dynamic_shapes"))
        if torch.__version__ >= "2.9":
            options["prefer_deferred_runtime_asserts_over_guards"] = True
        try:
            with self.rewritten(module):
                program = self.export_program(module, *args, **options)
        except Exception as error:
            if self.trace is None:
                raise
            raise explained(error) from error
        program.graph.eliminate_dead_code()
        program.graph_module.recompile()
        return program

    @contextlib.contextmanager
    def rewritten(self, module: Any) -> Iterator[None]:
        with interpreted_parts(module), self.functions.swapped(module):
            forward = module.forward

            @functools.wraps(forward)
            def traced_forward(*args: Any, **kwargs: Any) -> Any:
                if TRACE.get():
                    return forward(*args, **kwargs)
                given = self.request.example, self.request.samples
                trace = self.trace = Trace(private.shape_environment(), *given)
                trace.stand_ins = {id(key): x for key, x in stand_ins().items()}
                TRACE.set(trace)
                # A file has no state, and the exporter objects to attributes that change.
                parts = (p for p in module.modules() if not isinstance(p, torch.jit.ScriptModule))
                state = [(d, dict(d)) for part in parts for d in private.namespaces_of(part)]
                private.refresh_recurrent_weights(module)
                try:
                    return outputs.plain(forward(*args, **kwargs))
                finally:
                    trace.is_running = False
                    for attributes, before in state:
                        attributes.clear()
                        attributes.update(before)

            with mock.patch.dict(vars(module), forward=traced_forward):
                yield

    def translate(self, program: Any, proceed: Any) -> Any:
        translation.prepare(program.graph)
        calls = [node for node in program.graph.nodes if hasattr(node.target, "overloadpacket")]
        for node in calls:
            if not self.dispatcher.registry.is_registered(node.target):
                self.give_up(node.target, "which has no form in ONNX")
        try:
            result = proceed()
        except Exception as error:
            for node in (node for node in calls if f"node %{node.name} :" in str(error)):
                self.give_up(node.target, f"whose translation raises {brief(root_cause(error))}")
            raise
        self.folded = fold(result.model)
        return result

    def give_up(self, operator: Any, reason: str) -> NoReturn:
        if self.dispatcher.avoid(operator):
            raise RestartError
        raise UnsupportedError(
            f"calls {operator.overloadpacket}, {reason}",
            "compute it in another way, or add it to custom_translation_table",
            self.dispatcher.places.get(operator),
        )

    def account(self) -> Account:
        assert self.trace is not None
        entries = [e for e in self.trace.entries if e.mark is None or e.mark in self.folded]
        return Account(entries, self.functions)


def export_symbolically(request: Request, snapshot: Snapshot, path: Path) -> Captured:
    """Raises UnsupportedError if the module does what a graph cannot."""
    operators.add_library_operators()
    capture = Capture(request)
    other = as_dynamo_request(request)
    table = {**operators.TRANSLATIONS, **translation.TRANSLATIONS, **capture.dispatcher.custom}
    other.options = {**other.options, "custom_translation_table": table}
    token = TRACE.set(None)
    try:
        with (
            torch.no_grad(),
            mock.patch.object(torch.export, "export", capture.program),
            private.answering(oracle.answer, oracle.require, oracle.decide),
            # Once the module has run, nothing depends on which tensors share their elements.
            private.views_may_copy(lambda: bool(capture.trace and not capture.trace.is_running)),
            private.tracing_operators(capture.dispatcher.see),
            private.around_translation(
                functools.partial(setattr, capture.dispatcher, "registry"),
                capture.translate,
                {write: operators.DECOMPOSITIONS[write] for write in WRITES_THROUGH_VIEWS},
            ),
        ):
            captured = None
            while captured is None:
                TRACE.set(None)
                if request.training is not None:
                    other.model.train(request.training)
                with contextlib.suppress(RestartError):
                    captured = export_with_dynamo(other, snapshot, path)
    except Exception as error:
        # If the module never ran, the call of the exporter is at fault, and PyTorch says how.
        if capture.trace is None:
            raise
        raise explained(error.__cause__ or error) from error
    finally:
        TRACE.reset(token)
    return replace(captured, program=None, account=capture.account())
