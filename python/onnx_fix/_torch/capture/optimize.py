"""The exporter's optimizer, without the steps that lose something.

Left out are its rules that drop `+ 1e-8` and `* 1.00001`, that delete the views around a matrix
product or the reduction of a scatter, and that pad a dilated convolution wrongly. So is the one
that joins two Slices, whose time is the square of their number. Equal nodes are merged only if they
came from equal calls.
"""

from __future__ import annotations

import re
from typing import Any

import onnx_ir as ir
from onnx_ir.passes import common as passes
from onnxscript import optimizer, rewriter
from onnxscript.rewriter import onnx_fusions, pattern
from onnxscript.rewriter.rules import common

KEPT_RULES = """
    dropout_zero dropout_inference cast_constant_of_shape cast_constant_of_shape_without_value
    collapse_slice collapse_slice2 materialize_reshape_shape min_min max_max min_max max_min
    successive_clip_relu successive_relu_clip successive_relu successive_clip cast_cast no_op_cast
    no_op_expand flatten_to_reshape reshape_reshape no_op_transpose transpose_transpose
    unsqueeze_unsqueeze squeeze_reshape_1d no_op_dynamic_scatter_nd fuse_pad_into_conv
    fuse_batchnorm_into_conv fuse_batchnorm_into_conv_transpose fuse_batchnorm_into_gemm
    remove_optional_bias_from_conv remove_optional_bias_from_conv_transpose
    remove_optional_bias_from_gemm"""
# These operators only move or describe elements, so it does not matter which call they came from.
PLUMBING = re.compile(
    "Cast(Like)?|Concat|Expand|Gather|Range|(Res|S)hape|Slice|(Uns|S)queeze|Transpose"
)


def exact_no_op_rules() -> list[Any]:
    def rule(op_type: str, neutral: int) -> Any:
        constant = pattern.Constant(neutral, rel_tol=0, abs_tol=0)
        return pattern.RewriteRule(
            lambda op, x: getattr(op, op_type)(x, constant), lambda op, x: op.Identity(x)
        )

    return [*rule("Add", 0).commute(), *rule("Mul", 1).commute(), rule("Sub", 0), rule("Div", 1)]


def merge_key(node: ir.Node) -> Any:
    """Nodes with equal keys can be merged. None for a node that must not be.

    A pool is never merged, since it may be an adaptive pool that only looks like a plain one.
    """
    kinds = (ir.AttributeType.GRAPH, ir.AttributeType.GRAPHS, ir.AttributeType.TENSORS)
    if (
        re.search("Pool|Random|Bernoulli|Multinomial|Dropout", node.op_type)
        or node.domain
        or any(attribute.type in kinds for attribute in node.attributes.values())
    ):
        return None
    call = node.metadata_props.get("pkg.torch.onnx.fx_node", "").partition(" = ")[2]
    return (
        node.op_type,
        tuple(map(id, node.inputs)),
        len(node.outputs),
        tuple(
            (name, a.value.dtype, str(a.value.shape), a.value.tobytes())
            if a.type == ir.AttributeType.TENSOR
            else (name, repr(a.value))
            for name, a in sorted(node.attributes.items())
        ),
        "" if PLUMBING.fullmatch(node.op_type) else re.sub(r"%\w+", "%", call),
    )


def merge_equal_calls(graph: ir.Graph) -> None:
    first: dict[Any, ir.Node] = {}
    for node in graph:
        key = merge_key(node)
        kept = node if key is None else first.setdefault(key, node)
        if kept is not node and not any(output.is_graph_output() for output in node.outputs):
            ir.convenience.replace_all_uses_with(node.outputs, kept.outputs)
            graph.remove(node, safe=True)


def optimize(model: ir.Model, *, rewrites: bool) -> None:
    """Without `rewrites`, it only folds constants."""
    # A rule that this release of onnxscript lacks costs only a node or two.
    kept = [rule for name in KEPT_RULES.split() if (rule := getattr(common, f"{name}_rule", None))]
    passes.InlinePass()(model)
    for _ in range(2):
        optimizer.fold_constants(model, onnx_shape_inference=True)
        if rewrites:
            rewriter.RewritePass([*exact_no_op_rules(), *kept])(model)
        passes.RemoveUnusedNodesPass()(model)
    ir.passes.Sequential(
        passes.RemoveUnusedFunctionsPass(),
        passes.RemoveUnusedOpsetsPass(),
        passes.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0),
        passes.LiftSubgraphInitializersToMainGraphPass(),
        passes.DeduplicateInitializersPass(),
    )(model)
    merge_equal_calls(model.graph)
    passes.OutputFixPass()(model)
    passes.NameFixPass()(model)
    if rewrites:
        onnx_fusions.fuse(model)
