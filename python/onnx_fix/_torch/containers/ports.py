"""Gives the ports of a captured file the names of the fields that they came from."""

from __future__ import annotations

import re
from pathlib import Path

import onnx_ir as ir
from onnx_ir.passes import common as passes

from onnx_fix._torch.containers.arguments import port_places
from onnx_fix._torch.containers.encoder import fill_on_demand
from onnx_fix._torch.containers.shapes import ENCODER_LENGTH, cache_axes
from onnx_fix._torch.file import ORIGINAL_NAME
from onnx_fix._torch.request import Request


def name_ports(request: Request, path: Path) -> None:
    """A name that the user gave stays."""
    given = len(request.option("output_names") or ())
    names = [None] * given + request.boundary.output_names[given:]
    if not any(names) and not request.example.objects:
        return
    model = ir.load(path, format="protobuf")
    # An output that is also an input, or another output, needs a value of its own for its name.
    passes.OutputFixPass()(model)
    outputs = list(model.graph.outputs)
    renamed = {
        port: name for port, name in zip(outputs, names) if name and len(names) == len(outputs)
    }
    # The exporter gives such an output the name of the input, which can now have it back.
    freed = {f"{port.name}_orig": str(port.name) for port in renamed}
    for port in model.graph.inputs:
        port.name = freed.get(str(port.name), port.name)
    name_inputs(request, model.graph)
    taken = {port.name for port in (*model.graph.inputs, *outputs) if port not in renamed}
    for port, name in renamed.items():
        while name in taken:
            name = f"{name}_out"
        rename(model.graph, port, name)
        taken.add(name)
    # Shape takes a range of axes from opset 15.
    if model.opset_imports[""] >= 15:
        fill_on_demand(model.graph, [x for x in model.graph.inputs if is_encoders(x)])
    passes.NameFixPass()(model)
    ir.save(model, path, format="protobuf")


def is_encoders(port: ir.Value) -> bool:
    return ENCODER_LENGTH in map(str, port.shape or ())


def rename(graph: ir.Graph, port: ir.Value, name: str) -> None:
    """A weight that has the name gives way. Any other value does so when the names are fixed."""
    if name in graph.initializers and graph.initializers[name] is not port:
        graph.initializers[name].name = f"{name}.stored"
    port.metadata_props.setdefault(ORIGINAL_NAME, str(port.name))
    port.name = name


def name_inputs(request: Request, graph: ir.Graph) -> None:
    example, given = request.example, request.option("input_names") or ()
    ports = {place: port for port, place in port_places(example).items()}
    axes = cache_axes(example)
    sizes: dict[str, str] = {}
    for port in graph.inputs:
        place = example.places.get(port.metadata_props.get(ORIGINAL_NAME, str(port.name)))
        if place in ports and port.name not in given:
            rename(graph, port, ports[place])
        for axis, name in axes.get(place, {}).items():  # type: ignore[arg-type]
            if name and port.shape is not None and not port.shape.is_static(axis):
                sizes.setdefault(str(port.shape[axis]), name)
    name_sizes(graph, sizes)


def name_sizes(graph: ir.Graph, names: dict[str, str]) -> None:
    def renamed(dim: int | ir.SymbolicDim) -> int | str | None:
        if isinstance(dim, int) or dim.value is None:
            return dim if isinstance(dim, int) else None
        return names.get(dim.value) or re.sub(r"\w+", lambda m: names.get(m[0], m[0]), dim.value)

    inner = (value for node in graph.all_nodes() for value in node.outputs)
    for value in (*graph.inputs, *inner) if names else ():
        if value.shape is not None:
            value.shape = ir.Shape(map(renamed, value.shape))
