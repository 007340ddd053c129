"""Seeded random programs of everyday calls, as Python source."""

import random
import re
from collections.abc import Iterator
from typing import NamedTuple

# In a step, $a and $b are earlier values of one shape, <1|2> is a choice, and `self.` a layer.
ANY_RANK = """
$a + $b
$a * $b - <1|0.5>
torch.maximum($a, $b)
torch.where($a > <0|0.5>, $a, $b)
$a / ($b.abs() + <1|0.1>)
F.<relu|gelu|silu|softplus|elu|hardswish|leaky_relu|logsigmoid|mish>($a)
torch.<tanh|sigmoid|sin|erf|sign>($a)
$a.clamp(<-1|0>, <1|6>)
$a.abs().<sqrt|log1p>()
$a.<softmax|log_softmax|cumsum>(<1|-1>)
$a - $a.<mean|amax|logsumexp>(<1|-1>, keepdim=True)
$a / ($a.norm(dim=-1, keepdim=True) + <1e-8|1e-6>)
$a * torch.rsqrt($a.pow(2).mean(-1, keepdim=True) + <1e-8|1e-5>)
F.normalize($a, dim=<1|-1>)
$a.flip(<1|-1>)
$a.roll(<1|-2|4>, <1|2>)
$a.masked_fill($b < 0, <0|-1>)
$a.sort(-1).values
$a.flatten(1).tanh().view_as($a)
$a / $a.shape[<1|2>]
$a * $a.size(-1) ** -0.5
torch.stack([$a, $b]).<mean|sum|amin>(0)
torch.lerp($a, $b, 0.3)
"""
SEQUENCE = """
self.linear($a)
self.layer_norm($a)
self.conv1d($a.transpose(1, 2)).transpose(1, 2)
self.attention($a, $b, $b, need_weights=False)[0]
self.<gru|lstm>($a)[0]
F.scaled_dot_product_attention($a, $b, $b, is_causal=<True|False>)
($a @ $b.transpose(1, 2)).<softmax(-1)|tril()> @ $b
torch.einsum("btc,bsc->bts", $a, $b).mean(-1, keepdim=True) + $a
$a + torch.arange($a.shape[1])[:, None] / 10
torch.cat($a.chunk(2, -1)[::-1], -1)
$a.unflatten(-1, (2, 4)).transpose(2, 3).flatten(2)
$a.gather(-1, $b.argsort(-1))
$a.index_add(2, torch.<arange(8)|tensor([0, 0, 1, 2, 3, 3, 6, 7])>, $b)
torch.cat([$a[:, :1], $a[:, 1:] - $b[:, :-1]], 1)
$a.sum(0) / len($a) + $b
"""
SEQUENCE_RESIZING = """
F.pad($a, (0, 0, <0|2>, 1))
F.pad($a, (0, 0, 0, -$a.shape[1] % 4))
torch.cat([$a, $b], 1)
$a[:, ::2]
$a[:, : <($a.shape[1] + 1) // 2|int($a.shape[1] * 0.7) + 1>]
$a.repeat_interleave(2, 1)
F.adaptive_avg_pool1d($a.transpose(1, 2), <2|4>).transpose(1, 2)
"""
IMAGE = """
self.conv2d($a)
self.batch_norm(self.depthwise($a))
self.<group_norm|instance_norm>($a)
$a * F.adaptive_avg_pool2d($b, 1).sigmoid()
F.avg_pool2d($a, 3, 1, 1, <count_include_pad=False|divisor_override=2|ceil_mode=False>)
F.max_pool2d($a, 3, 1, 1)
F.interpolate(F.adaptive_<avg|max>_pool2d($a, <2|3>), $a.shape[2:], mode="<nearest|bilinear>")
$a.unflatten(1, (2, 2)).transpose(1, 2).flatten(1, 2)
"""
IMAGE_RESIZING = """
F.<max|avg>_pool2d($a, 2, ceil_mode=True)
F.interpolate($a, scale_factor=<2|1.5>, mode="<nearest|bilinear>")
F.pad($a, (1, 1, 0, 2), mode="<constant|replicate>")
self.<strided|transposed>($a)
$a.transpose(2, 3)
"""
RESULTS = """
$a
$a, $b.mean(1)
$a.flatten(1)
$a.<sum|amax|var>(-1)
$a.argmax(-1), $b
$a.topk(2, <-1|1>).values
"""
# For the careless suite. Axis 0 of most is not the batch, and `rows` has a length of its own.
CARELESS_RESULTS = """
$a
$a.flatten(0, 1)
$a.transpose(0, 1)
$a.reshape(1, -1)
$a.reshape(1, -1, 4).mean(1)
$a.reshape(<2|4>, -1).cumsum(1)
$a.reshape(-1, 2, 2)
$a.<mean|amax>(0, keepdim=<True|False>)
$a[<0|-1|:1>]
torch.cat([$a, $b])
torch.stack([$a, $b])
$a.reshape(-1, 4) @ rows.T
torch.cat([$a.reshape(-1, 4), rows])
torch.cdist($a.reshape(-1, 4), rows), rows.reshape(<1|2>, -1)
$a.flatten(1).mean(1)[:, None, None] * rows
$a.reshape(-1, 4).<index_add|index_copy>(0, torch.tensor([1]), rows[:1])
$a.reshape(-1, 4).scatter_add(0, (rows[:2] > 0).long(), rows)
"""
LAYERS = {
    "linear": "nn.Linear(8, 8)",
    "layer_norm": "nn.LayerNorm(8)",
    "conv1d": "nn.Conv1d(8, 8, 3, padding=1)",
    "attention": "nn.MultiheadAttention(8, 2, batch_first=True)",
    "gru": "nn.GRU(8, 8, batch_first=True)",
    "lstm": "nn.LSTM(8, 8, batch_first=True)",
    "conv2d": "nn.Conv2d(4, 4, 3, padding=1)",
    "depthwise": "nn.Conv2d(4, 4, 3, padding=1, groups=4)",
    "strided": "nn.Conv2d(4, 4, 3, 2, 1)",
    "transposed": "nn.ConvTranspose2d(4, 4, 2, 2)",
    "batch_norm": "nn.BatchNorm2d(4)",
    "group_norm": "nn.GroupNorm(2, 4)",
    "instance_norm": "nn.InstanceNorm2d(4)",
    "experts": "nn.ModuleList([nn.PReLU(), nn.Tanh(), nn.Softmax(-1)])",
}
SOURCE = """import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


class Program(nn.Module):
    def __init__(self):
        super().__init__()
{layers}
    def forward(self, {inputs}):
{steps}"""


