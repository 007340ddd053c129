"""Every use of PyTorch's private names. tests/torch/test_private.py has a test for each."""

from __future__ import annotations

import contextlib
import copy
import functools
import math
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any
from unittest import mock

import sympy
import torch

# Imported here once, or else every forked process would import it for itself.
import torch._dynamo
import torch._numpy as numpy
from torch._higher_order_ops.while_loop import while_loop
from torch._library.custom_ops import OPDEFS
from torch._subclasses import fake_impls
from torch.fx.experimental import proxy_tensor, symbolic_shapes
from torch.fx.experimental.sym_node import SymNode
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

__all__ = ["numpy", "pytree", "while_loop"]

# NumPy's interface, on tensors.
Array = numpy.ndarray
ONLY_ELEMENT = torch.ops.aten._local_scalar_dense.default
assertion, parse_schema, get_frame = torch._assert, torch._C.parse_schema, sys._getframe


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


def without_graph_log() -> Any:
    """The TorchScript exporter prints its whole graph when it raises."""
    return mock.patch.object(torch._C, "_jit_onnx_log")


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


def refresh_recurrent_weights(module: Any) -> None:
    """A recurrent layer notes on its first call that the exporter has swapped its weights."""
    for part in module.modules():
        if isinstance(part, torch.nn.RNNBase):
            part._update_flat_weights()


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


def is_drafting() -> bool:
    """When all else fails, the exporter of PyTorch 2.8 reads tensors' values from the example."""
    return bool(torch._functorch.config.fake_tensor_propagate_real_tensors)


def formula(number: Any) -> Any:
    """The SymPy expression of a size or a truth value."""
    return number.node.expr if hasattr(number, "node") else sympy.sympify(number)


def twin_of(size: Any) -> Any:
    """An equal size that the tracer has not seen yet."""
    return torch.SymInt(copy.copy(size.node)) if isinstance(size, torch.SymInt) else size


def shape_environment() -> Any:
    return torch._guards.detect_fake_mode().shape_env


def symbols_in(environment: Any) -> Any:
    return environment.var_to_range.keys()


def example_values(environment: Any) -> Any:
    is_renamed = hasattr(environment, "backed_var_to_val")
    return environment.backed_var_to_val if is_renamed else environment.var_to_val


def ends_of(values: Any) -> tuple[float, float]:
    infinite = {int_oo: math.inf, -int_oo: -math.inf, sympy.oo: math.inf, -sympy.oo: -math.inf}
    return infinite.get(values.lower) or int(values.lower), infinite.get(values.upper) or int(
        values.upper
    )


def bounds_of_symbol(environment: Any, symbol: Any) -> tuple[float, float]:
    values = environment.var_to_range.get(symbol)
    return ends_of(values) if values and symbol.is_integer else (-math.inf, math.inf)


@functools.lru_cache(maxsize=4096)
def bounds(
    expression: Any, ranges: tuple[tuple[Any, tuple[float, float]], ...]
) -> tuple[float, float]:
    """Of an integer, given those of its symbols."""
    ends = {math.inf: int_oo, -math.inf: -int_oo}
    with contextlib.suppress(Exception):  # It does not know every function.
        known = {
            s: ValueRanges(*(ends.get(end, end) for end in r)) for s, r in ranges if s.is_integer
        }
        return ends_of(bound_sympy(expression, known))
    return -math.inf, math.inf


def settled(environment: Any, expression: Any) -> Any:
    """Its value, if PyTorch knows that for the whole trace."""
    with contextlib.suppress(Exception):  # It does not know every function.
        return environment._maybe_evaluate_static(expression)
    return None


def count_of_guards(environment: Any) -> int:
    return len(environment.guards) + int(environment.num_deferred_runtime_asserts)


def constrain(number: Any, low: float, high: float | None) -> None:
    if isinstance(symbol := formula(number), sympy.Symbol):
        number.node.shape_env.constrain_symbol_range(symbol, low, int_oo if high is None else high)


def expect(condition: Any) -> None:
    torch._check(condition)


