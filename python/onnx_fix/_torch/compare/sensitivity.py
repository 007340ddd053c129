"""How far the module's own results move when its arithmetic is rounded a little differently.

Another runtime sums in another order and breaks ties in another way. Where that alone moves a
result, as at a threshold or after cancellation, a difference is not a fault.
"""

from __future__ import annotations

import re
from typing import Any

import torch

from onnx_fix._torch import private
from onnx_fix._torch.compare.eager import Eager
from onnx_fix._torch.inputs import Inputs, is_plain_tensor, tensors_in

# The disturbed runs, as a seed and a direction. Most differences are explained by the first stage.
# Direction 0 only breaks ties as ONNX does.
STAGES = (((1, 1),), ((0, 0), (1, -1), (2, 1), (2, -1), (3, 1), (3, -1)))
# These operators give exact results in every runtime.
EXACT_OPERATORS = """
    _to_copy _unsafe_view abs alias amax amin arange cat ceil clamp clamp_max clamp_min clone
    constant_pad_nd copy embedding eye fill flip floor floor_divide full full_like gather hardtanh
    index index_put index_select lift_fresh_copy masked_fill max max_pool2d_with_indices maximum min
    minimum neg new_full new_ones new_zeros ones ones_like relu repeat roll round scalar_tensor
    scatter sign sort stack topk tril triu trunc where zero zeros zeros_like"""
EXACT = frozenset(EXACT_OPERATORS.split())
# The rounding errors of these follow the size of the terms, and not that of the result.
SUMS = re.compile("mm$|conv|norm|sum|mean|attention|linear|dot|rnn|pool|transformer")
# These round a position between pixels, so their errors grow with the size of the image.
INTERPOLATIONS = re.compile("upsample_.*(linear|cubic)|grid_sampler")
# Runtimes approximate these to an absolute error, even where the result is far below 1.
SATURATING = frozenset(["sigmoid", "elu", "celu", "softplus", "log_sigmoid_forward", "erfc"])
GATED = frozenset(["gelu", "silu", "mish"])
# Every runtime rounds these correctly, so only a fused form differs.
BASIC = frozenset(["add", "sub", "rsub", "mul"])


