"""Questions about elementwise operators, reductions, shapes and indexing."""

import numpy as np
from onnx import numpy_helper
from questions import ABSENT, CONSTANT, FED, SIZES, TYPES, Question, asks, ints, require, type_code

ANY_RANK = (3, 0, 1, 2, 4, 5)
NO_SCALAR = (3, 1, 2, 4, 5)
FLOATS = TYPES[:4]
RANGES = {
    "Acos Asin Atanh": (-0.9, 0.9),
    "Acosh": (1.1, 4),
    "Log Reciprocal Sqrt": (0.3, 4),
    "Tan": (-1.2, 1.2),
}
SATURATING = "Celu Elu Erf Gelu HardSigmoid HardSwish Mish Selu Sigmoid Softplus Swish Tanh"
PARAMETERS = {"alpha": 0.7, "beta": 0.3, "gamma": 1.4, "bias": 0.4, "lambd": 0.9}


@asks(
    f"{' '.join(RANGES)} {SATURATING} Abs Asinh Atan BitwiseNot Ceil Cos Cosh Exp Floor Identity "
    "IsInf IsNaN LeakyRelu Neg Not Relu Round Shrink Sign Sin Sinh Softsign ThresholdedRelu"
)
def unary(q: Question) -> None:
    q.types(among=FLOATS if q.op in ("Erf", "Shrink") else TYPES)
    low, high = next((ends for ops, ends in RANGES.items() if q.op in ops.split()), (-3, 3))
    x = q.data(*q.shape(*ANY_RANK), low=low, high=high)
    special: list[float] = {"Round": [0.5, 1.5, -2.5], "Sign": [0.0]}.get(q.op, [])
    special = [100, -100] if q.op in SATURATING.split() else special
    special = [np.nan, np.inf, -np.inf] if q.op.startswith("Is") else special
    x.flat[: min(len(special), x.size)] = special[: x.size]
    q.input(x)
    for name in sorted(q.schema.attributes.keys() & PARAMETERS.keys()):
        q.attribute(name, None, PARAMETERS[name])
    if q.op == "Gelu":
        q.attribute("approximate", None, "tanh")
    if q.op == "IsInf":
        q.flag("detect_negative")
        q.flag("detect_positive")
    q.dynamic(beyond_the_batch=False)


@asks(
    "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less "
    "LessOrEqual Max Mean Min Mod Mul Or Pow PRelu Sub Sum Xor"
)
def binary(q: Question) -> None:
    q.types(among=["uint8"] if q.op == "BitShift" else TYPES)
    shape = q.shape(*ANY_RANK)
    lower = {"operands.1.rank": [1]}
    other = q.case(
        "broadcast",
        (shape, {}),
        ([], {"operands.1.rank": [0]}),
        (shape[-1:], lower),
        ([*shape[1:2], *[1] * len(shape[2:])], {"operands.1.sizes": [1]}),
        ([2, *shape], {"when": "second-input-has-higher-rank"}),
    )
    require(q.op != "PRelu" or len(other) <= len(shape))
    a = q.data(*shape, low=0.3 if q.op == "Pow" and "float" in q.type else -2)
    b = q.data(*other, low=0.1 if q.op in ("Pow", "BitShift") else -2, high=1.4)
    if q.op in ("Div", "Mod"):
        b = np.where(np.abs(b) < 0.3, q.typed(3), b)
    elif a.shape == b.shape and a.size:
        b.flat[0] = abs(a.flat[0]) if q.op in ("Pow", "BitShift") else a.flat[0]
    if q.op == "Pow":  # Runtimes have shortcuts for these.
        exponents = [(n, {"operands.Y.values": [n]}) for n in (2, 3, 1)]
        b = q.typed(np.full(b.shape, n)) if (n := q.case("exponent", (0, {}), *exponents)) else b
        other_type = q.case("exponent type", (False, {}), (True, {"when": "types-differ"}))
        b = b.astype(np.int64 if q.type != "int64" else np.int32) if other_type else b
    if q.op == "Mod":
        require(q.flag("fmod") or "int" in q.type)
    if q.op == "BitShift":
        q.attribute("direction", "LEFT", "RIGHT")
    q.input(a, FED, CONSTANT)
    q.input(b, *((CONSTANT, FED) if q.op in ("Pow", "PRelu") else (FED, CONSTANT)))
    if q.op in ("Max", "Mean", "Min", "Sum"):
        q.input(q.data(*shape), ABSENT, FED)
    q.dynamic(beyond_the_batch=False)


