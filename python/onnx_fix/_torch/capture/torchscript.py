"""A call with `dynamo=False`, restated for the other exporter."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any

import torch

from onnx_fix._torch.containers import shapes
from onnx_fix._torch.inputs import is_number
from onnx_fix._torch.request import Request

SHARED_OPTIONS = ("input_names", "output_names", "export_params", "verbose")
# The oldest that the exporter has translations for. The repair converts to the one that was asked.
OLDEST_OPSET = 18


def as_dynamo_request(request: Request) -> Request:
    other = copy.copy(request)
    options: dict[str, Any] = dict(request.options)
    if not request.uses_dynamo:
        example, given = request.example, request.option("input_names") or ()
        # The TorchScript exporter makes a tensor of a number, and the user has named this one.
        named = [k for k in example.places.values() if example.leaves[k] is not None][: len(given)]
        leaves = (
            torch.tensor(x) if k in named and is_number(x) else x
            for k, x in enumerate(example.leaves)
        )
        other.example, other.uses_dynamo = replace(example, leaves=tuple(leaves)), True
        options = {name: options[name] for name in SHARED_OPTIONS if name in options}
        options |= {"dynamo": True, "external_data": False}
        options["keep_initializers_as_inputs"] = bool(request.option("keep_initializers_as_inputs"))
        if axes := request.option("dynamic_axes"):
            names = shapes.input_names(other.example, given)
            options["dynamic_shapes"] = shapes.as_dynamic_shapes(
                other.example, request.module, names, axes
            )
    if wanted := request.option("opset_version"):
        options["opset_version"] = max(wanted, OLDEST_OPSET)
    other.options = options
    return other
