#include "lib/legalize/discontinuities.h"

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "lib/graph/corrections.h"

namespace onnx_fix {
namespace {

/// In rising order of how readily the result jumps.
enum class Jump : std::uint8_t {
  none,
  /// Rankings change only between numbers that all but tie, and quantisers by one level.
  slight,
  threshold,
};

bool is_one_of(Node node, std::initializer_list<std::string_view> ops) {
  return node.domain().empty() && std::ranges::count(ops, node.op()) > 0;
}

Jump jump_of_operator(Node node) {
  if (is_one_of(node, {"BitCast", "Cast", "CastLike", "Ceil", "Equal", "Floor", "Greater",
                       "GreaterOrEqual", "Less", "LessOrEqual", "Mod", "NonZero", "OneHot", "Range",
                       "Round", "Shrink", "Sign", "ThresholdedRelu", "Unique"})) {
    return Jump::threshold;
  }
  return is_one_of(node, {"ArgMax", "ArgMin", "DynamicQuantizeLinear", "Hardmax",
                          "NonMaxSuppression", "QuantizeLinear", "TopK"})
             ? Jump::slight
             : Jump::none;
}

bool may_be_float(Value value) {
  return value && (is_float(value.dtype()) || value.dtype() == DType::unknown);
}

Jump jump_of(Node node) {
  if (node.op().starts_with("Cast") && may_be_float(node.output())) return Jump::none;
  if (node.input_count() == 2 && node.input(0) == node.input(1)) return Jump::none;
  // The Less in a lowered Relu is no more of a jump than the Relu was.
  const Node origin = node.origin();
  const bool is_part = node.role() == Role::helper && !corrects_results(node) &&
                       origin.schema() != nullptr && origin.subgraphs().empty();
  return std::min(jump_of_operator(node), jump_of_operator(is_part ? origin : node));
}

/// The input that says where a resampling reads, or how large its result is.
Value positions_of(Node node) {
  if (node.is("Upsample")) return node.input(1);
  if (node.is("Resize")) return node.input(node.input_count() == 2 ? 1 : 2);
  const bool is_nearest = node.is("GridSample") && node.string_attr("mode") == "nearest";
  return is_nearest ? node.input(1) : Value{};
}

bool is_layer(Node node) {
  return is_one_of(node, {"Attention", "Conv", "ConvTranspose", "Einsum", "GRU", "Gemm", "LSTM",
                          "MatMul", "RNN"});
}

Value counterpart(Value value, const Values& among, const Values& others) {
  const auto position = static_cast<std::size_t>(std::ranges::find(among, value) - among.begin());
  return position < others.size() ? others[position] : Value{};
}

}  // namespace

Node Jumps::affected_by(Fidelity fidelity) const {
  if (fidelity == Fidelity::rounds) return anywhere;
  return fidelity == Fidelity::approximates ? nearby : Node{};
}

bool Jumps::add(const Jumps& other) {
  const bool is_news = (!anywhere && other.anywhere) || (!nearby && other.nearby);
  if (!anywhere) anywhere = other.anywhere;
  if (!nearby) nearby = other.nearby;
  return is_news;
}

Discontinuities::Discontinuities(const Model& model) {
  for (const Graph graph : model.graphs()) {
    for (const Node node : graph.nodes()) mark_inputs_of_jump(node);
  }
  propagate();
}

Discontinuities::Discontinuities(const Nodes& nodes,
                                 const std::vector<std::pair<Value, Jumps>>& results) {
  for (const Node node : nodes) within_.insert(node.data());
  for (const Node node : nodes) mark_inputs_of_jump(node);
  for (const auto& [value, jumps] : results) mark(value, jumps);
  // The body of a new call is not in view, but the model's analysis has seen it.
  for (const Node call : nodes) {
    const Values formals = call.callee().inputs();
    for (std::size_t i = 0; i < formals.size(); ++i)
      mark(call.input(i), call.graph().model().analysis<Discontinuities>().after(formals[i]));
  }
  if (!nodes.empty()) propagate();
}

Jumps Discontinuities::after(Value value) const {
  const auto found = jumps_.find(value.data());
  return found == jumps_.end() ? Jumps{} : found->second;
}

Jumps Discontinuities::after(Node node) const {
  Jumps all;
  for (const Value output : node.outputs()) all.add(after(output));
  return all;
}

void Discontinuities::mark(Value value, const Jumps& jumps) {
  if (jumps.anywhere && may_be_float(value) && jumps_[value.data()].add(jumps))
    waiting_.push_back(value);
}

void Discontinuities::mark_inputs_of_jump(Node node) {
  mark(positions_of(node), {node, node});
  const Jump jump = jump_of(node);
  if (jump == Jump::none) return;
  for (const Value input : node.is("CastLike") ? Values{node.input(0)} : node.inputs())
    mark(input, {node, jump == Jump::threshold ? node : Node{}});
}

void Discontinuities::mark_sources(Value value) {
  Jumps jumps = after(value);
  const auto mark_all = [&](const Values& values) {
    for (const Value one : values) mark(one, jumps);
  };
  const Node node = value.is_graph_input() ? value.graph().owner() : value.producer();
  if (!within_.empty() && !within_.contains(node.data())) return;
  for (const Node call : value.is_graph_input() ? calls_of(value.graph()) : Nodes{})
    mark(counterpart(value, value.graph().inputs(), call.inputs()), jumps);

  if (const Graph body = node.callee(); body && within_.empty()) {
    mark(counterpart(value, node.outputs(), body.outputs()), jumps);
    return;
  }
  // Whatever a loop is given or carries may end up in any of its values.
  for (const Graph body : node.subgraphs()) {
    mark_all(node.is("If") ? Values{counterpart(value, node.outputs(), body.outputs())}
                           : body.outputs());
  }
  if (is_layer(node)) jumps.nearby = {};
  mark_all(node.is("CastLike") ? Values{node.input(0)} : node.inputs());
}

void Discontinuities::propagate() {
  while (!waiting_.empty()) {
    const Value value = waiting_.back();
    waiting_.pop_back();
    mark_sources(value);
  }
}

}  // namespace onnx_fix