def base_of(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if tensor._base is None else tensor._base


def storage_id(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage()._cdata if tensor.layout == torch.strided else id(tensor)


def drop_failed_nodes() -> None:
    """The tracer adds a call's node before it finds that the call raises."""
    graph = proxy_tensor.get_proxy_mode().tracer.graph
    for node in list(reversed(graph.nodes))[:64]:
        if (
            isinstance(node.target, torch._ops.OpOverload)
            and not node.users
            and "val" not in node.meta
        ):
            graph.erase_node(node)


@contextlib.contextmanager
def tracing_operators(see: Callable[..., Any]) -> Iterator[None]:
    """Each operator that the export traces goes to `see`, with two ways to go on.

    The first traces it as it is. The second is a context in which to trace others in its place.
    """
    original = proxy_tensor.proxy_call

    def call(mode: Any, operator: Any, is_early: bool, args: Any, kwargs: Any) -> Any:
        proceed = functools.partial(original, mode, operator, is_early, args, kwargs)
        return see(operator, args, kwargs, proceed, mode) if is_early else proceed()

    with mock.patch.object(proxy_tensor, "proxy_call", call):
        yield


def expansion_of(operator: Any) -> Any:
    """A function in Python that does what the operator does, if there is one."""
    if operator.name() in OPDEFS:
        return OPDEFS[operator.name()]._init_fn
    if operator.namespace not in ("aten", "prims"):
        # A kernel in C++ would read the elements, which a traced tensor does not have.
        lines = torch._C._dispatch_dump(operator.name()).splitlines()
        kernels = (line for line in lines if line.startswith(("CPU", "CompositeExplicit")))
        if any(".py" in line or "/dev/null" in line for line in kernels):
            keys = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
            return functools.partial(torch.library.get_kernel(operator, "CPU").call_boxed, keys)
    if any(x.alias_info for x in operator._schema.arguments):
        return None
    return operator.decompose if operator._can_decompose() else None


def pytorchs_decomposition(operator: Any) -> Any:
    return torch._decomp.decomposition_table.get(operator)


def functional_form(operator: Any) -> Any:
    """`add` for `add_`, and None for any other operator."""
    name, _, overload = operator.__name__.partition(".")
    packet = getattr(torch.ops.aten, name[:-1], None) if name.endswith("_") else None
    return getattr(packet, overload, None)


@contextlib.contextmanager
def answering(answer: Any, require: Any, decide: Any) -> Iterator[None]:
    """Takes over PyTorch's questions about sizes. Each function also gets PyTorch's own way.

    `answer` must give a value, `require` is told what a check demands, and `decide` may give None.
    """
    kind, static = symbolic_shapes.ShapeEnv, symbolic_shapes._static_eval_sym_bool
    evaluate, check = kind.evaluate_expr, kind.guard_or_defer_runtime_assert

    def evaluated(self: Any, expression: Any, *args: Any, **kwargs: Any) -> Any:
        usual = functools.partial(evaluate, self, expression, *args, **kwargs)
        return answer(expression, kwargs.get("fallback_value"), usual)

    def checked(self: Any, expression: Any, *args: Any, **kwargs: Any) -> Any:
        return require(expression, functools.partial(check, self, expression, *args, **kwargs))

    def decided(truth: Any) -> Any:
        return decide(formula(truth), functools.partial(static, truth))

    with (
        mock.patch.multiple(kind, evaluate_expr=evaluated, guard_or_defer_runtime_assert=checked),
        mock.patch.object(symbolic_shapes, "_static_eval_sym_bool", decided),
        torch._dynamo.config.patch(do_not_emit_runtime_asserts=True),
    ):
        yield


def views_may_copy(when: Callable[[], bool]) -> Any:
    """A view that PyTorch cannot prove to exist then gets the strides of a copy."""
    usual = getattr(fake_impls, "_view_unbacked_meta", None)

    def view(*args: Any, allow_copy: bool = False, **options: Any) -> Any:
        return usual(*args, allow_copy=allow_copy or when(), **options)  # type: ignore[misc]

    return mock.patch.object(fake_impls, "_view_unbacked_meta", view, create=True)


@contextlib.contextmanager
def around_translation(see_registry: Any, translate: Any, decompositions: Any) -> Iterator[None]:
    """`translate` gets the decomposed program, and the function that makes an ONNXProgram of it."""
    from torch.onnx._internal.exporter import _core, _decomp

    export, original = _core.export, _core._exported_program_to_onnx_program

    def exported(*args: Any, **kwargs: Any) -> Any:
        see_registry(kwargs["registry"])
        return export(*args, **kwargs)

    def translated(program: Any, **options: Any) -> Any:
        return translate(program, functools.partial(original, program, **options))

    usual = _decomp.create_onnx_friendly_decomposition_table

    def table(*args: Any, **kwargs: Any) -> Any:
        return {**usual(*args, **kwargs), **decompositions}

    with (
        mock.patch.multiple(_core, export=exported, _exported_program_to_onnx_program=translated),
        mock.patch.object(_decomp, "create_onnx_friendly_decomposition_table", table),
    ):
        yield


def onnx_node(op_type: str, *inputs: Any, domain: str = "", **attributes: Any) -> Any:
    """Adds a node while a call is being translated, and returns its output."""
    from torch.onnx._internal.exporter._torchlib.ops.hop import call_op

    return call_op(op_type, *inputs, _domain=domain, **attributes)[0]


def namespaces_of(module: Any) -> tuple[dict[str, Any], ...]:
    """The dicts that an assignment to a module's attribute can change."""
    return vars(module), module._buffers
