"""Calls that OpInfo does not make: extreme values, rare arguments, modules and dynamic shapes.

They were written from reading the exporter's source, so they are no fair sample of anything.
"""

from collections.abc import Iterator
from math import inf, nan
from typing import Any

import torch
from samples import Sample
from torch import nn, randn, tensor
from torch.nn import functional

# A name, a function and its tensors.
Probe = tuple[Any, ...]


class AlwaysTraining(nn.Module):
    """Stays in training mode when the sweep calls eval()."""

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def train(self, _mode: bool = True) -> "AlwaysTraining":
        return self

    def forward(self, x: torch.Tensor) -> Any:
        return self.layers(x)


def edge_values(dtype: torch.dtype) -> Iterator[Probe]:
    wide = tensor([-inf, -200, -30, -9, -2, -0.3, 0, 0.3, 2, 9, 30, 200, inf, nan], dtype=dtype)
    column = wide.unsqueeze(1)
    yield "atan2", torch.atan2, column, wide
    yield "atan2.constant", lambda y: torch.atan2(y, torch.full_like(y, -1)), wide
    yield "angle", torch.angle, wide
    yield "logsigmoid", functional.logsigmoid, wide
    yield "logaddexp", torch.logaddexp, column, wide
    yield "logaddexp2", torch.logaddexp2, column, wide
    yield "logaddexp.zero", lambda x: torch.logaddexp(x, torch.zeros_like(x)), wide
    yield "logcumsumexp", lambda x: torch.logcumsumexp(x, 0), wide[:-2]
    yield "isinf", torch.isinf, tensor([torch.finfo(dtype).max, inf], dtype=dtype)
    yield "diagonal", torch.diagonal, randn(3, 4, dtype=dtype) + tensor(-inf).expand(3, 4).triu(1)
    steps = (
        tensor([1, 7, -1000, 0.3, 2049], dtype=dtype).unsqueeze(1),
        tensor([0.1, -0.7]).to(dtype),
    )
    yield "remainder", torch.remainder, *steps
    yield "floor_divide", torch.floor_divide, *steps
    yield "div.floor", lambda a, b: torch.div(a, b, rounding_mode="floor"), *steps
    unset = torch.full((2, 2, 2), nan, dtype=dtype), *randn(2, 2, 2, 2, dtype=dtype)
    yield "baddbmm", lambda c, a, b: torch.baddbmm(c, a, b, beta=0), *unset
    yield "addmv", lambda c, a, b: torch.addmv(c[0, 0], a[0], b[0, 0], beta=0), *unset
    if dtype != torch.float16:
        yield "erfcx", torch.special.erfcx, wide
        yield "log_ndtr", torch.special.log_ndtr, wide
        yield "erfc.log", lambda x: torch.erfc(x).log(), wide[3:10]


def rare_arguments(dtype: torch.dtype) -> Iterator[Probe]:
    image = randn(2, 3, 7, 8, dtype=dtype)
    stats = *randn(3, 3, dtype=dtype), torch.rand(3, dtype=dtype)
    labels = torch.randint(3, (2, 7, 8))
    for ceil in (False, True):
        yield f"avg_pool.{ceil}", nn.AvgPool2d((3, 4), (3, 2), 1, ceil, False, 5), image
    yield "avg_pool.unbatched", nn.AvgPool2d(2, 3, 1, True, divisor_override=-2), image[0]
    yield "avg_pool.ceil", nn.AvgPool2d(3, 2, 1, True), image
    yield "batch_norm", AlwaysTraining(nn.BatchNorm2d(3)).to(dtype), image
    yield "batch_norm.plain", AlwaysTraining(nn.BatchNorm2d(3, affine=False)).to(dtype), image
    yield "batch_norm.conv", AlwaysTraining(nn.Conv2d(3, 2, 1), nn.BatchNorm2d(2)).to(dtype), image
    for mode in (False, True):
        yield (
            f"native_batch_norm.{mode}",
            lambda *v, mode=mode: torch.native_batch_norm(*v, mode, 0.1, 1e-5),
            image,
            *stats,
        )
    for reduction in ("mean", "sum", "none"):
        for weight in (None, stats[3]):
            loss = nn.CrossEntropyLoss(weight, reduction=reduction, label_smoothing=0.2)
            name = f"cross_entropy.{reduction}.{weight is not None}"
            yield f"{name}.soft", loss, image, image.flip(0).softmax(1)
            yield f"{name}.hard", loss, image, labels.masked_fill(labels == 1, -100)
    yield "argmax", lambda x: x.argmax(keepdim=True), image
    yield "vector_norm", lambda x: torch.linalg.vector_norm(x, 3, keepdim=True), image
    yield "copy", lambda x, row: (x + 1).copy_(row), image, image[0, 0, 0]
    yield "narrow", lambda x: x.narrow(2, -3, 3), image
    yield "pixel_unshuffle", nn.PixelUnshuffle(2), image[:, :, :6]
    yield "gru", nn.GRU(8, 4).to(dtype), image[0]
    for mode in ("bilinear", "bicubic"):
        for smooth in (False, True):
            for corners in (False, True):
                options = {"mode": mode, "antialias": smooth, "align_corners": corners}
                yield (
                    f"interpolate.{mode}.{smooth}.{corners}",
                    lambda x, options=options: functional.interpolate(x, None, 0.6, **options),
                    image.float(),
                )


def integers() -> Iterator[Probe]:
    large = tensor([[2**24 + 1], [-(2**40) - 1], [1_700_000_059]]), tensor([1, 60, -7])
    for mode in ("floor", "trunc"):
        yield f"div.{mode}", lambda a, b, mode=mode: torch.div(a, b, rounding_mode=mode), *large
    yield "div.constant", lambda a: torch.div(a, 60, rounding_mode="floor"), large[0]
    yield "angle", torch.angle, large[1]
    yield "avg_pool", nn.AvgPool2d(3, 2, 1, True, False, 2), torch.randint(-99, 99, (1, 2, 7, 8))
    yield "size.ceil", lambda x: x.new_ones(-(-x.shape[0] // 4)), randn(7)
    yield "hamming_window", lambda x: x * torch.hamming_window(x.shape[0]), randn(8)


def probe_samples() -> Iterator[Sample]:
    torch.manual_seed(0)
    groups = {"int64": list(integers())}
    for dtype in (torch.float32, torch.float16, torch.float64):
        kind = str(dtype).removeprefix("torch.")
        groups[kind] = [*edge_values(dtype), *rare_arguments(dtype)]
    for kind, probes in groups.items():
        for name, function, *tensors in probes:
            yield Sample(f"{name}-{kind}-static", function, tuple(tensors))
            if kind in ("float32", "int64"):
                yield Sample(f"{name}-{kind}-dynamic", function, tuple(tensors), dynamic=True)
