"""A question is one node with inputs. An operator's function builds it from a series of choices.

Each choice is a factor, which also knows how a limit of a profile names some of its options.
"""

import functools
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

# Keys of a limit, with their values.
Keys = dict[str, Any]
# For each factor, the position of its option. A factor that is left out has its first.
Choices = dict[str, int]

USUAL_OPSET, OLDEST_OPSET, NEWEST_OPSET = 18, 11, 28
TYPES = ["float32", "float16", "bfloat16", "float64", "int64", "int32", "int16", "int8", "uint8"]
TYPES += ["bool"]
FED, CONSTANT, ABSENT, SIZES = "data", "constant", "absent", "sizes"


class Invalid(Exception):
    """These choices make no valid node."""


@dataclass
class Factor:
    options: Sequence[Any]
    # From the positions of the options that fail and of those that pass, to the keys of one limit
    # or of several. Empty keys mean that a limit cannot tell them apart.
    keys: Callable[[list[int], list[int]], list[Keys]]


def type_code(name: str) -> int:
    spelled = {"float32": "FLOAT", "float64": "DOUBLE"}.get(name, name.upper())
    return int(onnx.TensorProto.DataType.Value(spelled))


def as_text(value: Any) -> str:
    """As onnx-fix prints an attribute."""
    if isinstance(value, list):
        items = (f'"{as_text(v)}"' if isinstance(v, (str, bytes)) else as_text(v) for v in value)
        return f"[{', '.join(items)}]"
    if isinstance(value, float):
        return str(np.float32(value)).removesuffix(".0")
    return value.decode() if isinstance(value, bytes) else str(value)


@functools.cache
def versions_of(op: str) -> list[int]:
    """The opsets in which the definitions begin that are in force from OLDEST_OPSET on."""
    opsets = [n for n in range(OLDEST_OPSET, NEWEST_OPSET + 1) if onnx.defs.has(op, n)]
    schemas = [onnx.defs.get_schema(op, n) for n in opsets]
    return sorted({schema.since_version for schema in schemas if not schema.deprecated})


