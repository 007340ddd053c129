"""The benchmark's models. Each has faults for onnx-fix to repair."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

LAYER_WIDTH = 1024
LAYER_BYTES = 4 * LAYER_WIDTH * LAYER_WIDTH


def floats(name: str, *shape: int | str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def indices(name: str, *shape: int | str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.INT64, shape)


def exported(graph: onnx.GraphProto, opset: int = 18) -> onnx.ModelProto:
    return helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", opset)],
        ir_version=10,
        producer_name="pytorch",
        producer_version="2.10.0",
    )


def dropped_mean(
    out: str, data: str, index: str, src: str, keep_self: bool
) -> list[onnx.NodeProto]:
    """What PyTorch writes for `data.scatter_reduce(0, index, src, "mean")`."""
    call = (
        f"%{out} : [num_users=1] = call_function[target=torch.ops.aten.scatter_reduce.two]"
        f"(args = (%{data}, 0, %{index}, %{src}, mean), kwargs = {{include_self: {keep_self}}})"
    )

    def overwrite(target: str, updates: str, result: str) -> onnx.NodeProto:
        return helper.make_node(
            "ScatterElements", [target, index, updates], [result], axis=0, reduction="none"
        )

    if keep_self:
        nodes = [overwrite(data, src, out)]
    else:
        zero = numpy_helper.from_array(np.zeros(1, np.float32))
        nodes = [
            helper.make_node("Shape", [src], [f"{out}_shape"]),
            helper.make_node("ConstantOfShape", [f"{out}_shape"], [f"{out}_zeros"], value=zero),
            overwrite(data, f"{out}_zeros", f"{out}_cleared"),
            overwrite(f"{out}_cleared", src, out),
        ]
    for node in nodes:
        node.name = f"node_{node.output[0]}"
        node.metadata_props.add(key="pkg.torch.onnx.fx_node", value=call)
    return nodes


def chain(count: int, batch: int | str = 8) -> onnx.ModelProto:
    """Of ten nodes, six take a small initializer and one a negative axis; of 100, one is a mean."""
    nodes = []
    weights = []
    random = np.random.default_rng(0)
    for i in range(count):
        before, after, name = f"h{i}", f"h{i + 1}", f"node_{i}"
        if i % 10 < 6:
            weights.append(numpy_helper.from_array(random.random(16, np.float32), f"w{i}"))
            op = "Mul" if i % 2 else "Add"
            nodes.append(helper.make_node(op, [before, f"w{i}"], [after], name))
        elif i % 10 == 6:
            nodes.append(helper.make_node("Softmax", [before], [after], name, axis=-1))
        elif i % 100 == 7:
            nodes += dropped_mean(after, before, "index", before, keep_self=True)
        else:
            nodes.append(helper.make_node("Tanh", [before], [after], name))
    inputs = [floats("h0", batch, 16), indices("index", batch, 16)]
    return exported(
        helper.make_graph(nodes, "chain", inputs, [floats(f"h{count}", batch, 16)], weights)
    )


def branching_chain(count: int) -> onnx.ModelProto:
    """The same chain, with every fiftieth node an If."""
    model = chain(count)
    model.graph.input.append(helper.make_tensor_value_info("flag", TensorProto.BOOL, []))
    for node in model.graph.node[9::50]:
        branches = {}
        for name, op in (("then_branch", "Tanh"), ("else_branch", "Relu")):
            result = f"{node.name}_{op}"
            body = [helper.make_node(op, node.input, [result])]
            branches[name] = helper.make_graph(body, name, [], [floats(result, 8, 16)])
        branch = helper.make_node("If", ["flag"], node.output, node.name)
        branch.attribute.extend(helper.make_attribute(*item) for item in branches.items())
        node.CopyFrom(branch)
    return model


def transformer(layers: int) -> onnx.ModelProto:
    """A decoder with a key cache, whose shapes are computed as the TorchScript exporter does it."""
    width, heads = 16, 2
    nodes: list[onnx.NodeProto] = []
    weights: list[onnx.TensorProto] = []
    random = np.random.default_rng(0)

    def op(kind: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"v{len(nodes)}"], **attributes))
        return f"v{len(nodes) - 1}"

    def constant(value: int | list[int]) -> str:
        return op("Constant", value=numpy_helper.from_array(np.array(value, np.int64)))

    def weight(*shape: int) -> str:
        weights.append(
            numpy_helper.from_array(random.random(shape, np.float32), f"w{len(weights)}")
        )
        return f"w{len(weights) - 1}"

    def size(x: str, axis: int) -> str:
        return op("Gather", op("Shape", x), constant(axis))

    def view(x: str, like: str, *rest: int) -> str:
        leading = [op("Unsqueeze", size(like, axis), constant([0])) for axis in (0, 1)]
        return op("Reshape", x, op("Concat", *leading, *(constant([n]) for n in rest), axis=0))

    def linear(x: str) -> str:
        return op("Add", op("MatMul", x, weight(width, width)), weight(width))

    def by_head(x: str) -> str:
        return op("Transpose", view(linear(x), x, heads, width // heads), perm=[0, 2, 1, 3])

    x = "x"
    for _ in range(layers):
        normed = op("LayerNormalization", x, weight(width), axis=-1)
        keys, values = (op("Concat", "cache", by_head(normed), axis=2) for _ in range(2))
        scores = op("MatMul", by_head(normed), op("Transpose", keys, perm=[0, 1, 3, 2]))
        places = op("Range", constant(0), size(keys, 2), constant(1))
        own = op("Range", size("cache", 2), size(keys, 2), constant(1))
        is_later = op("Greater", places, op("Unsqueeze", own, constant([1])))
        attention = op("Softmax", op("Where", is_later, weight(1), scores), axis=-1)
        mixed = op("Transpose", op("MatMul", attention, values), perm=[0, 2, 1, 3])
        x = op("Add", x, linear(view(mixed, x, width)))
        x = op("Add", x, linear(op("Relu", linear(x))))
    inputs = [
        floats("x", "batch", "length", width),
        floats("cache", "batch", heads, "past", width // heads),
    ]
    outputs = [floats(x, "batch", "length", width)]
    return exported(helper.make_graph(nodes, "transformer", inputs, outputs, weights), 17)


def write_layers(path: Path, total_bytes: int, external: bool) -> None:
    """MatMul layers with 4 MiB of weights each, then a mean and a negative axis."""
    count = total_bytes // LAYER_BYTES
    nodes = [helper.make_node("MatMul", [f"h{i}", f"w{i}"], [f"h{i + 1}"]) for i in range(count)]
    nodes += dropped_mean("pooled", f"h{count}", "index", f"h{count}", keep_self=True)
    nodes.append(helper.make_node("Softmax", ["pooled"], ["y"], axis=-1))
    inputs = [floats("h0", 8, LAYER_WIDTH), indices("index", 8, LAYER_WIDTH)]
    model = exported(helper.make_graph(nodes, "layers", inputs, [floats("y", 8, LAYER_WIDTH)]))

    random = np.random.default_rng(0)
    data = path.with_name(path.name + ".data")
    for i in range(count):
        raw = random.random(LAYER_WIDTH * LAYER_WIDTH, np.float32).tobytes()
        tensor = model.graph.initializer.add(
            name=f"w{i}", data_type=TensorProto.FLOAT, dims=[LAYER_WIDTH, LAYER_WIDTH]
        )
        if not external:
            tensor.raw_data = raw
            continue
        tensor.data_location = TensorProto.EXTERNAL
        where = {"location": data.name, "offset": i * LAYER_BYTES, "length": LAYER_BYTES}
        for key, value in where.items():
            tensor.external_data.add(key=key, value=str(value))
        with data.open("ab") as file:
            file.write(raw)
    path.write_bytes(model.SerializeToString())


def pooling(reduction: str, opset: int, rows: int, updates: int, width: int) -> onnx.ModelProto:
    """`src` scattered into `x` through an expanded index, as message passing does it."""
    nodes = [helper.make_node("Expand", ["index", "shape"], ["expanded"])]
    if reduction == "mean":
        nodes += dropped_mean("y", "x", "expanded", "src", keep_self=False)
    else:
        nodes.append(
            helper.make_node(
                "ScatterElements", ["x", "expanded", "src"], ["y"], axis=0, reduction=reduction
            )
        )
    inputs = [floats("x", rows, width), indices("index", updates, 1), floats("src", updates, width)]
    shape = numpy_helper.from_array(np.array([updates, width], np.int64), "shape")
    graph = helper.make_graph(nodes, "pooling", inputs, [floats("y", rows, width)], [shape])
    return exported(graph, opset)
