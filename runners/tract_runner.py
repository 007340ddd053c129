"""tract, with its optimizer."""

import os
from collections.abc import Callable
from typing import Any

import tract

# A backtrace would become a part of each message.
os.environ.update(RUST_BACKTRACE="0", RUST_LIB_BACKTRACE="0")

TITLE = f"tract {tract.version()}"


def load(path: str) -> Callable[[dict[str, Any]], list[Any]]:
    model = tract.onnx().load(path)
    inputs = [model.input_name(position) for position in range(model.input_count())]
    plan = model.into_model().into_runnable()
    return lambda feed: [tensor.to_numpy() for tensor in plan.run([feed[name] for name in inputs])]