class Question:
    def __init__(self, op: str, choices: Choices) -> None:
        self.op, self.choices = op, choices
        self.factors: dict[str, Factor] = {}
        self.attributes: dict[str, Any] = {}
        self.operands: list[tuple[Any, str]] = []
        self.weights: list[Any] = []
        self.has_channels = self.has_fixed_last_axis = False
        self.outputs = 1
        # Some runtimes compute with sizes in a type of their own, which they cannot return.
        self.returns_sizes = False
        self.type = "float32"
        self.random = np.random.default_rng(zlib.crc32(op.encode()))
        self.opset = self.choose_opset()
        self.schema = onnx.defs.get_schema(op, self.opset)
        self.dynamic_axes = 0

    def choose(self, name: str, factor: Factor) -> Any:
        self.factors[name] = factor
        return factor.options[self.choices.get(name, 0)]

    def choose_opset(self) -> int:
        versions = versions_of(self.op)
        usual = max((n for n in versions if n <= USUAL_OPSET), default=versions[0])
        # The newer ones come next, since a question that needs one takes the first that fits.
        options = sorted(versions, key=lambda n: (n < usual, n))

        def keys(failing: list[int], passing: list[int]) -> list[Keys]:
            fine = [options[i] for i in passing]
            ranges = {
                (
                    min((n for n in versions if n > max(older)), default=1) if older else 1,
                    *([min(newer) - 1] if newer else []),
                )
                for i in failing
                for older in [[n for n in fine if n < options[i]]]
                for newer in [[n for n in fine if n > options[i]]]
            }
            return [{"opsets": list(ends)} for ends in sorted(ranges)]

        version = self.choose("opset", Factor(options, keys))
        return int(max(version, USUAL_OPSET if version == usual else OLDEST_OPSET))

    def vary(self, name: str, *options: Any) -> Any:
        """Something that no limit can name."""
        return self.case(name, *[(option, {}) for option in options])

    def case(self, name: str, *options: tuple[Any, Keys]) -> Any:
        """Each option comes with the keys that name it."""

        def keys(failing: list[int], _: list[int]) -> list[Keys]:
            named = [options[i][1] for i in failing]
            return [k for i, k in enumerate(named) if k not in named[:i]] if all(named) else [{}]

        return self.choose(name, Factor([value for value, _ in options], keys))

    def set(self, **attributes: Any) -> None:
        self.attributes.update({k: v for k, v in attributes.items() if v is not None})

    def attribute(self, name: str, *options: Any, also: Sequence[Any] = ()) -> Any:
        """None leaves it out. `also` are values that mean the same as that."""
        schemas = [onnx.defs.get_schema(self.op, n) for n in versions_of(self.op)] + [self.schema]
        formal = [s.attributes[name] for s in schemas if name in s.attributes][-1].default_value
        default = helper.get_attribute_value(formal) if formal.type else ""
        default = default.decode() if isinstance(default, bytes) else default
        # A runtime may have another default than ONNX, or none.
        is_plain = formal.type and name != "axis" and not isinstance(default, list)
        if is_plain and None in options and default not in options:
            options = (*options, default)
        values = [default if option is None else option for option in options]

        def keys(failing: list[int], passing: list[int]) -> list[Keys]:
            bad, fine = ([values[i] for i in part] for part in (failing, passing))
            is_word = all(isinstance(v, (str, bytes)) for v in values) or set(
                map(as_text, values)
            ) <= {"0", "1"}
            if [options[i] for i in failing] == [None] and default in fine:
                return [{f"attributes.{name}": {"written": False}}]
            if is_word:
                return [{f"attributes.{name}": sorted(set(map(as_text, bad)))}]
            if name == "axis" and all(isinstance(v, int) and v < 0 for v in bad):
                return [{"attributes.axis": {"below": 0}}]
            # A value that was not tried may fail too.
            fine += list(also) if "" in fine else []
            texts = sorted(set(map(as_text, fine)) - set(map(as_text, bad)))
            return [{f"attributes.{name}": {"not": texts}} if texts else {}]

        value = self.choose(name, Factor(options, keys))
        self.set(**{name: value})
        return None if value == default else value

    def flag(self, name: str) -> bool:
        formal = self.schema.attributes.get(name)
        default = formal.default_value.i if formal else 0
        return bool(default) != (self.attribute(name, None, 1 - default) is not None)

    def axis(self, rank: int, first: int | None = None) -> int:
        """The default or `first`, then the first, second and last axes, and two from the end."""
        self.attribute("axis", first, 0, 1, rank - 1, -1, -2)
        axis = self.attributes.get("axis", self.schema.attributes["axis"].default_value.i)
        if not -rank <= axis < rank:
            raise Invalid
        return int(axis % rank)

    def per_axis(self, name: str, neutral: int, *options: list[int]) -> Any:
        """A list such as the strides, which is left out or has elements above the neutral one."""
        above = {f"attributes.{name}": {"above": neutral}}
        value = self.case(name, (None, {}), *[(option, above) for option in options])
        self.set(**{name: value})
        return value

    def rank(self, *ranks: int) -> int:
        def keys(failing: list[int], _: list[int]) -> list[Keys]:
            bad = sorted(ranks[i] for i in failing)
            return [{"ranks": bad + list(range(bad[-1] + 1, 9)) * (bad[-1] == max(ranks) >= 5)}]

        return int(self.choose("rank", Factor(ranks, keys)))

    def shape(self, *ranks: int) -> list[int]:
        """A shape of one of these ranks, which may be empty."""
        shape = [2, 3, 4, 5, 4][: self.rank(*ranks)]
        if shape == [2]:
            shape = [6]
        if self.case("empty", (False, {}), (True, {"operands.0.sizes": [0]})):
            if not shape:
                raise Invalid
            shape[0] = 0
        return shape

    def types(self, position: int = 0, among: Sequence[str] = TYPES) -> str:
        """Varies the type parameter of that input. `data` then has this type."""
        newest = onnx.defs.get_schema(self.op, versions_of(self.op)[-1])
        parameter = newest.inputs[position].type_str
        allowed = {c.type_param_str: c.allowed_type_strs for c in newest.type_constraints}
        spelled = {"float32": "float", "float64": "double"}
        names = [t for t in among if f"tensor({spelled.get(t, t)})" in allowed[parameter]]

        def keys(failing: list[int], passing: list[int]) -> list[Keys]:
            if 0 in failing:
                return [{f"operands.{position}.type": {"not": [names[i] for i in passing]}}]
            bad = [names[i] for i in failing]
            wide = ["uint16", "uint32", "uint64"] * ("int16" in bad)
            versions = (onnx.defs.get_schema(self.op, n).inputs for n in versions_of(self.op))
            if any(inputs[position].type_str != parameter for inputs in versions):
                return [{"types": bad + wide}]
            return [{"parameter": parameter, "types": bad + wide}]

        self.type = self.choose("type", Factor(names, keys))
        return self.type

    def typed(self, values: Any) -> Any:
        array = np.asarray(values)
        if self.type == "bool":
            return array > 0
        array = np.abs(array) if self.type == "uint8" else array
        return array.astype(helper.tensor_dtype_to_np_dtype(type_code(self.type)))

    def data(self, *shape: int, low: float = -2, high: float = 2) -> Any:
        """Evenly spaced, so that no two are equal. Integers are spread a little wider."""
        count = int(np.prod(shape))
        steps = (self.random.permutation(count) + 0.37) / max(count, 1)
        values = (low + (high - low) * steps).reshape(shape)
        return self.typed(values if "float" in self.type else np.ceil(2 * values))

    def input(self, array: Any, *sources: str) -> bool:
        """Adds the next input. Returns whether it is there."""
        position = len(self.operands)
        formals = self.schema.inputs
        is_named = position < len(formals) and formals[position].option.name != "Variadic"
        name = formals[position].name if is_named and position > 0 else position

        def keys(failing: list[int], passing: list[int]) -> list[Keys]:
            bad = {sources[i] for i in failing}
            if [sources[i] for i in passing] == [ABSENT]:
                return [{f"operands.{name}.source": {"not": [ABSENT]}}]
            if FED in bad and SIZES not in sources:
                bad.add(SIZES)
            # What is known, and not stored, fares as something computed does.
            bad |= {"known"} if SIZES in bad else set()
            bad |= {"feedable"} if CONSTANT in bad else set()
            return [{f"operands.{name}.source": sorted(bad)}]

        source = sources[0] if sources else FED
        if len(sources) > 1:
            source = self.choose(f"input {position}", Factor(sources, keys))
        self.operands.append((np.asarray(array), source))
        if source == CONSTANT or (source == FED and sources[:1] == (CONSTANT,)):
            self.weights.append(self.operands[-1][0])
        return source != ABSENT

    def skip(self) -> None:
        self.input(0, ABSENT)

    def more_outputs(self, most: int) -> None:
        counts = [(n, {"outputs": {"above": n - 1}}) for n in range(2, most + 1)]
        self.outputs = self.case("outputs", (1, {"outputs": [1]}), *counts)

    def dynamic(self, beyond_the_batch: bool = True) -> None:
        """Leaves the first size of the first input open, or the later ones too."""
        options = [(0, {}), (1, {"operands.0.dynamic_axes": {"above": -1}})]
        options += [(9, {"operands.0.dynamic_axes": {"above": 0}})] * beyond_the_batch
        self.dynamic_axes = self.case("dynamic", *options)

    def open_sizes(self) -> frozenset[int]:
        """Equal sizes share a name. Channels stay fixed, and so do the sizes of a weight."""
        if not self.dynamic_axes:
            return frozenset()
        first, source = self.operands[0]
        fixed = {1, *first.shape[1:2] * (first.ndim > 3 or self.has_channels)}
        if not self.op.startswith(("Conv", "GRU", "LSTM", "RNN")):
            # Other integers are lists of axes or sizes.
            has_tables = self.op.endswith(("Elements", "ND")) or self.op.startswith("Bitwise")
            fixed.update(*(w.shape for w in self.weights if w.dtype != np.int64 or has_tables))
        elif "Conv" not in self.op:
            fixed.add(first.shape[-1])
        sizes = frozenset(first.shape[: self.dynamic_axes]) - fixed
        require(source == FED and sizes & {*first.shape[self.dynamic_axes > 1 :]})
        return sizes

    def build(self) -> tuple[onnx.ModelProto, dict[str, Any]]:
        """The model, whose outputs have their inferred types, and what to feed it."""
        graph = _Graph(self)
        names = [graph.operand(i, *operand) for i, operand in enumerate(self.operands)]
        while names and not names[-1]:
            names.pop()
        outputs = [f"y{i}" for i in range(self.outputs)]
        graph.nodes.append(helper.make_node(self.op, names, outputs, "asked", **self.attributes))
        if not graph.feed:
            # A runtime may fold constants by other means, or want an input.
            require(self.op in ("ConstantOfShape", "Range") or self.op.endswith("Window"))
            graph.declare("beside", np.ones((2, 2), np.float32), [2, 2])
            graph.nodes.append(helper.make_node("Relu", ["beside"], ["z"]))
            graph.more_outputs.append("z")
        try:
            return graph.model(outputs + graph.more_outputs), graph.feed
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
            raise Invalid from error