class Program(NamedTuple):
    name: str
    source: str
    dynamo: bool
    dynamic_axes: tuple[int, ...]
    shapes: list[tuple[int, ...]]  # the first is the example's
    careless: bool = False
    # The mean and the deviation of each input.
    spreads: tuple[tuple[float, float], ...] = ((0, 1),) * 4


def chosen(rng: random.Random, text: str) -> str:
    return re.sub(r"<([^<>]*\|[^<>]*)>", lambda match: rng.choice(match[1].split("|")), text)


def random_program(seed: int, *, dynamo: bool, careless: bool = False) -> Program:
    rng = random.Random(seed)
    is_image = rng.random() < 0.4
    own, resizing = (IMAGE, IMAGE_RESIZING) if is_image else (SEQUENCE, SEQUENCE_RESIZING)
    values = ["v0"]

    def draw(table: str) -> str:
        step = chosen(rng, rng.choice(table.strip().splitlines()))
        return step.replace("$a", values[-1]).replace("$b", rng.choice(values))

    steps = []
    for number in range(1, rng.randint(3, 6)):
        table = rng.choices((ANY_RANK, own, resizing), (5, 4, 1.5))[0]
        steps.append(f"v{number} = {draw(table)}")
        values = [*([] if table is resizing else values), f"v{number}"]
    steps.append(f"return {draw(CARELESS_RESULTS if careless else RESULTS)}")
    return assembled(seed, steps, is_image=is_image, dynamo=dynamo)._replace(careless=careless)


def assembled(seed: int, steps: list[str], *, is_image: bool, dynamo: bool) -> Program:
    used = sorted(set(re.findall(r"self\.(\w+)", "\n".join(steps))))
    source = SOURCE.format(
        inputs="v0, rows" if "rows" in steps[-1] else "v0",
        layers="".join(f"        self.{name} = {LAYERS[name]}\n" for name in used),
        steps="".join(f"        {step}\n" for step in steps),
    )
    name = f"{seed:04}-{'dynamo' if dynamo else 'torchscript'}"
    if is_image:
        shapes = [(2, 4, 12, 12), (1, 4, 18, 10), (3, 4, 7, 15), (5, 4, 4, 5)]
        return Program(name, source, dynamo, (0, 2, 3), list(shapes))
    shapes_of_sequences = [(2, 6, 8), (3, 9, 8), (1, 3, 8), (5, 20, 8)]
    return Program(name, source, dynamo, (0, 1), list(shapes_of_sequences))


def random_programs(count: int) -> Iterator[Program]:
    return (random_program(seed, dynamo=seed % 2 == 0) for seed in range(count))


def careless_programs(count: int) -> Iterator[Program]:
    """Each goes through both exporters, with one name for sizes that differ."""
    for seed in range(count):
        for dynamo in (True, False):
            yield random_program(seed, dynamo=dynamo, careless=True)
