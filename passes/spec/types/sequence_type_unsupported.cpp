// A sequence holds a type that sequences cannot have, at this opset or in the target.
//   SequenceAt(SequenceConstruct(x), i)
//     ->  Cast(SequenceAt(SequenceConstruct(Cast(x, float32)), i))

#include "passes/rule.h"

namespace onnx_fix::passes::sequence_type_unsupported {
namespace {

/// Whether a SequenceMap's body only rearranges its own input, and so works in any type.
bool only_moves(Graph graph, Graph body, DType dtype) {
  const auto has_type = [&](Value value) { return value.dtype() == dtype; };
  const auto is_foreign = [&](Value value) {
    Graph home = value.graph();
    while (home && home != body) home = home.owner().graph();
    return has_type(value) && (!home || value.is_initializer());
  };
  const auto moves = [&](Node node) {
    if (node.is("If")) {
      return std::ranges::all_of(node.subgraphs(),
                                 [&](Graph branch) { return only_moves(branch, body, dtype); });
    }
    if (std::ranges::none_of(node.inputs(), has_type)) {
      return node.subgraphs().empty() && std::ranges::none_of(node.outputs(), has_type);
    }
    return node.domain().empty() && arithmetic_of(node) == Arithmetic::moves &&
           std::ranges::none_of(node.inputs(), is_foreign);
  };
  return std::ranges::all_of(graph.nodes(), moves) &&
         std::ranges::none_of(graph.outputs(), is_foreign);
}

/// The sequence that a reader passes on with the same type of elements, or null.
Value passed_on(Use use, DType dtype) {
  const Node reader = use.node;
  if (use.position != 0) return {};
  if (reader.is("SequenceMap")) {
    const Graph body = reader.subgraph("body");
    const bool keeps_type = reader.inputs().size() == 1 && body.outputs().size() == 1 &&
                            body.outputs().front().dtype() == dtype;
    return keeps_type && only_moves(body, body, dtype) ? reader.output() : Value{};
  }
  const bool passes =
      reader.is("SequenceInsert") || reader.is("SequenceErase") || reader.is("Identity");
  return passes ? reader.output() : Value{};
}

// Tensors are widened on their way into the sequence, and cast back on their way out.
Outcome repair(Node source, Rewriter& rw) {
  if (source.schema() == nullptr) return no_match("the opset does not have the operator");
  const bool is_empty = source.is("SequenceEmpty");
  const DType dtype =
      is_empty ? dtype_from_onnx(source.int_attr("dtype").value_or(1)) : source.input(0).dtype();
  const auto* formal = source.schema()->input(0);
  const bool is_invalid = dtype == DType::bfloat16 && source.fault() != nullptr;
  const bool lacks_kernel = formal != nullptr && formal->allows(dtype) &&
                            !rw.profile().accepted_types()(source, *formal, dtype);
  if (!is_invalid && !lacks_kernel) return no_match("a sequence can hold its type");

  const DType wide = is_float(dtype) ? DType::float32 : DType::int64;
  const auto widen_input = [&](Node node, std::size_t position) {
    rw.move_to(node);
    rw.set_input(node, position, rw.cast(node.input(position), wide));
  };
  if (is_empty) rw.set_attr(source, "dtype", static_cast<std::int64_t>(wide));
  const std::size_t tensors = source.is("SplitToSequence") ? 1 : source.inputs().size();
  for (std::size_t position = 0; position < tensors; ++position) widen_input(source, position);

  for (Values open{source.output()}; !open.empty();) {
    const Value sequence = open.back();
    open.pop_back();
    if (sequence.is_graph_output()) {
      return cannot_fix("cannot make a sequence of {}, which is an output of its graph", dtype);
    }
    rw.drop_annotation(sequence);
    for (const Use& use : sequence.uses()) {
      const Node reader = use.node;
      if (reader.is("SequenceAt") || reader.is("ConcatFromSequence")) {
        rw.move_to(reader);
        rw.replace(reader.output(),
                   rw.op("Cast", {reader.output()}, {{"to", static_cast<std::int64_t>(dtype)}}));
      } else if (const Value next = passed_on(use, dtype)) {
        if (reader.is("SequenceInsert")) widen_input(reader, 1);
        open.push_back(next);
      } else if (!reader.is("SequenceLength")) {
        return cannot_fix("cannot make a sequence of {}, and a {} needs it in that type", dtype,
                          reader.op());
      }
    }
  }
  return fixed("cannot make a sequence of {}; {} holds the same elements", dtype, wide);
}

}  // namespace

Rule rule() {
  return {.name = "sequence-type-unsupported",
          .summary = "A sequence holds a type that sequences cannot have",
          .ops = {"SequenceConstruct", "SequenceEmpty", "SplitToSequence"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::sequence_type_unsupported