@asks("Where")
def where(q: Question) -> None:
    q.types(1)
    shape = q.shape(*ANY_RANK)
    q.input(q.random.random(shape) < 0.5, FED, CONSTANT)
    for position in (1, 2):
        scalar = (shape[:0], {f"operands.{position}.rank": [0]})
        q.input(q.data(*q.case(f"shape {position}", (shape, {}), scalar)), FED, CONSTANT)
    q.dynamic()


@asks("Clip")
def clip(q: Question) -> None:
    q.types()
    q.input(q.data(*q.shape(*ANY_RANK)))
    q.input(q.typed(-1), CONSTANT, FED, ABSENT)
    q.input(q.typed(1), CONSTANT, FED, ABSENT)
    q.dynamic(beyond_the_batch=False)


@asks("Cast CastLike")
def cast(q: Question) -> None:
    q.types()
    names = ["float16", *(name for name in TYPES if name not in ("float16", "bfloat16"))]
    to = q.case("to", *[(name, {"operands.output.type": [name]}) for name in names[1:] + names[:1]])
    q.input(q.data(*q.shape(3, 0, 1), low=0 if to == "uint8" else -3, high=3))
    q.returns_sizes = True
    if q.op == "Cast":
        q.set(to=type_code(to))
    else:
        q.input(np.zeros(1, to), CONSTANT, FED)


@asks("Dropout")
def dropout(q: Question) -> None:
    q.types()
    q.input(q.data(2, 3))
    q.input(np.float32(0.3), ABSENT, CONSTANT)
    q.more_outputs(2)


@asks(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
    "ReduceSum ReduceSumSquare"
)
def reduction(q: Question) -> None:
    q.types(among=FLOATS if "Log" in q.op or q.op in ("ReduceL2", "ReduceMean") else TYPES)
    shape = q.shape(*ANY_RANK)
    low, high = {"ReduceLogSum": (0.2, 2), "ReduceLogSumExp": (90, 110)}.get(q.op, (-1.4, 1.4))
    q.input(q.data(*shape, low=low, high=high))
    last = len(shape) - 1
    negative = ([-1], {"when": "negative-axis"})
    axes = q.case("axes", ([last], {}), ([0], {}), negative, ([0, last], {}), ([1], {}))
    require(len(set(axes)) == len(axes))
    q.flag("keepdims")
    if "axes" in q.schema.attributes:
        q.set(axes=axes if shape else None)
    else:
        is_there = q.input(ints(*axes), *((CONSTANT, ABSENT, FED) if shape else (ABSENT,) * 3))
        require(not (q.flag("noop_with_empty_axes") and not is_there and q.op != "ReduceSum"))
    q.dynamic()


@asks("ArgMax ArgMin")
def arg_extreme(q: Question) -> None:
    q.types()
    shape = q.shape(*NO_SCALAR)
    require(shape[q.axis(len(shape))])
    q.input(q.typed(q.random.integers(0, 3, shape)))
    q.flag("keepdims")
    q.flag("select_last_index")
    q.dynamic()


@asks("Hardmax LogSoftmax LpNormalization Softmax")
def along_an_axis(q: Question) -> None:
    q.types()
    shape = q.shape(*NO_SCALAR)
    q.axis(len(shape))
    x = q.data(*shape)
    q.input(q.typed(x + 100) if "Softmax" in q.op else x)
    if q.op == "LpNormalization":
        q.attribute("p", None, 1)
    q.dynamic()


@asks("CumSum CumProd")
def cumulative(q: Question) -> None:
    q.types()
    q.input(q.data(*q.shape(*NO_SCALAR)))
    q.input(q.case("axis", (0, {}), (1, {}), (-1, {"when": "negative-axis"})), CONSTANT, FED)
    q.flag("exclusive")
    q.flag("reverse")
    q.dynamic()


@asks("TopK")
def top_k(q: Question) -> None:
    """Unsorted results may come in any order, so there is only one."""
    q.types(among=["float32", "float16", "float64", "int64", "int32"])
    shape = q.shape(*NO_SCALAR)
    q.axis(len(shape))
    q.input(q.typed(q.random.permutation(int(np.prod(shape))).reshape(shape) - 9))
    q.flag("largest")
    q.input(ints(2 if q.flag("sorted") else 1), CONSTANT, SIZES, FED)
    q.outputs = 2
    q.dynamic()


