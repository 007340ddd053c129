"""How far the module's own results move when its arithmetic is rounded a little differently.

Another runtime sums in another order and breaks ties in another way. Where that alone moves a
result, as at a threshold or after cancellation, a difference is not a fault.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from onnx_fix._torch.calls import tensors_in
from onnx_fix._torch.eager import Eager
from onnx_fix._torch.inputs import Inputs

# These operators give exact results in every runtime.
EXACT_OPERATORS = """
    _to_copy _unsafe_view abs alias amax amin arange cat ceil clamp clamp_max clamp_min clone
    constant_pad_nd copy embedding eye fill flip floor floor_divide full full_like gather hardtanh
    index index_put index_select lift_fresh_copy masked_fill max max_pool2d_with_indices maximum min
    minimum neg new_full new_ones new_zeros ones ones_like relu repeat roll round scalar_tensor
    scatter sign sort stack topk tril triu trunc where zero zeros zeros_like"""
EXACT = frozenset(EXACT_OPERATORS.split())
# The rounding errors of these follow the size of the terms, and not that of the result.
SUMS = re.compile("mm$|conv|norm|sum|mean|attention|linear|dot|fft|rnn|pool|transformer")
# These round a position between pixels, so their errors grow with the size of the image.
INTERPOLATIONS = re.compile("upsample_.*(linear|cubic)|grid_sampler")
# Every runtime rounds these correctly, so only a fused form differs.
BASIC = frozenset(["add", "sub", "rsub", "mul"])


class Rounding(TorchDispatchMode):
    """Moves each inexact result by a few units in the last place, up or down."""

    def __init__(self, seed: int, direction: int) -> None:
        super().__init__()
        self.generator = torch.Generator().manual_seed(seed)
        self.direction = direction
        self.saw_nan = self.saw_empty = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = func.overloadpacket.__name__.rstrip("_")
        kwargs = kwargs or {}
        if name == "topk":
            result = self.top_by_position(*args, **kwargs)
        elif name == "sort" and "values" not in kwargs:
            keywords = dict(zip(("dim", "descending"), args[1:]))
            result = tuple(torch.sort(args[0], **{**keywords, **kwargs, "stable": True}))
        else:
            result = func(*args, **kwargs)
        for x in tensors_in(result):
            self.saw_empty |= x.numel() == 0 and x.dim() > 1
            is_inexact = x.is_floating_point() or x.is_complex()
            if not is_inexact or func.is_view or "empty" in name or x.element_size() < 2:
                continue
            self.saw_nan |= bool(x.isnan().any())
            if self.direction and name not in EXACT and x.numel() and x.layout == torch.strided:
                self.move(x, name)
        return result

    def top_by_position(
        self, x: torch.Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
    ) -> tuple[torch.Tensor, ...]:
        """ONNX gives a tie to the lower index, and PyTorch to either."""
        if x.dim() == 0:
            return tuple(torch.topk(x, k))
        ranked = torch.sort(x, dim=dim, descending=largest, stable=True)
        shift = 0 if sorted else self.direction
        return tuple(part.narrow(dim, 0, k).roll(shift, dim) for part in ranked)

    def move(self, x: torch.Tensor, name: str) -> None:
        wide = x.to(torch.promote_types(x.dtype, torch.float32))
        scale = wide.abs().nan_to_num(0, 0, 0)
        if name in BASIC:
            # Whole numbers in a float type are counts and masks, and are exact.
            scale = scale * (scale != scale.round())
        elif INTERPOLATIONS.search(name) and x.element_size() > 2:
            scale = scale + scale.mean() * max(x.shape[2:]) / 2
        elif SUMS.search(name):
            scale = scale + scale[scale > 0].mean().nan_to_num(0) * (scale > 0)
        units = 1 if x.element_size() == 2 or name in BASIC else 8
        noise = torch.rand(x.shape, generator=self.generator).to(x.device) * 2 - 1
        noise = (noise + noise.sign()) / 2 * self.direction * units * torch.finfo(x.dtype).eps
        moved = (wide + scale * noise).to(x.dtype)
        x.copy_(moved.where(moved.isfinite(), x))


@dataclass
class Sensitivity:
    # For each output and element, how far it may be off. None where even the shape changes.
    allowances: list[torch.Tensor | None]
    saw_nan: bool
    saw_empty: bool


def distance(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    if a.is_complex():
        a, b = torch.view_as_real(a.resolve_conj()), torch.view_as_real(b.resolve_conj())
    is_same = (a == b) | (a.isnan() & b.isnan())
    return (a.double() - b.double()).abs().nan_to_num(torch.inf, torch.inf).masked_fill(is_same, 0)


def measure_sensitivity(eager: Eager, inputs: Inputs, outputs: list[torch.Tensor]) -> Sensitivity:
    """One run only breaks ties as ONNX does. The others come in pairs with opposite errors."""
    modes = [Rounding(0, 0), *(Rounding(seed, sign) for seed in (1, 2, 3) for sign in (1, -1))]
    spreads: list[torch.Tensor | None] = [distance(x, x) for x in outputs]
    for mode in modes:
        try:
            moved = eager.run(inputs, watcher=mode)
        except Exception:  # The module's own checks may reject the disturbed values.
            continue
        for k, (before, after, spread) in enumerate(zip(outputs, moved, spreads)):
            is_steady = spread is not None and before.shape == after.shape
            spreads[k] = torch.maximum(spread, distance(before, after)) if is_steady else None
    allowances = [
        # One element's spread can be small by chance, so none gets less than is typical.
        3 * spread.clamp(min=spread.median().nan_to_num(0, 0).item())
        if spread is not None and spread.numel() and (x.is_floating_point() or x.is_complex())
        else spread
        if spread is None
        else 3 * spread
        for spread, x in zip(spreads, outputs)
    ]
    return Sensitivity(allowances, modes[0].saw_nan, modes[0].saw_empty)
