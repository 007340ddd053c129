"""What a runtime makes of a question, by the numbers of ONNX Runtime or ONNX's own evaluator."""

import functools
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import layer_questions  # noqa: F401
import numpy as np
import onnx
import tensor_questions  # noqa: F401
from loaders import Feed, Run, Runtime
from questions import BUILDERS, Choices, Invalid, Question

RIGHT, WRONG, REFUSED, FALLS_BACK = "right", "wrong", "refused", "falls back"
TOLERANCES = {"bfloat16": 6e-2, "float16": 1e-2, "float64": 1e-5}
USUAL_TOLERANCE = 1e-4
# Layers, whose rarer attributes ONNX's own evaluator ignores.
ROUNDING_IS_SMALL = {"AveragePool", "Conv", "ConvTranspose", "GRU", "LRN", "LSTM", "LpPool", "RNN"}


@dataclass(eq=False)
class Case:
    question: Question
    model: onnx.ModelProto
    feed: Feed

    def __post_init__(self) -> None:
        arrays = b"".join(array.tobytes() for array in self.feed.values())
        self.digest = hashlib.sha256(self.model.SerializeToString() + arrays).hexdigest()[:20]

    def __str__(self) -> str:
        question = self.question
        chosen = [
            (name, i) for name, i in question.choices.items() if i and name in question.factors
        ]
        words = [f"{name}={question.factors[name].options[i]}" for name, i in chosen]
        return " ".join(" ".join([question.op, *words]).split())


def make_case(op: str, choices: Choices, may_raise_opset: bool = True) -> Case | None:
    """None if the choices make no valid node."""
    return _case(op, tuple(sorted(item for item in choices.items() if item[1])), may_raise_opset)


@functools.lru_cache(2048)
def _case(op: str, chosen: tuple[tuple[str, int], ...], may_raise_opset: bool) -> Case | None:
    choices = dict(chosen)
    question = Question(op, choices)
    try:
        BUILDERS[op](question)
        return Case(question, *question.build())
    except Invalid:
        opsets, position = question.factors["opset"].options, choices.get("opset", 0)
        if may_raise_opset and max(opsets) > opsets[position] >= opsets[0]:
            return make_case(op, {**choices, "opset": position + 1})
        return None


def agrees(got: list[Any], expected: list[Any], dtype: str) -> bool:
    tolerance = TOLERANCES.get(dtype, USUAL_TOLERANCE)

    def is_same(a: Any, b: Any) -> bool:
        if a.shape != b.shape or a.dtype != b.dtype:
            return False
        if b.dtype.kind != "f":
            return bool(np.array_equal(a, b))
        loosest = max(tolerance, TOLERANCES.get(b.dtype.name, 0))
        return bool(np.allclose(a, b, loosest, loosest, equal_nan=True))

    pairs = zip(map(np.asarray, got), map(np.asarray, expected), strict=False)
    return len(got) == len(expected) and all(is_same(*pair) for pair in pairs)


def fits(outputs: list[Any], model: onnx.ModelProto) -> bool:
    """Whether the outputs have the types and sizes that ONNX infers."""
    for array, value in zip(map(np.asarray, outputs), model.graph.output, strict=False):
        declared = value.type.tensor_type
        sizes = [d.dim_value if d.HasField("dim_value") else None for d in declared.shape.dim]
        if array.dtype != onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type):
            return False
        if declared.HasField("shape") and (
            len(sizes) != array.ndim
            or any(size not in (None, real) for size, real in zip(sizes, array.shape, strict=True))
        ):
            return False
    return len(outputs) == len(model.graph.output)


class Judge:
    def __init__(self, name: str, cache: Path | None = None) -> None:
        self.name = name
        self.onnxruntime, self.reference = Runtime("onnxruntime"), Runtime("reference")
        self.runtime = Runtime(name)
        self.cache = cache
        lines = cache.read_text().splitlines() if cache and cache.exists() else []
        self.known: dict[str, str | None] = {row[0]: row[1] for row in map(json.loads, lines)}

    def as_it_is(self, case: Case) -> list[Any] | None:
        return self.onnxruntime.run(case.model, case.feed).outputs

    def in_float32(self, case: Case) -> list[Any] | None:
        """For the floats that ONNX Runtime has no kernel for."""
        question = case.question
        if question.type not in ("bfloat16", "float64") or question.op not in ROUNDING_IS_SMALL:
            return None
        twin = make_case(question.op, {**question.choices, "type": 0})
        outputs = twin and self.as_it_is(twin)
        codes = [value.type.tensor_type.elem_type for value in case.model.graph.output]
        types = map(onnx.helper.tensor_dtype_to_np_dtype, codes)
        return [a.astype(t) for a, t in zip(outputs, types, strict=True)] if outputs else None

    def by_reference(self, case: Case) -> list[Any] | None:
        return self.reference.run(case.model, case.feed).outputs

    def expected(self, case: Case) -> list[Any] | None:
        """Also gives the model's outputs the rank that only a run shows."""
        attributes = case.question.attributes
        # ONNX Runtime pads a dilated pool as if it were not dilated.
        is_trusted = not ("dilations" in attributes and "SAME" in attributes.get("auto_pad", ""))
        for source in [self.as_it_is, self.in_float32] * is_trusted + [self.by_reference]:
            outputs = source(case)
            if outputs is None or not fits(outputs, case.model):
                continue
            for array, value in zip(outputs, case.model.graph.output, strict=True):
                if not value.type.tensor_type.HasField("shape"):
                    rank = np.ndim(array)
                    code = value.type.tensor_type.elem_type
                    value.type.CopyFrom(onnx.helper.make_tensor_type_proto(code, [None] * rank))
            return outputs
        return None

    def judge(self, case: Case, run: Run, expected: list[Any]) -> str:
        if run.error:
            # What neither the device nor the CPU has is for the CPU's profile to describe.
            lacks_both = self.name == "webgpu" and self.as_it_is(case) is None
            return FALLS_BACK if lacks_both else REFUSED
        if run.outputs is not None and not agrees(run.outputs, expected, case.question.type):
            return WRONG
        helpers = [node.op_type for node in case.model.graph.node if node.name != "asked"]
        is_own = (name == "asked" or op not in helpers for name, op in run.on_cpu)
        return FALLS_BACK if any(is_own) else RIGHT

    def verdict(self, case: Case) -> str | None:
        """None if the right answer is not known."""
        digest = case.digest
        if digest not in self.known:
            expected = self.expected(case)
            run = Run() if expected is None else self.runtime.run(case.model, case.feed)
            self.known[digest] = None if expected is None else self.judge(case, run, expected)
            if self.cache:
                with self.cache.open("a") as file:
                    print(json.dumps([digest, self.known[digest], str(case), run.error]), file=file)
        return self.known[digest]
