"""Runs a scripted submodule's graph in Python, so that a symbolic trace sees its control flow.

This file is rewritten like the user's code, so its own `if` and `for` become If and Loop.
"""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch

from onnx_fix._torch import private

# What TorchScript does with numbers, lists and shapes.
PYTHON: dict[str, Any] = {
    **{
        name: getattr(operator, name)
        for name in ["add", "sub", "mul", "neg", "eq", "ne", "lt", "le", "gt", "ge", "floordiv"]
    },
    "div": operator.truediv,
    "remainder": operator.mod,
    "__not__": lambda x: not x,
    "__is__": lambda a, b: a is b,
    "__isnot__": lambda a, b: a is not b,
    "__getitem__": lambda items, k: items[k],
    "TupleIndex": lambda items, k: items[k],
    "__range_length": lambda *bounds: len(range(*bounds)),
    "__derive_index": lambda k, start, step: start + k * step,
    "append": lambda items, x: items.append(x) or items,
}
CONVERSIONS: dict[str, Any] = {
    "size": lambda x, *axis: x.size(*axis), "dim": lambda x: x.dim(), "len": lambda x: len(x),
    "Bool": lambda x: bool(x), "Int": lambda x: int(x), "Float": lambda x: float(x),
    "dtype": lambda x: x.dtype, "device": lambda x: x.device, "unchecked_cast": lambda x: x,
    "ListConstruct": lambda *x: list(x), "TupleConstruct": lambda *x: x,
    "Uninitialized": lambda: None, "format": lambda text, *x: text,
    "stack": lambda x, axis: torch.stack(x, axis), "cat": lambda x, axis: torch.cat(x, axis),
}  # fmt: skip


def run_block(block: Any, arguments: Any, outer: dict[int, Any]) -> list[Any]:
    values = {**outer, **{x.unique(): value for x, value in zip(block.inputs(), arguments)}}
    for node in block.nodes():
        results = run_node(node, [values[x.unique()] for x in node.inputs()], values)
        for output, result in zip(node.outputs(), results):
            values[output.unique()] = result
    return [values[x.unique()] for x in block.outputs()]


def run_node(node: Any, args: list[Any], values: dict[int, Any]) -> Any:
    (library, name), blocks = node.kind().split("::"), list(node.blocks())
    if name == "If":
        return run_block(blocks[0], [], values) if args[0] else run_block(blocks[1], [], values)
    if name == "Loop":
        state = args[1:]
        for k in range(args[0]):
            if not state[0]:
                break
            state = run_block(blocks[0], [k, *state[1:]], values)
        return state[1:]
    if name == "RaiseException":
        raise RuntimeError(args[0])
    if name in ("ListUnpack", "TupleUnpack"):
        return [args[0][k] for k in range(node.outputsSize())]
    result = computed(node, library, name, args)
    return result if node.outputsSize() > 1 else [result]


def computed(node: Any, library: str, name: str, args: list[Any]) -> Any:
    if name == "Constant":
        return node.output().toIValue()
    if name == "GetAttr":
        return getattr(args[0], node.s("name"))
    if name in CONVERSIONS:
        return CONVERSIONS[name](*args)
    if name in PYTHON and (name.startswith("__") or not any(torch.is_tensor(x) for x in args[:1])):
        return PYTHON[name](*args[: 3 if name.startswith("__") else 2])
    schema = private.parse_schema(node.schema())
    keywords = {x.name: value for x, value in zip(schema.arguments, args) if x.kwarg_only}
    overload = getattr(
        getattr(getattr(torch.ops, library), name), schema.overload_name or "default"
    )
    return overload(*args[: len(args) - len(keywords)], **keywords)


def run_module(module: Any, graph: Any, *args: Any) -> Any:
    return run_block(graph, [module, *args], {})[0]


@contextlib.contextmanager
def interpreted_parts(root: Any) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for part in root.modules():
            if isinstance(part, torch.jit.ScriptModule) and hasattr(part, "forward"):
                forward = functools.partial(run_module, part, part.inlined_graph)
                stack.enter_context(mock.patch.dict(vars(part), forward=forward))
        yield
