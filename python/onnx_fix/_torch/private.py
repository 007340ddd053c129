"""Every use of PyTorch's private names. tests/torch/test_private.py has a test for each."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any
from unittest import mock

import sympy
import torch

# Imported here once, or else every forked process would import it for itself.
import torch._dynamo
from torch.fx.experimental.sym_node import SymNode
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

__all__ = ["pytree"]


class OperatorMode(TorchDispatchMode):
    """While it is entered, each call of an operator goes through `call`."""

    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Nothing is compiled while a mode is active, and the wrapper costs time on every call.
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if isinstance(func, torch._ops.HigherOrderOperator):
            return func(*args, **(kwargs or {}))
        return self.call(func, args, kwargs or {})

    def call(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError


def written_arguments(operator: Any, args: Any, kwargs: dict[str, Any]) -> list[Any]:
    """The arguments that a call of the operator changes in place."""
    if not operator._schema.is_mutable:
        return []
    return [
        args[k] if k < len(args) else kwargs.get(argument.name)
        for k, argument in enumerate(operator._schema.arguments)
        if argument.alias_info is not None and argument.alias_info.is_write
    ]


def functional_overloads(operator: Any) -> list[Any]:
    """The overloads of a packet that take tensors and write to none. An overload gives itself."""
    if isinstance(operator, torch._ops.OpOverload):
        return [operator]
    overloads = [getattr(operator, name) for name in operator.overloads()]
    has_kernel = torch._C._dispatch_has_kernel
    return [o for o in overloads if not o._schema.is_mutable and has_kernel(o.name())]


def called_module(frame: FrameType) -> Any:
    """The module whose call this frame is, if it is one."""
    return frame.f_locals.get("self") if frame.f_code.co_name == "_call_impl" else None


@contextlib.contextmanager
def wrapping_calls(module: Any, around: Callable[..., Any]) -> Iterator[None]:
    """Each call of the module goes to `around`, with the real call, hooks and all, before it."""
    vars(module)["_call_impl"] = functools.partial(around, module._call_impl)
    try:
        yield
    finally:
        del vars(module)["_call_impl"]


def call_unwrapped(module: Any, args: Any, kwargs: Any) -> Any:
    return type(module)._call_impl(module, *args, **kwargs)


@contextlib.contextmanager
def untraced() -> Iterator[None]:
    """A TorchScript trace that is under way records nothing of the block."""
    state = torch._C._get_tracing_state()
    torch._C._set_tracing_state(None)
    try:
        yield
    finally:
        torch._C._set_tracing_state(state)


def assume_equal(a: Any, b: Any) -> None:
    """Tells `torch.export` that two sizes are always equal."""
    if isinstance(a, torch.SymInt) or isinstance(b, torch.SymInt):
        torch._check(a == b)


def additional_examples(inputs: Any) -> list[tuple[Any, Any]]:
    """The `(args, kwargs)` that were added to an `AdditionalInputs`."""
    return list(inputs._examples)


def graph_inputs(program: Any, args: Any, kwargs: Any) -> tuple[Any, ...]:
    """What the graph of an ExportedProgram takes: its weights, and then the flat arguments."""
    return tuple(program._graph_module_flat_inputs(args, kwargs))


def forget_recurrent_kernels() -> None:
    """The exporter swaps these kernels to keep the length dynamic, but a cached one still wins."""
    for operator in (torch.ops.aten.lstm.input, torch.ops.aten.gru.input):
        operator._dispatch_cache.clear()


def source_of(symbol: Any, environment: Any) -> str:
    """The input that a symbol stands for, as Python text such as `L['x'][0].size()[1]`."""
    sources = environment.var_to_sources.get(symbol)
    name = sources[0].name if sources else ""
    return str(name() if callable(name) else name)


@contextlib.contextmanager
def watching_guards(see: Callable[[Any, Any, Any], None]) -> Iterator[None]:
    """Gives `see` each SymPy expression that is made concrete, its value and its environment.

    The expression has the symbols that it had before any was found to equal another.
    """

    def watched(method: Any) -> Any:
        @functools.wraps(method)
        def guard(node: Any, *args: Any, **kwargs: Any) -> Any:
            value = method(node, *args, **kwargs)
            see(node._expr, value, node.shape_env)
            return value

        return guard

    def compared(name: str) -> Any:
        """SymPy takes a size to be positive, so `n == 0` is decided with no guard."""
        method = getattr(SymNode, name)

        def compare(a: Any, b: Any) -> Any:
            result = method(a, b)
            is_decided = getattr(result, "_expr", None) in (sympy.true, sympy.false)
            if is_decided and isinstance(b, SymNode) and {a._expr, b._expr} & {0, 1}:
                relation = sympy.Rel(a._expr, b._expr, name, evaluate=False)
                see(relation, bool(result._expr), a.shape_env)
            return result

        return compare

    guards = ("guard_bool", "guard_int", "guard_float")
    patches = {name: watched(getattr(SymNode, name)) for name in guards}
    patches |= {name: compared(name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
    with mock.patch.multiple(SymNode, **patches):
        yield
