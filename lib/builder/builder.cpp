#include "lib/builder/builder.h"

#include <algorithm>
#include <limits>

#include "lib/graph/built_nodes.h"
#include "lib/graph/edit.h"
#include "lib/graph/infer/infer.h"

namespace onnx_fix {
namespace {

bool is_writable(DType dtype) { return is_ordinary(dtype) || dtype == DType::string; }

}  // namespace

Builder::Builder(Graph graph, Node anchor, std::string_view rule)
    : graph_(graph), anchor_(anchor), rule_(rule), first_name_(edit::next_name(graph.model())) {}

void Builder::move_to(Node anchor) {
  move_to(anchor.graph());
  anchor_ = anchor;
}

void Builder::move_to(Graph graph) {
  graph_ = graph;
  anchor_ = {};
  constants_.clear();
}

int Builder::opset() const { return graph_.opset().value_or(0); }

Node Builder::start(std::string_view op, const Values& inputs, std::size_t outputs) {
  return built_.emplace_back(edit::add_node(graph_, op, inputs, outputs, anchor_, rule_));
}

Node Builder::node(std::string_view op, const Values& inputs, const Attrs& attrs,
                   std::size_t outputs) {
  const Node made = start(op, inputs, outputs);
  for (const Attr& attr : attrs) edit::set_attr(made, attr.name, attr.value);
  infer::node(made);
  return made;
}

Value Builder::op(std::string_view op, const Values& inputs, const Attrs& attrs) {
  return node(op, inputs, attrs, 1).output();
}

Value Builder::copy(Node node, const Values& leading_inputs, const Attrs& attrs) {
  Values inputs = node.inputs();
  inputs.resize(std::max(inputs.size(), leading_inputs.size()));
  std::ranges::copy(leading_inputs, inputs.begin());
  const Node made = start(node.op(), inputs, node.outputs().size());
  edit::copy_definition(made, node);
  for (const Attr& attr : attrs) edit::set_attr(made, attr.name, attr.value);
  infer::node(made);
  sources_.emplace(made.data(), node);
  return made.output();
}

Node Builder::copy_as(Node node, std::string_view op, const Values& inputs, const Attrs& attrs) {
  const Node made = this->node(op, inputs, attrs, node.outputs().size());
  sources_.emplace(made.data(), node);
  return made;
}

Value Builder::constant(const Tensor& tensor) {
  // 0.0 and -0.0 compare equal, so only integers are shared.
  const bool is_shared = !is_float(tensor.dtype);
  const auto found = std::ranges::find(constants_, tensor, &std::pair<Tensor, Value>::first);
  if (is_shared && found != constants_.end()) return found->second;
  const auto* schema = find_schema("Constant", opset());
  const bool is_allowed = schema == nullptr || schema->outputs.front().allows(tensor.dtype);
  if (tensor.dtype != DType::float64 && !(is_allowed && is_writable(tensor.dtype))) {
    return cast(constant(tensor.cast(DType::float64)), tensor.dtype);
  }
  const Value made = op("Constant", {}, {{"value", tensor}});
  if (is_shared) constants_.emplace_back(tensor, made);
  return made;
}

Value Builder::initializer(Node constant) {
  if (graph_.root().is_function() || graph_.model().ir_version() < 4) return {};
  if (!constant.has_attr("value") && !constant.output().constant()) return {};
  initializer_marks_.push_back(built_.size());
  return initializers_.emplace_back(edit::add_initializer(constant.output()));
}

Value Builder::scalar(double number, DType dtype) {
  return constant(Tensor::of_reals(dtype, {}, {number}));
}

Value Builder::integer(std::int64_t number) {
  return constant({.dtype = DType::int64, .ints = {number}});
}

Value Builder::ints(const Ints& elements) {
  return constant({.dtype = DType::int64, .dims = {std::ssize(elements)}, .ints = elements});
}

Value Builder::full(Value shape, double number, DType dtype) {
  if (dtype == DType::bfloat16 || !is_writable(dtype)) {
    return cast(full(shape, number, DType::float32), dtype);
  }
  return op("ConstantOfShape", {shape}, {{"value", Tensor::of_reals(dtype, {1}, {number})}});
}

Value Builder::cast(Value value, DType to) {
  if (value.dtype() == to) return value;
  return op("Cast", {value}, {{"to", static_cast<std::int64_t>(to)}});
}

Value Builder::dim(Value value, std::int64_t axis) {
  if (const auto size = value.dim(axis)) return ints({*size});
  const auto end = axis == -1 ? std::numeric_limits<std::int64_t>::max() : axis + 1;
  return op("Slice", {shape(value), ints({axis}), ints({end})});
}

Value Builder::reshape(Value value, Value shape) {
  // With allowzero, a shape may not hold both 0 and -1. A shape that holds neither needs no
  // attribute.
  const auto sizes = shape.ints();
  const bool may_hold_zero = !sizes || std::ranges::find(*sizes, 0) != sizes->end();
  if (opset() < 14 || !may_hold_zero) return op("Reshape", {value, shape});
  return op("Reshape", {value, shape}, {{"allowzero", 1}});
}

Value Builder::with_axes(std::string_view op, Value value, const Ints& axes, Attrs attrs) {
  const auto* schema = find_schema(op, opset());
  if (axes.empty()) return this->op(op, {value}, attrs);
  if (schema != nullptr && schema->input_position("axes")) {
    return this->op(op, {value, ints(axes)}, attrs);
  }
  attrs.push_back({"axes", axes});
  return this->op(op, {value}, attrs);
}

Value Builder::squeeze(Value value, const Ints& axes) {
  return axes.empty() ? value : with_axes("Squeeze", value, axes, {});
}

Value Builder::unsqueeze(Value value, const Ints& axes) {
  return axes.empty() ? value : with_axes("Unsqueeze", value, axes, {});
}

Value Builder::reduce(std::string_view op, Value value, const Ints& axes, bool keepdims) {
  return with_axes(op, value, axes, {{"keepdims", keepdims ? 1 : 0}});
}

Value Builder::slice(Value value, Value starts, Value ends, const Ints& axes) {
  return op("Slice", {value, starts, ends, axes.empty() ? Value{} : ints(axes)});
}

Value Builder::concat(const Values& parts, std::int64_t axis) {
  if (parts.size() == 1) return parts.front();
  return op("Concat", parts, {{"axis", axis}});
}

void Builder::fill(Graph subgraph, const std::function<Values()>& build) {
  const Graph outer = std::exchange(graph_, subgraph);
  const auto outer_constants = std::exchange(constants_, {});
  for (Value result : build()) {
    // Each output of a subgraph must be produced inside it, and must be returned only once.
    if (result.graph() != subgraph || !result.producer() || result.is_graph_output()) {
      result = op("Identity", {result});
    }
    edit::add_subgraph_output(subgraph, result);
  }
  graph_ = outer;
  constants_ = outer_constants;
}

Values Builder::branch(Value condition, const std::function<Values()>& then_branch,
                       const std::function<Values()>& else_branch) {
  const Node made = start("If", {condition}, 1);
  fill(edit::add_subgraph(made, "then_branch"), then_branch);
  fill(edit::add_subgraph(made, "else_branch"), else_branch);
  while (made.outputs().size() < made.subgraph("then_branch").outputs().size()) {
    edit::add_output(made);
  }
  infer::node(made);
  return made.outputs();
}

Values Builder::loop(Value condition, const Values& carried,
                     const std::function<Values(const Values&)>& body) {
  Values inputs{Value{}, condition};
  inputs.insert(inputs.end(), carried.begin(), carried.end());
  const Node made = start("Loop", inputs, carried.size());
  const Graph graph = edit::add_subgraph(made, "body");
  edit::add_subgraph_input(graph, {Type::Kind::tensor, DType::int64, Shape{}});
  edit::add_subgraph_input(graph, {Type::Kind::tensor, DType::boolean, Shape{}});
  Values current;
  for (const Value value : carried) {
    Type type = value.type();
    if (type.shape) std::ranges::fill(*type.shape, Dim{});
    current.push_back(edit::add_subgraph_input(graph, type));
  }
  fill(graph, [&] { return body(current); });
  infer::node(made);
  return made.outputs();
}

}  // namespace onnx_fix
