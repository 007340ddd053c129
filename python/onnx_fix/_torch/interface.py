"""Matches the module's inputs and outputs to those of the file."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
import torch

from onnx_fix._npz import as_array
from onnx_fix._torch.inputs import Inputs


class NotComparableError(Exception):
    """The file and the module cannot be run side by side."""


def metadata(holder: Any, key: str) -> str:
    return next((str(p.value) for p in holder.metadata_props if p.key == key), "")


def declared_shape(port: onnx.ValueInfoProto) -> list[int | str] | None:
    """Each axis has a size or a name. One that has neither is named after its place."""
    if not port.type.tensor_type.HasField("shape"):
        return None
    return [
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else dim.dim_param or f"{port.name}:{axis}"
        for axis, dim in enumerate(port.type.tensor_type.shape.dim)
    ]


def module_of(node: onnx.NodeProto) -> str:
    """The dotted name of the submodule that a node was exported from."""
    if scopes := metadata(node, "pkg.torch.onnx.name_scopes"):
        names = ast.literal_eval(scopes)
        return str(names[-2]) if len(names) > 1 else ""
    # TorchScript names a node "/layer1/layer1.0/conv1/Conv" in the module layer1.0.conv1.
    parts = node.name.split("/")[1:-1]
    kept = [a for a, b in zip(parts, [*parts[1:], ""]) if not b.startswith(a + ".")]
    return ".".join(kept)


class File:
    """An ONNX model without its weights."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.graph = onnx.load(path, format="protobuf", load_external_data=False).graph
        stored = {tensor.name for tensor in self.graph.initializer}
        self.graph.ClearField("initializer")
        self.inputs = [port for port in self.graph.input if port.name not in stored]
        self.is_from_dynamo = any(
            metadata(node, "pkg.torch.onnx.fx_node") for node in self.graph.node
        ) or bool(self.graph.metadata_props)

    def node_named(self, name: str | None) -> onnx.NodeProto | None:
        return next((n for n in self.graph.node if name in (n.name, *n.output[:1])), None)


class Binding:
    """Turns the module's inputs and outputs into test data for the file."""

    def __init__(
        self, file: File, module: Any, example: Inputs, used: set[int], input_names: Sequence[str]
    ) -> None:
        """`used` has the places of the leaves that the module reads."""
        self.file, self.module = file, module
        named = {
            name: place
            for name, place in example.named_leaves(module).items()
            if isinstance(example.leaves[place], (torch.Tensor, int, float))
        }
        names = match_inputs(file, example, named, used, input_names)
        # By name, since a sample may give its keywords in another order.
        self.leaf_names = dict(zip((port.name for port in file.inputs), names))
        self.places = {port: named[name] for port, name in self.leaf_names.items()}

    def feeds(self, inputs: Inputs) -> dict[str, Any]:
        named = inputs.named_leaves(self.module)
        feeds = {}
        for port in self.file.inputs:
            name = self.leaf_names[port.name]
            if name not in named:
                raise NotComparableError(f'{inputs.label} has nothing for the input "{port.name}"')
            feeds[port.name] = array_for(port, inputs.leaves[named[name]])
        return feeds

    def output_keys(self, count: int) -> list[str] | None:
        """The test data's names for that many tensors. None if the file has another number."""
        ports = self.file.graph.output
        sequences = [port.name for port in ports if port.type.HasField("sequence_type")]
        if len(sequences) > 1:
            raise NotComparableError("it returns several sequences, whose lengths cannot be told")
        length = count - len(ports) + 1
        keys = []
        for port in ports:
            is_sequence = port.name in sequences
            keys += [f"{port.name}[{k}]" for k in range(length)] if is_sequence else [port.name]
        return keys if len(keys) == count else None


def array_for(port: onnx.ValueInfoProto, value: Any) -> Any:
    """A Python number takes the type that the exporter chose for it."""
    if torch.is_tensor(value):
        return as_array(value)
    array = as_array(value).astype(
        onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
    )
    return array.reshape([1] * len(declared_shape(port) or ()))


def can_feed(port: onnx.ValueInfoProto, value: Any) -> bool:
    shape = declared_shape(port)
    if not torch.is_tensor(value):
        return shape in ([], [1], None)
    declared = onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
    array = as_array(value)
    is_same_type = declared == array.dtype or array.dtype.kind == "V"
    return is_same_type and (shape is None or len(shape) == array.ndim)


def match_inputs(
    file: File, example: Inputs, named: dict[str, int], used: set[int], input_names: Sequence[str]
) -> list[str]:
    """The name of a leaf for each input. An exporter may rename inputs, and drop unread ones."""
    ports = file.inputs
    if not all(port.type.HasField("tensor_type") for port in ports):
        raise NotComparableError("it has an input that is not a tensor")
    names = list(named)
    given = {} if file.is_from_dynamo else dict(zip(input_names, names))
    hinted = []
    for port in ports:
        original = metadata(port, "pkg.torch.onnx.original_node_name") or port.name
        # TorchScript names an input "x.1" after its parameter, or "onnx::Add_1" after its place.
        place = re.fullmatch(r"onnx::\w+_(\d+)", original)
        by_place = names[int(place[1]) :][:1] if place else []
        by_name = re.sub(r"\.\d+$", "", original).lower()
        hinted.append(given.get(port.name) or (by_place or [by_name])[0])

    is_read = [name for name in names if named[name] in used]
    tensors = [name for name in names if torch.is_tensor(example.leaves[named[name]])]
    in_order = [
        *(choice for choice in (names, tensors, is_read) if len(choice) == len(ports)),
        *itertools.islice(itertools.combinations(names, len(ports)), 1000),
    ]
    agreement = lambda choice: sum(a == b for a, b in zip(choice, hinted))  # noqa: E731
    for choice in [hinted, *sorted(in_order, key=agreement, reverse=True)]:
        if len(set(choice) & set(named)) == len(ports) and all(
            can_feed(port, example.leaves[named[name]]) for port, name in zip(ports, choice)
        ):
            return list(choice)
    raise NotComparableError(
        f"its inputs ({', '.join(port.name for port in ports) or 'none'}) do not match the "
        f"example's ({', '.join(names) or 'none'}) in number, type or rank"
    )