@asks("NonZero Shape Size Unique")
def survey(q: Question) -> None:
    q.types()
    q.input(q.typed(q.random.integers(-1, 3, q.shape(*(ANY_RANK if "S" in q.op else NO_SCALAR)))))
    q.returns_sizes = q.op in ("Shape", "Size")
    if q.op == "Shape":
        q.attribute("start", None, 1, -1)
        q.attribute("end", None, 2, -1)
    if q.op == "Unique":
        q.flag("sorted")
        q.attribute("axis", None, 0, -1)
        q.more_outputs(4)
    q.dynamic()


@asks("Reshape")
def reshape(q: Question) -> None:
    q.types()
    shape = q.shape(*ANY_RANK)
    count = int(np.prod(shape))
    q.input(q.data(*shape))
    target = q.case(
        "target",
        ([1, count], {}),
        ([-1, 1], {"operands.shape.values": [-1]}),
        ([0, 1, -1], {"operands.shape.values": [0]}),
        ([count], {"operands.reshaped.rank": [1]}),
        ([], {"operands.reshaped.rank": [0]}),
    )
    require(target or count == 1)
    q.flag("allowzero")
    q.input(ints(*target), CONSTANT, SIZES, FED)
    q.dynamic()
    # The shape must fit at every size.
    if q.operands[1][1] == SIZES:
        q.operands[1], q.dynamic_axes = (ints(*shape[::-1]), SIZES), q.dynamic_axes or 1
    else:
        require(not q.dynamic_axes or -1 in target)


@asks("Flatten Transpose")
def reorder(q: Question) -> None:
    q.types()
    shape = q.shape(*NO_SCALAR)
    q.input(q.data(*shape))
    if q.op == "Flatten":
        q.axis(len(shape))
    else:
        rolled = [*range(1, len(shape)), 0]
        q.set(perm=q.case("perm", (rolled, {}), (None, {"attributes.perm": [""]})))
    q.dynamic()


@asks("Squeeze Unsqueeze")
def unit_axes(q: Question) -> None:
    q.types()
    shape = q.shape(*(NO_SCALAR if q.op == "Squeeze" else (3, 0, 1, 2, 4)))
    last = len(shape) - (q.op == "Squeeze")
    several = {"operands.axes.sizes": {"above": 1}}
    unsorted = ([last, 0], {"when": "axes-are-unsorted"})
    axes = q.case(
        "axes", ([last], {}), ([-1], {"when": "negative-axis"}), ([0, last], several), unsorted
    )
    require(len(set(axes)) == len(axes))
    for axis in axes if q.op == "Squeeze" else []:
        shape[axis] = 1
    q.input(q.data(*shape))
    if "axes" in q.schema.attributes:
        q.set(axes=axes)
    else:
        q.input(ints(*axes), CONSTANT, FED, *[ABSENT] * (q.op == "Squeeze"))
    q.dynamic(beyond_the_batch=False)


@asks("Concat")
def concat(q: Question) -> None:
    q.types()
    shape = q.shape(*NO_SCALAR)
    q.axis(len(shape), first=0)
    q.input(q.data(*shape))
    q.input(q.data(*shape), FED, CONSTANT, ABSENT)
    q.dynamic()


@asks("Split")
def split(q: Question) -> None:
    q.types()
    shape = q.shape(*NO_SCALAR)
    axis = q.axis(len(shape))
    shape[axis] = q.vary("length", 6, 5)
    q.input(q.data(*shape))
    q.outputs = 2
    if "split" in q.schema.attributes:
        q.set(split=[2, shape[axis] - 2])
    elif not q.input(ints(2, shape[axis] - 2), CONSTANT, ABSENT, SIZES, FED) and q.opset >= 18:
        q.set(num_outputs=2)
    q.dynamic()


@asks("Slice")
def slice_(q: Question) -> None:
    q.types()
    shape = q.shape(*NO_SCALAR)
    axis = q.case("axis", (len(shape) - 1, {}), (0, {}), (-1, {"when": "negative-axis"}))
    shape[axis] = 7
    q.input(q.data(*shape))
    backwards = {"operands.steps.values": {"below": 0}}
    step = q.case(
        "step",
        (1, {}),
        (2, {"operands.steps.values": {"above": 1}}),
        (-1, backwards),
        (-2, backwards),
    )
    far = 2**63 - 1
    start, end = q.vary("ends", (1, 5), (-5, -1), (2, far), (-99, 99))
    start, end = (start, end) if step > 0 else (min(end, 99), -far if end == far else start)
    q.input(ints(start), CONSTANT, SIZES, FED)
    q.input(ints(end), CONSTANT, SIZES, FED)
    require(q.input(ints(axis), CONSTANT, FED, ABSENT) or axis == 0)
    require(q.input(ints(step), CONSTANT, FED, ABSENT) or step == 1)
    q.dynamic()


