"""Seeded random programs with branches, loops and Python numbers around the everyday calls."""

import itertools
import random
import re
import textwrap
from collections.abc import Callable, Iterator

import programs
from programs import Program, chosen

# Axes 0 and -2 are dynamic in a sequence and in an image. `v` is the value so far, $b an earlier
# one of its shape, and $n a suffix that no other block has.
TESTS = """
v.<sum|mean>() > <-0.3|0.2>
v.abs().max() > <0.7|3.3>
(v > <0.6|2.5>).any()
(v > -<1.5|3>).all()
v.flatten()[0] > $b.flatten()[-1]
v.std().item() > <0.4|1.3>
float(v[0].max()) >= 1.7
v.shape[-2] > <5|8|14>
v.size(-2) % <2|3> == 0
v.shape[-2] in (3, 6, 7, 12)
4 < v.shape[-2] <= 12
len(v) <==|!=> <1|2>
v.numel() > <100|900>
"""
JOINED_TESTS = ("{}", "{}", "{}", "not {}", "{} and {}", "{} or {}")
NUMBERS = """
len(v)
int(v.shape[-2] * <0.7|0.35>)
round(v.shape[-2] / <2|4>)
(-v.shape[-2]) <//|%> <3|4>
math.<ceil|floor>(v.shape[-2] / <3|5>)
math.<sqrt|log|log2>(v.shape[-2])
math.ceil(math.log2(v.shape[-2]))
<min|max>(v.shape[-2], <7|len(v) * 3>)
math.prod(v.shape[:-1]) ** 0.5
float(np.<sqrt|log1p>(v.shape[-2]))
int(np.prod(v.shape)) % 7
v.<max|mean>().item()
int((v > 0.3).sum()) % 5
<max|sum>(v.flatten()[:3].tolist())
divmod(v.shape[-2], 4)[<0|1>]
"""
COUNTS = """
len(v)
v.shape[-2] // 4
min(v.shape[-2], <3|5>)
int((v.flatten()[:4] > 0.3).sum())
1, len(v) + 2, 2
3
"""
# $body is a block or a call that keeps the shape of `v`.
BRANCHES = """
if $test:
    $body

if $test:
    $body
else:
    $body

if $test:
    $body
elif $test:
    $body
else:
    v = -v

v = $call if $test else $call

mask$n = None
if $test:
    mask$n = v > 0.3
$body
if mask$n is not None:
    v = v.masked_fill(mask$n, 0.5)

parts$n = {"first": v}
if $test:
    parts$n["second"] = $call
v = parts$n["first"] + parts$n.get("second", 1)

v = v.clone()
if $test:
    v[0].<mul_|add_>(2)

v = self.experts[<v.flatten()[:3].argmax()|len(v) % 3>](v)

assert v.shape[-2] > 1, "too short"
$body
"""
LOOPS = """
for k$n in range($count):
    $body
    v = v * 0.5 + k$n * 0.1

for k$n in range($count):
    if $test:
        <break|continue>
    $body
    v = v * 0.5

while v.abs().max() > <0.3|0.9>:
    v = v * 0.55

k$n = 0
while k$n < 4 and ($test):
    $body
    k$n += 1
v = v + k$n

rows$n = []
for row$n in v:
    rows$n.append(row$n * 2 if row$n.mean() > 0.05 else row$n.flip(-1))
v = torch.stack(rows$n)

state$n, steps$n = torch.zeros_like(v[..., 0, :]), []
for t$n in range(v.shape[-2]):
    state$n = torch.tanh(state$n + v[..., t$n, :])
    steps$n.append(state$n)
v = torch.stack(steps$n, -2)

out$n = torch.zeros_like(v)
for k$n in range(len(v)):
    out$n[k$n] = v[k$n] * (k$n + 1) - $b[-1 - k$n]
v = out$n

v = torch.cat([part.softmax(-2) for part in v.split(<2|4>, -2)], -2)

v = v + sum(row.max() / (k + 1) for k, row in enumerate(v))

for start$n in range(0, v.shape[-2], <4|5>):
    v = v + v[..., start$n : start$n + 3, :].mean() * 0.5
"""
ARITHMETIC = """
v = v <+|-> 0.1 * ($number)

v = v / (1 + abs($number))

v = v.roll(int($number), -2)

n$n = $number
if n$n > 2.25:
    v = v + 1 / n$n
"""
# These change the shape or end the program, so they are never inside another block.
OUTERMOST = """
if $test:
    return v.flatten(1) * 2

if v.shape[-2] % 4:
    v = F.pad(v, (0, 0, 0, 4 - v.shape[-2] % 4))

v = v[..., : max(int(abs($number)), 2), :]

while v.shape[-2] > <4|7>:
    v = v[..., ::2, :]

for _ in range($count):
    v = torch.cat([v, v[..., -1:, :].tanh()], -2)

if $test:
    v = torch.cat([v, $call])
"""
DEEPEST = 2


class Writer:
    def __init__(self, seed: int) -> None:
        self.rng, self.suffixes = random.Random(f"flow {seed}"), itertools.count()
        self.is_image = self.rng.random() < 0.4
        self.earlier = ["v"]

    def line(self, table: str) -> str:
        return chosen(self.rng, self.rng.choice(table.strip().splitlines()))

    def call(self) -> str:
        own = programs.IMAGE if self.is_image else programs.SEQUENCE
        return self.line(self.rng.choice((programs.ANY_RANK, own))).replace("$a", "v")

    def test(self) -> str:
        return self.rng.choice(JOINED_TESTS).format(self.line(TESTS), self.line(TESTS))

    def block(self, table: str, depth: int) -> str:
        text = chosen(self.rng, self.rng.choice(table.strip().split("\n\n")))
        text = re.sub(r"\$n\b", str(next(self.suffixes)), text)
        parts: dict[str, Callable[[], str]] = {
            "test": self.test,
            "call": lambda: f"({self.call()})",
            "number": lambda: self.line(NUMBERS),
            "count": lambda: self.line(COUNTS),
        }
        text = re.sub(r"\$(test|call|number|count)", lambda match: parts[match[1]](), text)
        text = re.sub(r"( *)\$body", lambda m: textwrap.indent(self.body(depth + 1), m[1]), text)
        return re.sub(r"\$b", lambda _: self.rng.choice(self.earlier), text)

    def body(self, depth: int) -> str:
        if depth < DEEPEST and self.rng.random() < 0.3:
            return self.block(self.rng.choice((BRANCHES, LOOPS, ARITHMETIC)), depth)
        return f"v = {self.call()}"

    def steps(self) -> Iterator[str]:
        yield "v = v0"
        self.earlier.append("v0")
        tables = ("v = $call", BRANCHES, LOOPS, ARITHMETIC, OUTERMOST)
        for table in self.rng.choices(tables, (3, 2, 2, 1.5, 1.5), k=self.rng.randint(2, 4)):
            yield from self.block(table, 0).splitlines()
            self.earlier = ["v"] if table is OUTERMOST else self.earlier
        yield "return v.flatten(1)"


def flow_programs(count: int) -> Iterator[Program]:
    for seed in range(count):
        writer = Writer(seed)
        steps = list(writer.steps())
        program = programs.assembled(seed, steps, is_image=writer.is_image, dynamo=seed % 2 == 0)
        # The inputs differ in their mean and spread, so that tests of values go both ways.
        yield program._replace(spreads=((0, 1), (0.5, 2), (-0.5, 0.2), (-0.2, 1)))
