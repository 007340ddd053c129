"""Questions about products, windows, norms, resampling, recurrent layers and quantisation."""

import numpy as np
from questions import ABSENT, CONSTANT, FED, SIZES, TYPES, Question, asks, floats, ints, require

FLOATS = TYPES[:4]
WEIGHT = (CONSTANT, FED)


@asks("MatMul")
def matmul(q: Question) -> None:
    q.types()
    shape = q.shape(3, 1, 2, 4, 5)
    k = shape[-1]
    shapes = [[k, 3], [k], [*shape[:-2], k, 3], [2, *[1] * len(shape[:-2]), k, 3]]
    other = q.case("other", *[(s, {"operands.B.rank": [len(s)]}) for s in shapes])
    q.input(q.data(*shape), FED, CONSTANT)
    q.input(q.data(*other), FED, CONSTANT)
    q.dynamic()


@asks("Gemm")
def gemm(q: Question) -> None:
    q.types()
    q.input(q.data(*((4, 2) if q.flag("transA") else (2, 4))))
    q.input(q.data(*((3, 4) if q.flag("transB") else (4, 3))), *WEIGHT)
    q.attribute("alpha", None, 2.0)
    q.attribute("beta", None, 3.0)
    shapes = [(s, {"operands.C.rank": [len(s)]}) for s in ([3], [], [2, 3], [2, 1])]
    q.input(q.data(*q.case("bias", *shapes)), CONSTANT, FED, ABSENT)
    q.dynamic(beyond_the_batch=False)


@asks("Einsum")
def einsum(q: Question) -> None:
    q.types(among=[*FLOATS, "int64", "int32"])
    diagonal = {"when": "takes-diagonal"}
    single = {"operands.1.source": [ABSENT]}
    equation = q.case(
        "equation",
        *[(text, {}) for text in ("bij,bjk->bik", "ij,jk", "i,j->ij", "ij,ij->", "bij,kj->kb")],
        ("ij,jk,kb->ib", {"operands.2.source": {"not": [ABSENT]}}),
        ("ij->ji", single),
        ("bij->b", single),
        ("bii->bi", diagonal),
        ("ii", diagonal),
        ("...ij,...jk->...ik", {}),
    )
    q.set(equation=equation)
    for position, term in enumerate(equation.partition("->")[0].replace("...", "b").split(",")):
        shape = [{"b": 2, "i": 3, "j": 4, "k": 5}[letter] for letter in term]
        q.input(q.data(*shape), *([FED] if position != 1 else [FED, CONSTANT]))
    q.dynamic()


@asks("Det")
def determinant(q: Question) -> None:
    q.types()
    q.input(q.data(*[2, 3, 3][-q.rank(3, 2) :]))


def image(q: Question) -> list[int]:
    rank = q.rank(4, 3, 5)
    q.has_channels = True
    return [2, 4, *q.vary("size", [7, 6, 5], [6, 5, 4], [5, 8, 6])[: rank - 2]]


def window(q: Question, n: int, dilates: bool = True) -> list[int]:
    kernel: list[int] = q.vary("kernel", [3, 3, 3], [2, 2, 2], [3, 2, 2])[:n]
    q.per_axis("strides", 1, [2] * n, [3, 2, 1][:n])
    if dilates:
        q.per_axis("dilations", 1, [2, 1, 1][:n])
    mode = q.attribute("auto_pad", None, "SAME_UPPER", "SAME_LOWER", "VALID")
    require(
        not q.per_axis("pads", 0, [1] * 2 * n, [0] * n + [1] * n, [1] * n + [0] * n) or not mode
    )
    return kernel


