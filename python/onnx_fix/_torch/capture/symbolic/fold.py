"""Folds the marks of a straight graph into If and Loop. See marks.py for what each means."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import onnx_ir as ir
from onnx_ir.passes import common as passes

from onnx_fix._torch.capture.symbolic.marks import DOMAIN
from onnx_fix._torch.capture.symbolic.trace import UnsupportedError

PLAIN = {
    "Begin": "Identity",
    "Copy": "Identity",
    "Assign": "Identity",
    "Insert": "SequenceInsert",
    "At": "SequenceAt",
}


def kind_of(node: Any) -> str:
    return str(node.op_type) if node.domain == DOMAIN else ""


def subgraphs(node: Any) -> list[Any]:
    return [a.value for a in node.attributes.values() if a.type == ir.AttributeType.GRAPH]


def fixed_sizes(value: Any) -> Any:
    """A named size may be another in each turn, or on each side."""
    if value.shape is None or isinstance(value.type, ir.SequenceType):
        return None
    return ir.Shape([size if isinstance(size, int) else None for size in value.shape])


class Folder:
    def __init__(self, graph: Any) -> None:
        self.graph = graph
        # The node that holds each subgraph.
        self.owners = {
            id(g): n for n in ir.traversal.RecursiveGraphIterator(graph) for g in subgraphs(n)
        }
        self.folded: set[int] = set()

    def prune(self) -> None:
        """Drops what no output needs. A loop's variable lives only if it is read."""
        ends = [node for node in self.graph if kind_of(node) == "End"]
        following = {a: b for end in ends for a, b in zip(end.inputs[3::2], end.inputs[4::2])}
        live, pending = set(), list(self.graph.outputs)
        while pending:
            value = pending.pop()
            pending += [following.pop(value)] if value in following else []
            if value is not None and (node := value.producer()) is not None and node not in live:
                live.add(node)
                inner = [n for g in subgraphs(node) for n in ir.traversal.RecursiveGraphIterator(g)]
                pending += node.inputs[:3] if kind_of(node) == "End" else node.inputs
                pending += [x for n in inner for x in n.inputs]
        for end in ends:
            for k in range(3, len(end.inputs), 2):
                if end.inputs[k].producer() not in live:
                    end.replace_input_with(k, None)
                    end.replace_input_with(k + 1, None)
        self.remove([node for node in self.graph if node not in live])

    def remove(self, nodes: Iterable[Any]) -> None:
        for node in nodes:
            for k in range(len(node.inputs)):
                node.replace_input_with(k, None)
            self.graph.remove(node)

    def lower(self, node: Any) -> None:
        """Makes a plain node of a mark that is not control flow."""
        kind, (result,) = kind_of(node), node.outputs
        passed = node.inputs[-1] if kind in ("Join", "Carried", "Result", "Copy") else None
        if kind in ("Empty", "Insert") or isinstance(
            getattr(passed, "type", None), ir.SequenceType
        ):
            result.type, result.shape = ir.SequenceType(ir.TensorType(result.dtype)), None
        attributes: dict[str, Any] = {}
        if kind == "Empty":
            op_type, attributes = "SequenceEmpty", {"dtype": int(result.dtype)}
        elif kind in ("Stack", "Cat"):
            op_type = "ConcatFromSequence"
            attributes = {"axis": node.attributes["axis"].value, "new_axis": int(kind == "Stack")}
        elif kind == "Blank":
            sizes = [size if isinstance(size, int) else 0 for size in result.shape]
            constant = ir.node("Constant", [], {"value": ir.tensor(sizes, ir.DataType.INT64)})
            self.graph.insert_before(node, constant)
            node.resize_inputs(1)
            node.replace_input_with(0, constant.outputs[0])
            op_type, attributes = "ConstantOfShape", {"value": ir.tensor([0], result.dtype)}
            result.shape = ir.Shape(sizes)
        elif kind in PLAIN:
            op_type = PLAIN[kind]
        else:
            return
        node.meta["serial"] = node.attributes["serial"].value
        node.domain, node.op_type = "", op_type
        node.attributes.clear()
        for attribute in ir.convenience.convert_attributes(attributes):
            node.attributes[attribute.name] = attribute
        if kind in ("Copy", "Assign"):
            source = node.inputs[0]
            result.shape = source.shape
            for user, k in list(result.uses()):
                user.replace_input_with(k, source)
            self.remove([] if result.is_graph_output() else [node])

    @staticmethod
    def subgraph(name: str, inputs: Sequence[Any], results: Sequence[Any]) -> Any:
        copies = [
            ir.node("Identity", [x], outputs=[ir.Value(name=f"{name}_{k}", type=x.type)])
            for k, x in enumerate(results)
        ]
        return ir.Graph(inputs, [copy.outputs[0] for copy in copies], nodes=copies, name=name)

    def place(self, node: Any, begun: Any, before: Any, results: Sequence[Any]) -> None:
        """Puts an If or a Loop in, and moves into it the nodes since `begun` that only it needs."""
        self.graph.insert_before(before, node)
        node.metadata_props.update(begun.producer().metadata_props)
        self.owners |= {id(graph): node for graph in subgraphs(node)}
        for k, (new, old) in enumerate(zip(node.outputs, results)):
            new.type, new.shape = old.type, old.shape if old.is_graph_output() else fixed_sizes(old)
            new.name = f"{node.name}_result_{k}"
            ir.convenience.replace_all_uses_with(old, new, replace_graph_outputs=True)
        self.folded.add(begun.producer().meta["serial"])

    def home_of(self, user: Any, holder: Any) -> Any:
        """The subgraph of `holder` that the user is in, at any depth."""
        while (owner := self.owners.get(id(user.graph))) is not None and owner is not holder:
            user = owner
        return user.graph if owner is holder else None

    def sink(self, holder: Any, begun: Any) -> None:
        span: list[Any] = []
        for node in reversed(self.graph):
            span = [] if node is holder else span
            if node is begun.producer():
                break
            span.append(node)
        for node in span[1:]:
            homes = {
                id(g): g
                for x in node.outputs
                for user, _ in x.uses()
                for g in [self.home_of(user, holder)]
            }
            home = next(iter(homes.values()), None)
            if (
                len(homes) == 1
                and home is not None
                and not any(x.is_graph_output() for x in node.outputs)
            ):
                self.graph.remove(node)
                home.insert_before(home[0], node)

    def fold_branch(self, begun: Any, joins: list[Any]) -> None:
        name = f"if_{begun.producer().meta['serial']}"
        sides = {
            f"{word}_branch": self.subgraph(
                f"{name}_{word}", [], [join.inputs[k] for join in joins]
            )
            for k, word in ((1, "then"), (2, "else"))
        }
        node = ir.node("If", [begun], sides, num_outputs=len(joins), name=name)
        self.place(node, begun, joins[0], [join.outputs[0] for join in joins])
        self.remove(joins)
        self.sink(node, begun)

    def fold_loop(self, end: Any, marks: list[Any]) -> None:
        begun, count, again = end.inputs[:3]
        name = f"loop_{begun.producer().meta['serial']}"
        pairs = [(a, b) for a, b in zip(end.inputs[3::2], end.inputs[4::2]) if a is not None]
        carried = [a for a, _ in pairs]
        results = {user.inputs[1]: user for user, _ in end.outputs[0].uses()}
        inputs = [
            ir.Value(name=f"{name}_{word}", type=ir.TensorType(dtype), shape=ir.Shape([]))
            for word, dtype in (("turn", ir.DataType.INT64), ("goes_on", ir.DataType.BOOL))
        ]
        inputs += [
            ir.Value(name=f"{name}_in_{k}", type=x.type, shape=fixed_sizes(x))
            for k, x in enumerate(carried)
        ]
        body = self.subgraph(f"{name}_body", inputs, [again, *(b for _, b in pairs)])
        first = [x.producer().inputs[1] for x in carried]
        node = ir.node(
            "Loop", [count, begun, *first], {"body": body}, num_outputs=len(pairs), name=name
        )
        unread = [ir.Value(type=x.type, shape=x.shape) for x in carried]
        self.place(
            node,
            begun,
            end,
            [results[x].outputs[0] if x in results else y for x, y in zip(carried, unread)],
        )
        self.remove([*results.values(), end])
        replaced = {mark.outputs[0]: inputs[0] for mark in marks if kind_of(mark) == "Turn"}
        for old, new in (replaced | dict(zip(carried, inputs[2:]))).items():
            ir.convenience.replace_all_uses_with(old, new)
        self.remove(marks)
        self.sink(node, begun)
        if any(self.home_of(user, node) is None for x in inputs for user, _ in x.uses()):
            raise UnsupportedError("lets a value out of a loop by a way that cannot be followed")

    def run(self) -> None:
        self.prune()
        for node in [node for node in self.graph if kind_of(node)]:
            self.lower(node)
        marks = defaultdict(list)
        closing = []
        for node in self.graph:
            if kind_of(node) in ("Join", "Carried", "Turn"):
                marks[node.inputs[0]].append(node)
            if kind_of(node) == "End" or (
                kind_of(node) == "Join" and len(marks[node.inputs[0]]) == 1
            ):
                closing.append(node)
        for node in closing:
            begun = node.inputs[0]
            if kind_of(node) == "End":
                self.fold_loop(node, marks[begun])
            else:
                self.fold_branch(begun, marks[begun])
        if any(map(kind_of, ir.traversal.RecursiveGraphIterator(self.graph))):
            raise UnsupportedError("lets a value out of a loop by a way that cannot be followed")


def fold(model: Any) -> set[int]:
    """Returns the numbers of the marks that began a branch or a loop that is still needed."""
    folder = Folder(model.graph)
    folder.run()
    model.opset_imports.pop(DOMAIN, None)
    passes.NameFixPass()(model)
    return folder.folded