@asks("Expand Tile")
def repeat(q: Question) -> None:
    q.types()
    shape = q.shape(*(ANY_RANK if q.op == "Expand" else NO_SCALAR))
    target = [2, 1, 3, 1, 2][: len(shape)]
    if q.op == "Expand":
        shape[-1:] = [1] * bool(shape)
        full = [*shape[:-1], 3]
        target = q.vary("target", full, [2, *full], [3], [*[1] * len(shape[:-1]), 3])
    q.input(q.data(*shape), FED, CONSTANT)
    q.input(ints(*target), CONSTANT, SIZES, FED)
    # Runtimes take a dynamic size to be no 1.
    require(q.op == "Tile" or q.operands[1][1] != SIZES or 1 not in target)
    q.dynamic()


@asks("Pad")
def pad(q: Question) -> None:
    q.types()
    shape = [3, 4, 5, 4, 3][: q.rank(4, 1, 2, 3, 5)]
    q.input(q.data(*shape))
    mode = q.attribute("mode", None, "reflect", "edge", "wrap")
    require(mode != "wrap" or q.opset >= 19)
    before = q.case("crops", (1, {}), (-1, {"operands.pads.values": {"below": 0}}))
    require(before > 0 or mode is None)
    axis = q.vary("axis", len(shape) - 1, 0, -1)
    names_axes = q.case("axes", (False, {}), (True, {"operands.axes.source": {"not": [ABSENT]}}))
    pads = np.zeros((2, len(shape)), np.int64)
    pads[:, axis] = before, 2
    q.input(pads[:, axis] if names_axes else pads.ravel(), CONSTANT, FED)
    q.input(q.typed(3), ABSENT, CONSTANT, FED)
    if names_axes:
        q.input(ints(axis), CONSTANT, FED)
    q.dynamic()


@asks("Trilu")
def trilu(q: Question) -> None:
    q.types()
    shape = q.shape(3, 2, 4)
    shape[-2] *= q.vary("tall", 1, 3)
    q.input(q.data(*shape))
    q.flag("upper")
    q.input(q.vary("k", 1, -1), ABSENT, CONSTANT, FED)
    q.dynamic()


def positions(q: Question, size: int, *shape: int) -> None:
    """Distinct along the first axis, unless that is longer than `size`."""
    found = q.random.integers(0, size, (1, *shape[1:])) + np.arange(
        shape[0] if shape else 1
    ).reshape(-1, *[1] * len(shape[1:]))
    add_indices(q, (found % size).reshape(shape), size)


def add_indices(q: Question, indices: np.ndarray, sizes: object) -> None:
    """Fed ones are negative, since no file shows that they never are."""
    is_negative = q.case("negative", (False, {}), (True, {"when": "indices-may-be-negative"}))
    indices = indices - sizes if is_negative else indices
    if "Tind" in [c.type_param_str for c in q.schema.type_constraints]:
        narrow = (np.int32, {"parameter": "Tind", "types": ["int32"]})
        indices = indices.astype(q.case("index type", (np.int64, {}), narrow))
    q.input(indices, FED, CONSTANT)


@asks("Gather")
def gather(q: Question) -> None:
    q.types()
    shape = q.shape(*NO_SCALAR)
    size = shape[q.axis(len(shape))]
    require(size)
    q.input(q.data(*shape), FED, CONSTANT)
    ranks = [([3, 2][:rank], {"operands.indices.rank": [rank]}) for rank in (1, 0, 2)]
    positions(q, size, *q.case("indices", *ranks))
    q.dynamic()


