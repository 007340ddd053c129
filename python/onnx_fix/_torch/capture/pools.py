"""The output sizes of adaptive pools, which the module knows and the file does not."""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import onnx

from onnx_fix._torch.compare.binding import Binding
from onnx_fix._torch.compare.calls import Call, CallWatcher
from onnx_fix._torch.compare.derive import Deriver
from onnx_fix._torch.compare.eager import Eager
from onnx_fix._torch.compare.meter import StoppedError
from onnx_fix._torch.compare.reference import Reference
from onnx_fix._torch.compare.sizes import DynamicSizes
from onnx_fix._torch.file import File, metadata, module_of
from onnx_fix._torch.findings import NotComparableError
from onnx_fix._torch.inputs import Inputs, tensors_in
from onnx_fix._torch.request import Request


@dataclass(frozen=True)
class Pool:
    call: Call
    extent: tuple[int, ...]
    output_size: tuple[int, ...]

    @property
    def is_adaptive(self) -> bool:
        return "adaptive" in self.call.function

    def has_own_node(self) -> bool:
        """An adaptive pool with uneven windows becomes gathers, and a global one a reduction."""
        is_even = all(n and size % n == 0 for size, n in zip(self.extent, self.output_size))
        is_mean = "avg" in self.call.function and set(self.output_size) == {1}
        return not self.is_adaptive or (is_even and not is_mean)

    def may_be(self, node: onnx.NodeProto) -> bool:
        trace = metadata(node, "pkg.torch.onnx.stack_trace")
        place = self.call.recorded_place
        return (
            node.op_type == ("MaxPool" if "max" in self.call.function else "AveragePool")
            and module_of(node) == self.call.module
            and (place is None or f'"{place.file}", line {place.line},' in trace)
        )


def pools_in_run(eager: Eager, inputs: Inputs, limit: int) -> list[Pool]:
    pools = []

    def see(call: Call, args: Any, kwargs: Any, result: Any) -> None:
        if found := re.search(r"(?:avg|max)_pool(\d)d", call.function):
            axes = int(found[1])
            shapes = (tuple(next(tensors_in(x)).shape[-axes:]) for x in ((args, kwargs), result))
            pools.append(Pool(call, *shapes))

    with contextlib.suppress(Exception, StoppedError):  # The module refuses these inputs.
        with eager.metering(limit) as meter, meter:
            eager.run(inputs, CallWatcher(eager.module, see))
        return pools
    return []


def assumed_output_sizes(request: Request, reference: Reference, file: File) -> list[str]:
    """An --assume for each pool whose output size stays the same when its input's changes."""
    nodes = [node for node in file.graph.node if node.op_type in ("AveragePool", "MaxPool")]
    eager, example, limit = reference.eager, request.example, 64 * reference.example.work
    pools = pools_in_run(eager, example, limit) if nodes and request.uses_dynamo else []
    if not any(pool.is_adaptive and pool.has_own_node() for pool in pools):
        return []
    try:
        sizes = DynamicSizes(request, Binding(file, request, reference.used_leaves), file)
    except NotComparableError:
        return []
    resized, varying = set(), set()
    for group in sizes.first_proposals():
        tries = (next(Deriver(example).resized(sizes.shapes(proposal))) for proposal in group)
        others = next(filter(None, (pools_in_run(eager, inputs, limit) for inputs in tries)), [])
        for k, (pool, other) in enumerate(zip(pools, others) if len(others) == len(pools) else ()):
            resized |= {k} if pool.extent != other.extent else set()
            varying |= {k} if pool.output_size != other.output_size else set()

    # The calls from one line and the nodes from that line are in the same order.
    by_nodes = defaultdict(list)
    for k, pool in enumerate(pools):
        if pool.has_own_node():
            by_nodes[tuple(node.name for node in nodes if pool.may_be(node))].append(k)
    return [
        f"{name}:output_size={'x'.join(map(str, pools[k].output_size))}"
        for names, calls in by_nodes.items()
        if len(names) == len(calls)
        for name, k in zip(names, calls)
        if pools[k].is_adaptive and k in resized - varying
    ]
