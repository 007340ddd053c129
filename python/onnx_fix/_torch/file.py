"""What the comparison reads from an ONNX file."""

from __future__ import annotations

import ast
from pathlib import Path
from typing import Any

import onnx

# ONNX Runtime has these. An operator of any other domain needs a library of the user's.
KNOWN_DOMAINS = ("", "ai.onnx", "ai.onnx.ml", "com.microsoft")
ORIGINAL_NAME = "pkg.torch.onnx.original_node_name"


def metadata(holder: Any, key: str) -> str:
    return next((str(p.value) for p in holder.metadata_props if p.key == key), "")


def declared_shape(port: onnx.ValueInfoProto) -> list[int | str] | None:
    """Each axis has a size or a name, which may be empty."""
    if not port.type.tensor_type.HasField("shape"):
        return None
    return [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param
        for dim in port.type.tensor_type.shape.dim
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
        model = onnx.load(path, format="protobuf", load_external_data=False)
        self.graph = model.graph
        stored = {tensor.name for tensor in self.graph.initializer}
        self.graph.ClearField("initializer")
        self.inputs = [port for port in self.graph.input if port.name not in stored]
        self.opset = next((o.version for o in model.opset_import if not o.domain), None)
        defined = {*KNOWN_DOMAINS, *(function.domain for function in model.functions)}
        self.custom_operators = sorted(
            {f"{n.domain}::{n.op_type}" for n in self.graph.node if n.domain not in defined}
        )
        self.is_from_dynamo = any(
            metadata(node, "pkg.torch.onnx.fx_node") for node in self.graph.node
        ) or bool(self.graph.metadata_props)

    def node_named(self, name: str | None) -> onnx.NodeProto | None:
        return next((n for n in self.graph.node if name in (n.name, *n.output[:1])), None)