@asks("GatherElements ScatterElements")
def by_elements(q: Question) -> None:
    q.types()
    shape = q.shape(*NO_SCALAR)
    axis = q.axis(len(shape))
    require(shape[axis])
    q.input(q.data(*shape), FED, CONSTANT)
    is_gather = q.op == "GatherElements"
    reduces = is_gather or q.attribute("reduction", None, "add", "mul", "max", "min")
    require(reduces not in ("max", "min") or q.opset >= 18)
    longer, narrower = {"when": "indices-may-be-longer"}, {"when": "indices-are-narrower"}
    form = q.case(
        "indices", ("same", {}), ("shorter", {}), ("longer", longer), ("narrower", narrower)
    )
    require((reduces or form != "longer") and (len(shape) > 1 or form != "narrower"))
    picked = [max(size - 1, 0) for size in shape] if form == "narrower" else list(shape)
    picked[axis] = shape[axis] + {"shorter": -1, "longer": 2}.get(form, 0)
    order = np.argsort(q.random.random(picked), axis)
    add_indices(q, (order // 2 if reduces else order) % shape[axis], shape[axis])
    if not is_gather:
        q.input(q.data(*picked, low=-1, high=1), FED, CONSTANT)
    q.dynamic()


@asks("GatherND ScatterND")
def by_tuples(q: Question) -> None:
    q.types()
    shape = [3, 3, 4, 2][: q.rank(3, 1, 2, 4)]
    q.input(q.data(*shape), FED, CONSTANT)
    is_gather = q.op == "GatherND"
    q.has_fixed_last_axis = True
    batch = int(is_gather and q.flag("batch_dims"))
    reduces = not is_gather and q.attribute("reduction", None, "add", "mul", "max", "min")
    require(reduces not in ("max", "min") or q.opset >= 18)
    depth = q.vary("depth", 1, 2)
    require(batch + depth <= len(shape))
    tuples = np.array([[2, 1], [0, 2], [2, 1] if reduces else [1, 0]])[:, :depth]
    tuples = q.case(
        "tuples", (tuples, {}), (tuples[:, None], {"operands.indices.rank": {"above": 2}})
    )
    add_indices(q, tuples, shape[batch : batch + depth])
    if not is_gather:
        q.input(q.data(*tuples.shape[:-1], *shape[depth:]), FED, CONSTANT)
    q.dynamic()


@asks("OneHot")
def one_hot(q: Question) -> None:
    rank = q.rank(2, 1)
    q.attribute("axis", None, 0, 1)
    is_negative = q.vary("negative", False, True)
    q.input(q.random.integers(0, 4, [3, 2][:rank]) - 4 * is_negative)
    q.input(np.int64(4), CONSTANT, FED)
    q.types(2, among=["float32", "int64", "int32", "float16"])
    q.input(q.typed([2, 5]), CONSTANT, FED)
    q.dynamic()


@asks("Compress")
def compress(q: Question) -> None:
    q.types()
    q.input(q.data(3, 3))
    q.attribute("axis", 0, 1, -1, None)
    q.input([True, False, True], FED, CONSTANT)


@asks("ReverseSequence")
def reverse_sequence(q: Question) -> None:
    q.types()
    q.input(q.data(3, 3, 2))
    q.set(batch_axis=int(not q.flag("time_axis")))
    q.input(ints(3, 1, 2), FED, CONSTANT)
    q.dynamic()


@asks("ConstantOfShape")
def constant_of_shape(q: Question) -> None:
    names = [name for name in TYPES if name != "bfloat16"]
    name = q.case("type", *[(name, {"operands.output.type": [name]}) for name in names])
    scalar, empty = {"operands.output.rank": [0]}, {"operands.output.sizes": [0]}
    shape = q.case("shape", ([2, 3], {}), ([], scalar), ([0, 3], empty))
    q.input(ints(*shape), CONSTANT, SIZES, FED)
    value = numpy_helper.from_array(np.array([3], name))
    q.set(value=q.case("value", (value, {}), (None, {"attributes.value": {"written": False}})))


@asks("Range")
def range_(q: Question) -> None:
    q.types(among=["int64", "int32", "float32", "float64", "int16"])
    q.returns_sizes = True
    ends = q.case("ends", ((1, 8, 2), {}), ((8, 1, -2), {"operands.delta.values": {"below": 0}}))
    q.input(q.typed(ends[0]), CONSTANT, FED)
    q.input(q.typed(ends[1]), CONSTANT, SIZES, FED)
    q.input(q.typed(ends[2]), CONSTANT, FED)


@asks("EyeLike")
def eye_like(q: Question) -> None:
    q.types()
    q.input(q.data(3, 4))
    q.attribute("k", None, 1, -1)
    q.attribute("dtype", None, 1, 7)
    q.dynamic()


@asks("BlackmanWindow HammingWindow HannWindow")
def window(q: Question) -> None:
    q.input(np.int64(8), CONSTANT, FED)
    q.flag("periodic")