class Rounding(private.OperatorMode):
    """Moves each inexact result by a few units in the last place, up or down."""

    def __init__(self, seed: int, direction: int) -> None:
        super().__init__()
        self.seed, self.direction = seed, direction
        self.generator = torch.Generator().manual_seed(seed)
        self.makes_nan = self.saw_empty = False

    def call(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = operator.overloadpacket.__name__.rstrip("_")
        if name == "topk":
            result = self.top_by_position(*args, **kwargs)
        elif name == "sort" and "values" not in kwargs:
            keywords = dict(zip(("dim", "descending"), args[1:]))
            result = tuple(torch.sort(args[0], **{**keywords, **kwargs, "stable": True}))
        else:
            result = operator(*args, **kwargs)
        for x in filter(is_plain_tensor, tensors_in(result)):
            self.saw_empty |= x.numel() == 0 and x.dim() > 1
            is_inexact = x.is_floating_point() or x.is_complex()
            if not is_inexact or operator.is_view or "empty" in name or x.element_size() < 2:
                continue
            if not self.makes_nan and has_nan(x):
                self.makes_nan = not any(map(has_nan, tensors_in((args, kwargs))))
            if self.direction and name not in EXACT and x.numel():
                self.move(x, name, args, torch.Tag.pointwise in operator.tags)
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

    def move(self, x: torch.Tensor, name: str, args: Any, is_pointwise: bool) -> None:
        wide = x.to(torch.promote_types(x.dtype, torch.float32))
        scale = wide.abs().nan_to_num_(0, 0, 0)
        # A function of single elements gives equal results for equal elements in any runtime.
        noise = (
            scale.mul(1e4 + self.seed).sin_().nan_to_num_(1)
            if is_pointwise
            else torch.rand(x.shape, generator=self.generator).to(x.device).mul_(2).sub_(1)
        )
        if name in BASIC:
            # Whole numbers in a float type are counts and masks, and are exact.
            scale = scale * (scale != scale.round())
        elif name in SATURATING:
            scale = scale.clamp(min=0.125) if x.element_size() > 2 else scale
        elif name in GATED:
            scale = scale + args[0].abs().nan_to_num(0, 0, 0) / 8
        elif name == "dequantize" and torch.is_tensor(args[0]):
            # A runtime that rounds the other way is off by a whole step.
            step = args[0].q_scale() if args[0].qscheme() == torch.per_tensor_affine else 0
            scale = scale + step / (8 * torch.finfo(x.dtype).eps)
        elif name.startswith("_fft"):
            # ONNX Runtime's error grows with the length, unless that is a power of two.
            scale = (scale + scale.mean()) * max(args[0].shape[axis] for axis in args[1])
        elif INTERPOLATIONS.search(name) and x.element_size() > 2:
            scale = scale + scale.mean() * max(x.shape[2:]) / 2
        elif SUMS.search(name):
            is_nonzero = scale.sign()
            scale = scale + is_nonzero * (scale.sum() / is_nonzero.sum().clamp(min=1))
        units = 1 if x.element_size() == 2 or name in BASIC else 8
        noise += torch.ones_like(noise).copysign_(noise)
        noise *= self.direction * units * torch.finfo(x.dtype).eps / 2
        moved = (wide + scale * noise).to(x.dtype)
        x.copy_(moved if moved.sum().isfinite() else moved.where(moved.isfinite(), x))


def has_nan(x: torch.Tensor) -> bool:
    return is_plain_tensor(x) and x.element_size() > 1 and bool(x.sum().isnan() and x.isnan().any())


def distance(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    if a.is_complex():
        a, b = torch.view_as_real(a.resolve_conj()), torch.view_as_real(b.resolve_conj())
    a, b = a.double(), b.double()
    is_same = (a == b) | (a.isnan() & b.isnan())
    return (a - b).abs().nan_to_num(torch.inf, torch.inf).masked_fill(is_same, 0)


def scale_of(x: torch.Tensor) -> float:
    """The root mean square of the finite elements."""
    magnitudes = (x.abs() if x.is_complex() else x).double().nan_to_num(0, 0, 0)
    return float(magnitudes.square().mean().sqrt()) if x.numel() else 0.0


def is_near(a: torch.Tensor, b: torch.Tensor, tolerance: float | None = None) -> bool:
    """As in the binary, the absolute tolerance shrinks with a result whose scale is below 1."""
    if a.shape != b.shape or a.is_complex() != b.is_complex():
        return False
    if tolerance == 0 or not (a.is_floating_point() or a.is_complex()):
        return not distance(a, b).any()
    tolerance = max(torch.finfo(a.dtype).eps * 8, 2e-4)
    magnitude = distance(b, torch.zeros_like(b)).nan_to_num(0, 0)
    return bool((distance(a, b) <= tolerance * (magnitude + min(scale_of(b), 1))).all())


class Sensitivity:
    """How far each element of each output has moved in the disturbed runs so far."""

    def __init__(self, inputs: Inputs, outputs: list[torch.Tensor]) -> None:
        self.inputs, self.outputs = inputs, outputs
        self.spreads = {k: distance(x, x) for k, x in enumerate(outputs)}
        self.stages = 0
        # Whether an operator makes NaN of numbers, and whether one gives an empty result.
        self.makes_nan = self.saw_empty = False

    def measure(self, eager: Eager, last_stage: int) -> None:
        for seed, direction in sum(STAGES[self.stages : last_stage + 1], ()):
            mode = Rounding(seed, direction)
            try:
                moved = eager.run(self.inputs, mode)
            except Exception:  # The module's own checks may reject the disturbed values.
                continue
            # Once an undisturbed run has been made, it alone says what the module does.
            if direction == 0 or self.stages == 0:
                self.makes_nan, self.saw_empty = mode.makes_nan, mode.saw_empty
            for k, (before, after) in enumerate(zip(self.outputs, moved)):
                if before.shape != after.shape:
                    self.spreads.pop(k, None)
                elif k in self.spreads:
                    self.spreads[k] = torch.maximum(self.spreads[k], distance(before, after))
        self.stages = max(self.stages, last_stage + 1)

    @property
    def allowances(self) -> dict[int, torch.Tensor]:
        """For each element, how far it may be off."""
        found = {}
        for k, spread in self.spreads.items():
            x = self.outputs[k]
            if spread.numel() and (x.is_floating_point() or x.is_complex()):
                # One element's spread can be small by chance, so none gets less than is typical.
                spread = spread.clamp(min=spread.median().nan_to_num(0, 0).item())
            found[k] = 3 * spread
        return found

    @property
    def shapeless(self) -> set[int]:
        """The outputs of which rounding decides even the shape."""
        return set(range(len(self.outputs))) - self.spreads.keys()

    @property
    def vague(self) -> set[int]:
        """The outputs whose allowance would excuse any result of the same scale."""
        return self.shapeless | {
            k
            for k, allowance in self.allowances.items()
            if self.outputs[k].is_floating_point()
            and allowance.numel()
            and allowance.min() > scale_of(self.outputs[k]) > 0
        }
