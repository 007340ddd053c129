"""Exports one architecture, and runs the file on inputs that the export never saw."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx_fix
import onnxruntime
import torch
import transformers as hf
from architectures_build import Subject, accepts, text_model
from export import cache_exporter_tables
from torch.overrides import TorchFunctionMode

# A prompt, single tokens until the sliding windows are full, and several tokens at once.
STEPS = (5, *[1] * 10, 3, 1)


class FirstOfEquals(TorchFunctionMode):
    """PyTorch leaves open which of equal elements `topk` picks. ONNX picks the first."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_topk = func in (torch.topk, torch.Tensor.topk)
        return (stable_topk if is_topk else func)(*args, **(kwargs or {}))


def stable_topk(x: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    ordered = x.sort(dim=dim, descending=largest, stable=True)
    return torch.return_types.topk([part.narrow(dim, 0, k) for part in ordered])


def first_output(module: Any, call: dict[str, Any]) -> Any:
    with torch.no_grad(), FirstOfEquals():
        result = module(**call)
    return (result if torch.is_tensor(result) else result[0]).numpy()


def require_near(got: Any, expected: Any) -> None:
    tolerance = 2e-3 * np.abs(expected).max()
    np.testing.assert_allclose(got, expected, rtol=2e-3, atol=tolerance, strict=True)


def feeds(session: Any, call: dict[str, Any]) -> dict[str, Any]:
    return {
        port.name: call[port.name].numpy() for port in session.get_inputs() if port.name in call
    }


def calls_of(subject: Subject) -> tuple[dict[str, Any], Callable[[Any], None]]:
    """The example, and what raises unless a session is right."""
    calls = [call for call in subject.calls if accepts(subject.module, call)]
    expected = [first_output(subject.module, call) for call in calls]

    def check(session: Any) -> None:
        for call, output in zip(calls, expected):
            require_near(session.run(None, feeds(session, call))[0], output)

    return subject.calls[0], check


def generation_of(subject: Subject) -> tuple[dict[str, Any], Callable[[Any], None]]:
    """The same for a file that takes a cache, which starts empty and is fed back in every step."""

    has_mask = True

    def step(ids: Any, mask: Any, cache: Any) -> tuple[Any, Any]:
        with torch.no_grad(), FirstOfEquals():
            masks = {"attention_mask": mask} if has_mask else {}
            result = subject.module(ids, **masks, past_key_values=cache, use_cache=True)
        return result[0].numpy(), result.past_key_values

    first, text = subject.calls[0], torch.randint(3, 128, (3, sum(STEPS)))
    try:
        step(text[:2, :3], torch.ones(2, 10).long(), step(first["input_ids"], None, None)[1])
    except RuntimeError:  # A recurrent model's mask does not cover the past.
        has_mask = False
    mask, cache, end, calls = torch.ones_like(text), None, 0, []
    mask[0, :2] = 0
    for count in STEPS:
        end += count
        call = {"input_ids": text[:, end - count : end], "attention_mask": mask[:, :end]}
        logits, cache = step(call["input_ids"], call["attention_mask"], cache)
        calls.append((call, logits))
    if not isinstance(cache, hf.Cache):
        raise TypeError("it has no cache")
    example = {
        "input_ids": first["input_ids"][:, :3],
        **({"attention_mask": torch.ones(2, 10).long()} if has_mask else {}),
        "past_key_values": step(first["input_ids"], first["attention_mask"], None)[1],
        "use_cache": True,
    }

    def check(session: Any) -> None:
        past = {
            port.name: np.zeros(
                [n if isinstance(n, int) else 0 if k else 3 for k, n in enumerate(port.shape)],
                np.int64 if "int64" in port.type else np.float32,
            )
            for port in session.get_inputs()
            if port.name.startswith("past_key_values.")
        }
        present = [name.replace("past_key_values", "present") for name in past]
        for call, expected in calls:
            logits, *kept = session.run(["logits", *present], {**feeds(session, call), **past})
            require_near(logits[:, -1], expected[:, -1])
            past = dict(zip(past, kept))

    return example, check


def described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:3000]


def judge(
    build: Callable[[], Subject], suite: str, route: str
) -> Callable[[Path], tuple[str, str]]:
    def run(path: Path) -> tuple[str, str]:
        torch.manual_seed(0)
        try:
            subject = build()
            example, check = (generation_of if suite == "generation" else calls_of)(subject)
        except Exception as error:
            return "unbuilt", described(error)
        export: Any = torch.onnx.export if route == "plain" else onnx_fix.export
        shapes = {name: subject.dynamic_shapes.get(name) for name in example}
        try:
            report = export(
                subject.module, (), path, kwargs=example, dynamic_shapes=shapes, verbose=False
            )
        except Exception as error:
            return "raises", described(error.__cause__ or error if route == "plain" else error)
        is_ok = route == "plain" or report.ok
        errors = (
            () if is_ok else (f for f in report.findings if f.severity == "error" and not f.fixed)
        )
        said = "\n".join(f"{f.rule}: {f.message} ({f.source})" for f in errors)
        try:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = 1
            check(onnxruntime.InferenceSession(path, options))
        except Exception as error:
            return ("silent", described(error)) if is_ok else ("reported", said)
        return ("right" if is_ok else "alarm"), said

    return run


def warm_up() -> None:
    """What the first export imports and builds, every child then inherits."""
    torch.set_num_threads(1)
    cache_exporter_tables()
    subject = text_model(hf.AutoModelForCausalLM, "gpt2")
    options: Any = {"kwargs": subject.calls[0], "dynamic_shapes": subject.dynamic_shapes}
    onnx_fix.export(subject.module, (), verbose=False, max_inputs=0, **options)
