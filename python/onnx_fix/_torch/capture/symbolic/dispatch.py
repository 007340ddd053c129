"""Sees each operator that is traced: its writes, and whether another has to stand in for it."""

from __future__ import annotations

from typing import Any

import sympy
import torch

from onnx_fix._torch import private
from onnx_fix._torch.capture.symbolic.account import Kind
from onnx_fix._torch.capture.symbolic.broadcasting import broadcast
from onnx_fix._torch.capture.symbolic.marks import DOMAIN
from onnx_fix._torch.capture.symbolic.trace import (
    TRACE,
    Trace,
    UnsupportedError,
    callers,
    current,
    users_place,
)
from onnx_fix._torch.capture.symbolic.values import Choice, invoke, options_of
from onnx_fix._torch.inputs import tensors_in
from onnx_fix._torch.operators import DECOMPOSITIONS


class Dispatcher:
    def __init__(self, custom: Any) -> None:
        """`custom` are the operators that the user translates."""
        self.custom = custom
        self.registry: Any = None
        # The first line that calls each operator.
        self.places: dict[Any, Any] = {}
        # PyTorch's own decompositions, for the operators whose translation has failed.
        self.fallbacks: dict[Any, Any] = {}

    def avoid(self, operator: Any) -> bool:
        """Whether another trace could do without this operator."""
        is_new = operator in self.places and operator not in self.fallbacks | self.custom
        self.fallbacks[operator] = private.pytorchs_decomposition(operator)
        return is_new and self.fallbacks[operator] is not None

    def see(self, operator: Any, args: Any, kwargs: Any, proceed: Any, mode: Any) -> Any:
        trace = TRACE.get()
        if trace is None or not trace.is_running or trace.operators:
            return proceed()
        operands, result = list(tensors_in((args, kwargs))), NotImplemented
        if operator.namespace != DOMAIN:
            if operator not in self.places:
                self.places[operator] = users_place(callers())
            with mode:
                self.before(trace, operator, args, kwargs, operands)
                result = broadcast(trace, operator, args, kwargs, operands)
                if result is NotImplemented:
                    result = self.replaced(trace, operator, args, kwargs)
        if result is not NotImplemented:
            return result
        # Its own `item` and test then pass through here.
        is_opaque = operator is not torch.ops.aten.is_nonzero.default
        trace.operators += is_opaque
        try:
            result = proceed()
        finally:
            trace.operators -= is_opaque
        for tensor in tensors_in(result):
            trace.aliases.note_birth(tensor, operands)
        if isinstance(result, torch.SymBool):
            trace.truths |= private.formula(result).free_symbols
        return result

    @staticmethod
    def before(trace: Trace, operator: Any, args: Any, kwargs: Any, operands: Any) -> None:
        trace.refuse_stale(operands)
        for tensor in tensors_in(private.written_arguments(operator, args, kwargs)):
            is_outer = trace.regions and trace.aliases.is_older(tensor, trace.regions[-1].clock)
            if is_outer and torch.Tag.inplace_view in operator.tags:
                raise UnsupportedError("changes a tensor's shape in place, in a branch or loop")
            for region in trace.regions:
                region.before_write(tensor)
            trace.aliases.note_write(tensor)

    def replaced(self, trace: Trace, operator: Any, args: Any, kwargs: Any) -> Any:
        if operator in self.custom:
            return NotImplemented
        if operator is torch.ops.aten.item.default and is_symbolic_view(args[0]):
            # PyTorch fails to read its element when it traces the graph again.
            return args[0].clone().item()
        functional = operator if operator in DECOMPOSITIONS else private.functional_form(operator)
        if functional in DECOMPOSITIONS:
            entries = len(trace.entries)
            result = invoke(DECOMPOSITIONS[functional], args, kwargs)
            if result is not NotImplemented:
                trace.entries[entries:] = [e for e in trace.entries[entries:] if e.kind in KEPT]
                trace.note(Kind.OPERATOR, str(operator.overloadpacket))
                result = private.pytree.tree_map_only(Choice, as_in_example, result)
                return result if functional is operator else args[0].copy_(result)
        if fallback := self.fallbacks.get(operator):
            trace.note(Kind.OPERATOR, str(operator.overloadpacket))
            return fallback(*args, **kwargs)
        if (
            self.registry.is_registered(operator)
            or torch.Tag.data_dependent_output in operator.tags
        ):
            return NotImplemented
        if (expansion := private.expansion_of(operator)) is None:
            return NotImplemented
        if operator.namespace != "aten":
            trace.note(Kind.OPERATOR, str(operator.overloadpacket))
            return invoke(expansion, args, kwargs)
        return expansion(*args, **kwargs)


def is_symbolic_view(x: torch.Tensor) -> bool:
    whole = private.base_of(x)
    sizes = (x.storage_offset(), *(() if whole is x else whole.shape))
    return any(isinstance(size, torch.SymInt) for size in sizes)


def as_in_example(choice: Choice) -> Any:
    """An operator returns one tensor, though the rank of its result may depend on a size."""
    trace = current()
    for test, value in options_of(choice):
        if trace.facts.at_example(condition := private.formula(test)) is sympy.true:
            trace.note(Kind.FROZEN, condition=condition)
            trace.facts.assume(condition)
            return value
    raise UnsupportedError("gives a tensor whose rank depends on the input")


# What a decomposition assumes is the user's concern. How it works is not.
KEPT = (Kind.UNTRACED, Kind.FROZEN, Kind.GUESS)