class _Graph:
    """bfloat16 and bool are made from float32, since some runtimes cannot be fed them."""

    def __init__(self, question: Question) -> None:
        self.question = question
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.feed: dict[str, Any] = {}
        self.more_outputs: list[str] = []
        self.open_sizes = question.open_sizes()

    def declare(self, name: str, array: Any, dims: Sequence[Any]) -> None:
        self.feed[name] = array
        code = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, code, dims))

    def operand(self, position: int, array: Any, source: str) -> str:
        name = f"x{position}"
        if source == ABSENT:
            return ""
        if source == CONSTANT:
            self.weights.append(numpy_helper.from_array(array, name))
        elif source == SIZES:
            self.from_sizes(name, array)
        elif array.dtype.name == "bfloat16":
            self.declare(f"wide_{name}", array.astype(np.float32), self.dims(array))
            self.nodes.append(helper.make_node("Cast", [f"wide_{name}"], [name], to=16))
        elif array.dtype == bool:
            self.declare(f"signed_{name}", np.asarray(array - 0.5, np.float32), self.dims(array))
            self.weights.append(numpy_helper.from_array(np.zeros((), np.float32), f"zero_{name}"))
            self.nodes.append(
                helper.make_node("Greater", [f"signed_{name}", f"zero_{name}"], [name])
            )
        else:
            self.declare(name, array, self.dims(array))
        return name

    def dims(self, array: Any) -> list[Any]:
        question = self.question
        is_weight = any(array is weight for weight in question.weights)
        dims = [f"n{n}" if n in self.open_sizes and not is_weight else n for n in array.shape]
        return dims[:-1] + list(array.shape[-1:]) if question.has_fixed_last_axis else dims

    def from_sizes(self, name: str, array: Any) -> None:
        if array.dtype != np.int64 or not array.size or array.min() < 1 or array.max() > 99:
            raise Invalid
        sizes = array.ravel().tolist()
        dims = [f"{name}_{axis}" for axis in range(len(sizes))]
        like = np.zeros(sizes, np.float32)
        self.declare(f"like_{name}", like, self.dims(like) if self.open_sizes & {*sizes} else dims)
        # tract learns a size only from an input that is read.
        self.nodes.append(helper.make_node("Relu", [f"like_{name}"], [f"read_{name}"]))
        self.more_outputs.append(f"read_{name}")
        shape = name if array.ndim else f"shape_{name}"
        self.nodes.append(helper.make_node("Shape", [f"like_{name}"], [shape]))
        if not array.ndim:
            self.weights.append(numpy_helper.from_array(np.array(0, np.int64), f"at_{name}"))
            self.nodes.append(helper.make_node("Gather", [shape, f"at_{name}"], [name]))

    def model(self, outputs: list[str]) -> onnx.ModelProto:
        graph = helper.make_graph(self.nodes, "question", self.inputs, [], self.weights)
        imports = [helper.make_opsetid("", self.question.opset)]
        version = max(8, helper.find_min_ir_version_for(imports))
        model = helper.make_model(graph, opset_imports=imports, ir_version=version)
        onnx.checker.check_model(model)
        inferred = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
        values = {value.name: value for value in inferred.graph.value_info}
        for name in outputs:
            if name not in values:
                raise Invalid
            value = values[name]
            for dim in value.type.tensor_type.shape.dim:
                if dim.dim_param.startswith("unk__"):
                    dim.Clear()
            code = value.type.tensor_type.elem_type
            if code == type_code("bfloat16") or (code == 7 and self.question.returns_sizes):
                value.name, value.type.tensor_type.elem_type = f"wide_{name}", 1
                model.graph.node.append(helper.make_node("Cast", [name], [value.name], to=1))
            model.graph.output.append(value)
        return model


BUILDERS: dict[str, Callable[[Question], None]] = {}


def asks(operators: str) -> Callable[[Callable[[Question], None]], Callable[[Question], None]]:
    def register(builder: Callable[[Question], None]) -> Callable[[Question], None]:
        BUILDERS.update(dict.fromkeys(operators.split(), builder))
        return builder

    return register


def require(condition: Any) -> None:
    if not condition:
        raise Invalid


def ints(*values: int) -> Any:
    return np.array(values, np.int64)


def floats(values: Any) -> Any:
    return np.array(values, np.float32)
