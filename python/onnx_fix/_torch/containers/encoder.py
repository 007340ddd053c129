"""Computes the encoder's keys and values only in the first step, when the cache has none.

The capture has `Slice(Concat(stored, new))` for each, which is right in every step but repeats the
projections. In a speech model those cost many times what the rest of a step does.
"""

from __future__ import annotations

from collections.abc import Sequence

import onnx_ir as ir


def new_keys(port: ir.Value) -> tuple[ir.Value, ir.Value] | None:
    """The value that fills this input if it is empty, and the one that the module goes on with."""
    for concat in port.consumers():
        if concat.op_type == "Concat" and len(concat.inputs) == 2 and concat.inputs[0] is port:
            users, new = concat.outputs[0].consumers(), concat.inputs[1]
            if [node.op_type for node in users] == ["Slice"] and new is not None:
                return new, users[0].outputs[0]
    return None


def fill_on_demand(graph: ir.Graph, ports: Sequence[ir.Value]) -> None:
    """Puts one If in the place of them all, and moves into it the nodes that only it needs."""
    pairs = {port: pair for port in ports if (pair := new_keys(port))}
    if not pairs or any(new.graph is not graph for new, _ in pairs.values()):
        return
    first = next(iter(pairs))
    shape = ir.node("Shape", [first], {"start": -2, "end": -1})
    is_filled = ir.node("Cast", shape.outputs, {"to": ir.DataType.BOOL})
    stored, computed = (
        branch(name, values)
        for name, values in (
            ("stored", list(pairs)),
            ("computed", [new for new, _ in pairs.values()]),
        )
    )
    choice = ir.node(
        "If",
        is_filled.outputs,
        {"then_branch": stored, "else_branch": computed},
        num_outputs=len(pairs),
    )
    graph.extend([shape, is_filled, choice])
    for (_, old), result in zip(pairs.values(), choice.outputs):
        result.name, result.type, result.shape = old.name, old.type, old.shape
        old.replace_all_uses_with(result, replace_graph_outputs=True)
    for node in reversed(graph):
        users = [user for value in node.outputs for user in value.consumers()]
        if not any(value.is_graph_output() for value in node.outputs) and all(
            user.graph is computed for user in users
        ):
            graph.remove(node, safe=not users)
            if users:
                computed.insert_before(computed[0], node)
    graph.sort()
    for name, value in list(graph.initializers.items()):
        if not (value.uses() or value.is_graph_input() or value.is_graph_output()):
            del graph.initializers[name]


def branch(name: str, values: list[ir.Value]) -> ir.Graph:
    nodes = [ir.node("Identity", [value]) for value in values]
    for k, (node, value) in enumerate(zip(nodes, values)):
        node.outputs[0].name, node.outputs[0].type = f"{name}_{k}", value.type
    return ir.Graph([], [node.outputs[0] for node in nodes], nodes=nodes, name=name)