@asks("Conv ConvTranspose")
def convolution(q: Question) -> None:
    q.types()
    shape = image(q)
    n = len(shape) - 2
    kernel = window(q, n)
    groups = q.case("group", (1, {}), *[(g, {"attributes.group": {"above": 1}}) for g in (2, 4)])
    q.set(group=groups)
    unwritten = (None, {"attributes.kernel_shape": {"written": False}})
    q.set(kernel_shape=q.case("kernel_shape", (kernel, {}), unwritten))
    q.input(q.data(*shape))
    q.input(q.data(4, 4 // groups, *kernel, low=-0.3, high=0.3), *WEIGHT)
    q.input(q.data(4), CONSTANT, ABSENT, FED)
    if q.op == "ConvTranspose":
        strides = q.attributes.get("strides", [1] * n)
        is_same = "SAME" in q.attributes.get("auto_pad", "")
        extra = q.per_axis("output_padding", 0, [1] + [0] * (n - 1))
        require(not extra or (strides[0] > 1 and not is_same))
        full = [(s - 1) * t + k for s, t, k in zip(shape[2:], strides, kernel, strict=True)]
        if q.per_axis("output_shape", 0, full, [size - 1 for size in full]):
            require(not q.attributes.keys() & {"pads", "dilations", "output_padding"})
    q.dynamic()


@asks("AveragePool LpPool MaxPool")
def pool(q: Question) -> None:
    q.types()
    shape = image(q)
    q.set(kernel_shape=window(q, len(shape) - 2))
    require(not q.flag("ceil_mode") or "auto_pad" not in q.attributes)
    q.input(q.data(*shape))
    if q.op == "AveragePool":
        q.flag("count_include_pad")
    elif q.op == "LpPool":
        q.attribute("p", None, 1, 3)
    else:
        q.more_outputs(2)
        require(q.outputs == 1 or q.type == "float32")
        if q.outputs > 1:
            q.flag("storage_order")
    q.dynamic()


@asks("GlobalAveragePool GlobalLpPool GlobalMaxPool")
def global_pool(q: Question) -> None:
    q.types()
    q.input(q.data(*image(q)))
    if q.op == "GlobalLpPool":
        q.attribute("p", None, 1, 3)
    q.dynamic()


@asks("MaxUnpool")
def unpool(q: Question) -> None:
    q.input(q.data(1, 2, 2, 2))
    q.input(ints(0, 3, 9, 14, 17, 22, 28, 31).reshape(1, 2, 2, 2))
    q.input(ints(1, 2, 4, 4), ABSENT, CONSTANT)
    q.set(kernel_shape=[2, 2], strides=[2, 2])


@asks("DepthToSpace SpaceToDepth")
def blocks(q: Question) -> None:
    q.types()
    q.input(q.data(2, 8, 4, 6))
    q.set(blocksize=2)
    q.attribute("mode", None, "CRD")
    q.dynamic()


@asks("Col2Im")
def columns(q: Question) -> None:
    stride = (q.per_axis("strides", 1, [2, 2]) or [1])[0]
    dilation = (q.per_axis("dilations", 1, [2, 2]) or [1])[0]
    pad = (q.per_axis("pads", 0, [1] * 4) or [0])[0]
    q.input(q.data(2, 8, ((5 + 2 * pad - dilation - 1) // stride + 1) ** 2))
    q.input(ints(5, 5), CONSTANT, FED)
    q.input(ints(2, 2), CONSTANT, FED)


@asks("CenterCropPad")
def centre(q: Question) -> None:
    q.input(q.data(5, 4, 3))
    axes = q.attribute("axes", None, [0, 1])
    q.input(ints(2, 7, 3)[: 2 if axes else 3], CONSTANT, FED)


@asks("DeformConv")
def deformable(q: Question) -> None:
    q.set(kernel_shape=[2, 2])
    side = 5 if q.per_axis("pads", 0, [1] * 4) else 3
    q.input(q.data(1, 2, 4, 4))
    q.input(q.data(3, 2, 2, 2), *WEIGHT)
    q.input(q.data(1, 8, side, side, low=-1, high=1))
    q.input(q.data(3), ABSENT, CONSTANT)
    q.input(q.data(1, 4, side, side, low=0), ABSENT, FED)


@asks("BatchNormalization GroupNormalization InstanceNormalization")
def channel_norm(q: Question) -> None:
    q.types()
    ranks = (4, 3, 5) if q.op == "InstanceNormalization" else (4, 3, 5, 2)
    q.input(q.data(*[2, 4, 3, 5, 2][: q.rank(*ranks)]))
    q.has_channels = True
    q.attribute("epsilon", None, 0.1)
    for _ in range(4 if q.op == "BatchNormalization" else 2):
        q.input(q.data(4, low=0.5), *WEIGHT)
    if q.op == "GroupNormalization":
        q.set(num_groups=2)
    q.dynamic()


@asks("LayerNormalization RMSNormalization")
def layer_norm(q: Question) -> None:
    q.types()
    shape = q.shape(3, 1, 2, 4, 5)
    axis = q.axis(len(shape))
    require(all(shape[axis:]))
    q.attribute("epsilon", None, 0.1)
    q.input(q.data(*shape))
    q.input(q.data(*shape[axis:]), *WEIGHT)
    if q.op == "LayerNormalization":
        q.input(q.data(*shape[axis:]), CONSTANT, FED, ABSENT)
        q.more_outputs(3)
    q.dynamic()


@asks("LRN MeanVarianceNormalization")
def other_norm(q: Question) -> None:
    q.types()
    q.input(q.data(2, 6, 3, 4))
    if q.op == "LRN":
        q.set(size=q.vary("size", 3, 5), alpha=0.5)
        q.attribute("beta", None, 0.4)
        q.attribute("bias", None, 2.0)
    else:
        q.attribute("axes", [0, 2, 3], [1], [2, 3])
    q.dynamic()


@asks("Resize")
def resize(q: Question) -> None:
    q.types(among=["float32", "float16", "bfloat16", "float64", "uint8", "int32", "int64"])
    rank = q.rank(4, 3, 5, 2, 1)
    shape = [2, 3, 7, 5, 4][:rank] if rank > 2 else [7, 5][:rank]
    q.has_channels = rank > 2
    leading = ([1, 2], {"when": "resizes-batch-or-channels"})
    axes = q.case("resized", (list(range(2 * (rank > 2), rank)), {}), leading)
    require(axes[-1] < rank)
    mode = q.attribute("mode", "nearest", "linear", "cubic", None)
    require(mode is None or "float" in q.type)
    transformation = q.attribute(
        "coordinate_transformation_mode",
        *("asymmetric", None, "align_corners", "pytorch_half_pixel"),
        *("half_pixel_symmetric", "tf_crop_and_resize"),
    )
    require(transformation != "half_pixel_symmetric" or q.opset >= 19)
    if mode is None:
        q.attribute("nearest_mode", "floor", None, "ceil", "round_prefer_ceil")
    else:
        q.flag("antialias")
    if mode == "cubic":
        q.attribute("cubic_coeff_a", None, -0.5)
        q.flag("exclude_outside")
    fraction = {"when": "scale-is-no-whole-number"}
    scale = q.case("scale", (2, {}), *[(s, fraction) for s in (1.7, 0.6, 0.5, 0.26)], (3, {}))
    named = q.case("axes", (None, {}), (axes, {"attributes.axes": {"written": True}}))
    q.set(axes=named)
    by_scales = (True, {"operands.sizes.source": [ABSENT]})
    has_scales = q.case("by", by_scales, (False, {"operands.sizes.source": {"not": [ABSENT]}}))
    policies = (None, "not_larger", "not_smaller")
    keeps_ratio = not has_scales and q.attribute("keep_aspect_ratio_policy", *policies)
    if keeps_ratio and not named:  # The other axes are scaled too, and round to 1.
        shape, scale = [size if i in axes else 1 for i, size in enumerate(shape)], 0.8
    scales = floats([scale if axis in axes else 1 for axis in range(rank)])
    sizes = np.maximum(scales * shape, 1).astype(np.int64)
    listed = named or list(range(rank))
    q.input(q.data(*shape))
    if transformation == "tf_crop_and_resize":
        q.attribute("extrapolation_value", None, 9.0)
        ends = [[(0.2, 1.1)[end] if axis in axes else end for axis in listed] for end in (0, 1)]
        q.input(floats(ends).ravel(), CONSTANT)
    else:
        q.input(floats([]), ABSENT if q.opset >= 13 else CONSTANT)
    if has_scales:
        q.input(scales[listed], CONSTANT, FED)
    else:
        q.input(floats([]), ABSENT if q.opset >= 13 else CONSTANT)
        sizes[axes[-1]] += 3 * bool(keeps_ratio and named)
        q.input(sizes[listed], CONSTANT, SIZES, FED)
    q.dynamic()


@asks("GridSample")
def grid_sample(q: Question) -> None:
    q.types(among=FLOATS)
    n = q.rank(4, 5) - 2
    q.has_fixed_last_axis = True
    require(n == 2 or q.opset >= 20)
    spellings = [["bilinear", "linear"], ["nearest"], ["bicubic", "cubic"]]
    mode = q.case("mode", *[(words, {"attributes.mode": words}) for words in spellings])
    require(n == 2 or "cubic" not in mode)
    q.set(mode=mode[0 if q.opset < 20 else -1])
    q.attribute("padding_mode", None, "border", "reflection")
    q.flag("align_corners")
    q.input(q.data(2, 3, *[5, 6, 4][:n]))
    q.input(q.data(2, *[4, 3, 2][:n], n, low=-1.6, high=1.6), FED, CONSTANT)
    q.dynamic()


@asks("AffineGrid")
def affine_grid(q: Question) -> None:
    q.types()
    n = q.vary("dimensions", 2, 3)
    q.flag("align_corners")
    q.input(q.data(2, n, n + 1))
    q.input(ints(2, 3, 4, 5, 2)[: n + 2], CONSTANT, SIZES, FED)


@asks("RoiAlign")
def roi_align(q: Question) -> None:
    q.types(among=["float32", "float16", "float64"])
    q.attribute("mode", None, "max")
    q.attribute("coordinate_transformation_mode", None, "output_half_pixel")
    q.attribute("sampling_ratio", 2, None)
    scale = q.attribute("spatial_scale", None, 0.25) or 1
    q.set(output_height=2, output_width=3)
    q.input(q.data(2, 3, 8, 7))
    q.input(q.typed(np.array([[1, 0.5, 5.5, 6], [2, 3, 2.5, 3.25], [-2, -1, 9, 7]]) / scale))
    q.input(ints(1, 0, 1))
    q.dynamic()


@asks("NonMaxSuppression")
def suppression(q: Question) -> None:
    q.flag("center_point_box")
    classes = q.vary("classes", 1, 2)
    q.input(floats([[[1, 1, 4, 4], [1, 1.2, 4, 4.1], [9, 9, 12, 12], [30, 30, 32, 33]]]))
    scores = floats([[[0.9, 0.8, -0.3, 0.2], [0.1, 0.7, 0.6, -0.9]]])
    q.input(scores[:, :classes])
    huge = (2**63 - 1, {"operands.max_output_boxes_per_class.values": {"above": 2**31 - 1}})
    shape = q.case("settings", ([1], {}), ([], {"operands.any.rank": [0]}))
    q.input(np.full(shape, q.case("most", (3, {}), (2, {}), huge)), CONSTANT, FED)
    q.input(np.full(shape, 0.5, np.float32), CONSTANT, FED)
    negative = (-0.5, {"operands.score_threshold.values": {"below": 0}})
    q.input(
        np.full(shape, q.case("least", (0.15, {}), negative), np.float32), CONSTANT, ABSENT, FED
    )


@asks("GRU LSTM RNN")
def recurrent(q: Question) -> None:
    q.types()
    gates = {"RNN": 1, "GRU": 3, "LSTM": 4}[q.op]
    ways = 2 if q.attribute("direction", None, "reverse", "bidirectional") == "bidirectional" else 1
    usual = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}[q.op]
    others = [[first, *usual[1:]] * ways for first in ("Relu", "HardSigmoid")]
    q.attribute("activations", None, *others, also=[usual, usual * 2])
    q.attribute("clip", None, 0.3)
    q.set(hidden_size=5)
    if q.op != "RNN":
        q.flag("linear_before_reset" if q.op == "GRU" else "input_forget")
    batch_first = q.flag("layout")
    # Only ONNX's own evaluator takes that layout, and it ignores these.
    require(not batch_first or not q.attributes.keys() & {"activations", "clip", "input_forget"})
    q.input(q.data(*((2, 4, 3) if batch_first else (4, 2, 3))))
    for shape in ([3], [5]):
        q.input(q.data(ways, gates * 5, *shape, low=-0.5, high=0.5), *WEIGHT)
    q.input(q.data(ways, gates * 10, low=-0.5, high=0.5), CONSTANT, ABSENT, FED)
    require(not q.input(ints(4, 2).astype(np.int32), ABSENT, FED, CONSTANT) or not batch_first)
    for _ in range(2 if q.op == "LSTM" else 1):
        q.input(q.data(*((2, ways, 5) if batch_first else (ways, 2, 5))), ABSENT, FED, CONSTANT)
    if q.op == "LSTM":
        q.input(q.data(ways, 15), ABSENT, CONSTANT)
    most = 3 if q.op == "LSTM" else 2
    q.outputs = q.case("outputs", (most, {"outputs": {"above": 1}}), (1, {"outputs": [1]}))
    q.dynamic(beyond_the_batch=False)


@asks("Attention")
def attention(q: Question) -> None:
    q.types(among=FLOATS)
    is_packed = q.rank(4, 3) == 3
    shared = q.vary("heads", 6, 3)
    for heads, tokens in ((6, 3), (shared, 5), (shared, 5)):
        q.input(
            q.data(
                *((2, tokens, heads * 8) if is_packed else (2, heads, tokens, 8)), low=-1, high=1
            )
        )
    if is_packed:
        q.set(q_num_heads=6, kv_num_heads=shared)
    q.flag("is_causal")
    q.attribute("scale", None, 0.7)
    q.attribute("softcap", None, 0.5)
    past = q.case("past", (0, {}), (2, {"operands.past_key.source": {"not": [ABSENT]}}))
    mask = q.data(3, 5 + past)
    boolean = ((mask > -1) | (np.arange(5 + past) == 0), {"operands.attn_mask.type": ["bool"]})
    q.input(q.case("mask", (mask, {}), boolean), ABSENT, FED)
    for _ in range(past):
        q.input(q.data(2, shared, past, 8))
    q.outputs = 1 + past
    q.dynamic(beyond_the_batch=False)


@asks("RotaryEmbedding")
def rotary(q: Question) -> None:
    q.types()
    is_packed = q.rank(4, 3) == 3
    q.set(num_heads=2 if is_packed else None)
    q.flag("interleaved")
    half = (q.attribute("rotary_embedding_dim", None, 4) or 8) // 2
    q.input(q.data(*((2, 3, 16) if is_packed else (2, 2, 3, 8))))
    has_positions = q.case(
        "positions", (True, {}), (False, {"operands.position_ids.source": [ABSENT]})
    )
    for _ in range(2):
        q.input(q.data(*((6,) if has_positions else (2, 3)), half), *WEIGHT)
    if has_positions:
        q.input(q.random.integers(0, 6, (2, 3)))
    q.dynamic(beyond_the_batch=False)


@asks("DFT")
def fourier(q: Question) -> None:
    q.types(among=["float32", "float16", "float64"])
    shape = q.vary("size", [2, 8, 4], [2, 6, 5])[: q.rank(4, 3) - 1]
    q.has_fixed_last_axis = True
    is_inverse, is_onesided = q.flag("inverse"), q.flag("onesided")
    parts = 2 if is_inverse else q.vary("parts", 1, 2)
    require(is_inverse or parts == 1 or not is_onesided)
    q.input(q.data(*shape, parts))
    q.input(np.int64(q.vary("length", 4, 10)), ABSENT, CONSTANT, FED)
    axis = q.case("axis", (1, {}), (len(shape) - 1, {}), (-2, {"when": "negative-axis"}))
    if q.opset < 20:
        q.set(axis=axis)
    else:
        q.input(np.int64(axis), CONSTANT, ABSENT, FED)
    q.dynamic(beyond_the_batch=False)


@asks("STFT")
def short_fourier(q: Question) -> None:
    q.input(q.data(2, 24, 1))
    q.attribute("onesided", 1, 0)
    q.input(np.int64(4), CONSTANT, FED)
    has_window = q.input(q.data(8, low=0, high=1), CONSTANT, FED, ABSENT)
    require(q.input(np.int64(8), CONSTANT, ABSENT) or has_window)
    q.dynamic(beyond_the_batch=False)


@asks("DequantizeLinear QuantizeLinear")
def quantisation(q: Question) -> None:
    position = 0 if q.op == "DequantizeLinear" else 2
    stored = q.types(position, among=["int8", "uint8", "int32", "int16"])
    per_axis = {"operands.1.rank": [1]}
    blocked = {"attributes.block_size": {"above": 0}}
    form = q.case(
        "scales", ("one", {}), (1, per_axis), (0, per_axis), (-1, per_axis), ("blocks", blocked)
    )
    shape = [] if form == "one" else [3, 2, 2] if form == "blocks" else [[3, 4, 2][form]]
    q.set(axis=form if isinstance(form, int) else None, block_size=2 if form == "blocks" else None)
    scale = 2.0 ** q.random.integers(-2, 2, shape)
    halves = (np.arange(24).reshape(3, 4, 2) - 9) / 2
    if position == 0:
        q.input(q.typed(2 * halves), FED, CONSTANT)
    else:
        q.input(np.float32(np.where(halves == 7, 900, halves)))
    q.input(np.float32(scale), CONSTANT, FED)
    zero = q.case("zero point", (0, {}), (3, {"operands.2.values": {"not": [0]}}))
    require(stored != "int32" or not zero)
    is_there = q.input(q.typed(np.full(shape, zero)), CONSTANT, ABSENT)
    require(is_there or position == 0 or stored == "uint8")
    q.dynamic(beyond_the_batch=False)


@asks("DynamicQuantizeLinear")
def dynamic_quantisation(q: Question) -> None:
    q.input(q.data(3, 4))
    q.outputs = 3


@asks("ConvInteger MatMulInteger QLinearConv QLinearMatMul")
def integer_product(q: Question) -> None:
    q.types(among=["uint8", "int8"])
    is_conv = "Conv" in q.op
    x, w = (q.data(1, 2, 5, 5), q.data(3, 2, 2, 2)) if is_conv else (q.data(2, 4), q.data(4, 3))
    if is_conv:
        q.set(kernel_shape=[2, 2])
        q.per_axis("pads", 0, [1] * 4)
    zero, scale = q.typed(1), np.float32(0.37)
    q.input(x)
    if q.op.endswith("Integer"):
        q.input(w, *WEIGHT)
        q.input(zero, CONSTANT, ABSENT, FED)
        q.input(zero, CONSTANT, ABSENT)
    else:
        for operand in (scale, zero, w, scale, zero, scale, q.typed(40)):
            q.input(operand, CONSTANT)


@asks("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def loss(q: Question) -> None:
    extra = [2] * (q.rank(2, 3) - 2)
    q.input(q.data(4, 3, *extra))
    q.input(np.arange(4 * 2 ** len(extra)).reshape(4, *extra) % 3)
    q.input(q.data(3, low=0.5), ABSENT, CONSTANT)
    q.attribute("reduction", None, "sum", "none")
    q.attribute("ignore_index", None, 1)


@asks("TensorScatter")
def tensor_scatter(q: Question) -> None:
    q.input(q.data(2, 2, 5, 3))
    q.input(q.data(2, 2, 2, 3))
    mode = q.attribute("mode", None, "circular")
    q.input(ints(1, 4 if mode else 3), FED, ABSENT)
