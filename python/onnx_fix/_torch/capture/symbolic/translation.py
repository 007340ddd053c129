"""Translates the marks, and Python's arithmetic, which the exporter would do in float32."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy
import onnx_ir as ir
import torch

from onnx_fix._torch.capture.symbolic.marks import DOMAIN, ENTER, MARK
from onnx_fix._torch.private import ONLY_ELEMENT
from onnx_fix._torch.private import onnx_node as node

DOUBLE, INT64, BOOL = ir.DataType.DOUBLE, ir.DataType.INT64, ir.DataType.BOOL
aten = torch.ops.aten


def type_of(number: Any) -> Any:
    if isinstance(number, ir.Value):
        return number.dtype
    return BOOL if isinstance(number, bool) else INT64 if isinstance(number, int) else DOUBLE


def cast(number: Any, to: Any) -> Any:
    if not isinstance(number, ir.Value):
        return node("Constant", value=ir.tensor(numpy.array(number, to.numpy())))
    return node("Identity", number) if number.dtype == to else node("Cast", number, to=int(to))


def promoted(*numbers: Any) -> list[Any]:
    to = INT64 if {*map(type_of, numbers)} <= {INT64, BOOL} else DOUBLE
    return [cast(number, to) for number in numbers]


def binary(op_type: str) -> Any:
    return lambda a, b: node(op_type, *promoted(a, b))


def logical(op_type: str) -> Any:
    def translate(a: Any, b: Any) -> Any:
        if type_of(a) == type_of(b) == BOOL:
            return node(op_type, cast(a, BOOL), cast(b, BOOL))
        return node(f"Bitwise{op_type}", *promoted(a, b))

    return translate


def rounding(op_type: str) -> Any:
    return lambda x: node("Cast", node(op_type, cast(x, DOUBLE)), to=int(INT64))


def floor_division(a: Any, b: Any) -> Any:
    x, y = promoted(a, b)
    if DOUBLE in (type_of(a), type_of(b)):
        return node("Floor", node("Div", x, y))
    return node("Div", node("Sub", x, node("Mod", x, y)), y)


def remainder(a: Any, b: Any) -> Any:
    x, y = promoted(a, b)
    if DOUBLE in (type_of(a), type_of(b)):
        return node("Sub", x, node("Mul", y, floor_division(a, b)))
    return node("Mod", x, y)


def item(tensor: Any) -> Any:
    to = DOUBLE if tensor.dtype.is_floating_point() else BOOL if tensor.dtype == BOOL else INT64
    number = cast(tensor, to)
    return (
        node("Reshape", number, cast([], INT64))
        if tensor.shape is None or len(tensor.shape)
        else number
    )


def mark(
    inputs: Any, kind: Any, serial: Any, axis: Any, sizes: Any, dtype: Any, device: Any
) -> Any:
    return node(kind, *inputs[1:], domain=DOMAIN, serial=serial, axis=axis)


ARITHMETIC: dict[Any, Any] = {
    operator.add: binary("Add"),
    operator.sub: binary("Sub"),
    operator.mul: binary("Mul"),
    operator.pow: binary("Pow"),
    operator.truediv: lambda a, b: node("Div", cast(a, DOUBLE), cast(b, DOUBLE)),
    operator.floordiv: floor_division,
    operator.mod: remainder,
    operator.lshift: lambda a, b: node("Mul", cast(a, INT64), node("Pow", *promoted(2, b))),
    operator.rshift: lambda a, b: floor_division(a, typed(node("Pow", *promoted(2, b)))),
    operator.neg: lambda x: node("Neg", x),
    operator.abs: lambda x: node("Abs", x),
    operator.eq: binary("Equal"),
    operator.ne: lambda a, b: node("Not", node("Equal", *promoted(a, b))),
    operator.lt: binary("Less"),
    operator.le: binary("LessOrEqual"),
    operator.gt: binary("Greater"),
    operator.ge: binary("GreaterOrEqual"),
    operator.and_: logical("And"),
    operator.or_: logical("Or"),
    math.floor: rounding("Floor"),
    math.ceil: rounding("Ceil"),
    math.trunc: lambda x: cast(x, INT64),
    round: rounding("Round"),
    torch.sym_int: lambda x: cast(x, INT64),
    torch.sym_float: lambda x: cast(x, DOUBLE),
    torch.sym_max: binary("Max"),
    torch.sym_min: binary("Min"),
}


def typed(value: Any) -> Any:
    value.dtype = INT64
    return value


def narrowed(number: Any) -> Any:
    """A Python float as an operand of a tensor operator."""
    return node("Cast", number, to=int(ir.DataType.FLOAT))


TRANSLATIONS = {
    **ARITHMETIC,
    MARK: mark,
    narrowed: narrowed,
    aten.sym_numel.default: lambda x: node("Size", x),
    aten.item.default: item,
    ONLY_ELEMENT: item,
}


def prepare(graph: torch.fx.Graph) -> None:
    """Readies the decomposed program for these translations."""
    for call in list(graph.nodes):
        source = call.args[1] if call.target is aten.copy.default else None
        if getattr(source, "target", None) is MARK and source.args[1] == "Assign":  # type: ignore[union-attr]
            # A copy reads the shape of what it overwrites, which was made inside the region.
            call.replace_all_uses_with(source, lambda user: user.op != "output")
        if call.target is ENTER:
            graph.erase_node(call)
        if isinstance(call.meta.get("val"), torch.SymFloat) and call.op == "call_function":
            widen(graph, call)
    graph.eliminate_dead_code()


def widen(graph: torch.fx.Graph, number: torch.fx.Node) -> None:
    def takes_doubles(user: torch.fx.Node) -> bool:
        is_wide = getattr(user.meta.get("val"), "dtype", None) == torch.float64
        return is_wide or user.target in (*ARITHMETIC, narrowed, aten.scalar_tensor.default)

    with graph.inserting_after(number):
        narrow = graph.call_function(narrowed, (number,))
    narrow.meta.update(number.meta)
    number.meta["val"] = torch.empty((), dtype=torch.float64)
    for user in [user for user in number.users if user.op != "output" and not takes_doubles(user)]:
        user.replace_input_with(number, narrow)
