#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "lib/graph/detail/constants.h"
#include "lib/graph/edit.h"
#include "lib/tensor/proto.h"

namespace onnx_fix {
namespace {

template <class To, class Pointers>
std::vector<To> to_handles(const Pointers& all) {
  std::vector<To> handles;
  handles.reserve(all.size());
  for (auto* data : all) handles.emplace_back(data);
  return handles;
}

template <class Proto>
std::string_view find_metadata(const Proto& proto, std::string_view key) {
  for (const auto& entry : proto.metadata_props()) {
    if (entry.key() == key) return entry.value();
  }
  return {};
}

const onnx::AttributeProto* typed_attribute(const NodeData* node, std::string_view name,
                                            onnx::AttributeProto::AttributeType type) {
  const auto* found = node != nullptr ? find_attribute(*node, name) : nullptr;
  return found != nullptr && found->type() == type ? found : nullptr;
}

}  // namespace

const onnx::AttributeProto* find_attribute(const NodeData& node, std::string_view name) {
  for (const auto& attribute : node.proto->attribute()) {
    if (attribute.name() != name) continue;
    if (attribute.ref_attr_name().empty() || node.graph->root->function == nullptr)
      return &attribute;
    const auto& bound = node.graph->root->bound;
    const auto found = bound.find(attribute.ref_attr_name());
    if (found == bound.end()) return nullptr;
    if (found->second == nullptr) ++node.graph->model->unresolved_reads;
    return found->second;
  }
  return nullptr;
}

std::string_view Value::name() const { return *this ? data()->name : std::string_view{}; }
Graph Value::graph() const { return Graph(*this ? data()->graph : nullptr); }
Node Value::producer() const { return Node(*this ? data()->producer : nullptr); }
bool Value::is_graph_input() const { return *this && data()->is_input; }
bool Value::is_graph_output() const { return *this && !data()->output_of.empty(); }

bool Value::is_used() const { return !is_unread(data()); }

std::vector<Use> Value::uses() const {
  if (!*this) return {};
  return {data()->uses.begin(), data()->uses.end()};
}

Node Value::only_consumer() const {
  return *this && data()->uses.size() == 1 && !is_graph_output() ? data()->uses[0].node : Node{};
}

bool Value::is_initializer() const {
  return *this && (data()->initializer != nullptr || data()->sparse_initializer != nullptr);
}

const Type& Value::type() const {
  static const Type unknown;
  return *this && data()->type != nullptr ? data()->type->type : unknown;
}

std::optional<std::int64_t> Value::rank() const {
  const auto& shape = type().shape;
  return shape ? std::optional<std::int64_t>(std::ssize(*shape)) : std::nullopt;
}

std::optional<std::int64_t> Value::dim(std::int64_t axis) const {
  const auto& shape = type().shape;
  if (!shape || axis < -std::ssize(*shape) || axis >= std::ssize(*shape)) return std::nullopt;
  return (*shape)[static_cast<std::size_t>(axis < 0 ? axis + std::ssize(*shape) : axis)].size;
}

std::optional<Ints> Value::static_shape() const {
  const auto& shape = type().shape;
  if (!shape) return std::nullopt;
  Ints sizes;
  for (const Dim& dim : *shape) {
    if (!dim.size) return std::nullopt;
    sizes.push_back(*dim.size);
  }
  return sizes;
}

std::optional<Type> Value::declared_type() const {
  if (!*this || data()->declared == nullptr) return std::nullopt;
  return to_type(data()->declared->type());
}

bool Value::is_stored_constant() const {
  return *this && (producer().is("Constant") || stored_tensor(*data()) != nullptr);
}

std::optional<Tensor> Value::constant() const {
  return *this ? to_tensor(*this, known_elements(*data())) : std::nullopt;
}

std::optional<Ints> Value::ints() const {
  auto tensor = is_integer(dtype()) || dtype() == DType::boolean ? constant() : std::nullopt;
  return tensor ? std::optional(std::move(tensor->ints)) : std::nullopt;
}

std::string_view Node::op() const { return *this ? data()->op : std::string_view{}; }
std::string_view Node::name() const { return *this ? data()->proto->name() : std::string_view{}; }
bool Node::is(std::string_view op) const {
  return *this && data()->op == op && data()->in_default_domain;
}
Graph Node::graph() const { return Graph(*this ? data()->graph : nullptr); }
const Schema* Node::schema() const { return *this ? data()->definition.schema : nullptr; }
const Fault* Node::fault() const { return *this ? data()->fault.get() : nullptr; }
Graph Node::callee() const { return Graph(*this ? data()->callee : nullptr); }
Node Node::origin() const { return Node(*this ? data()->origin : nullptr); }
Values Node::outputs() const { return *this ? to_handles<Value>(data()->outputs) : Values{}; }

std::string_view Node::domain() const {
  return *this && !data()->in_default_domain ? data()->proto->domain() : std::string_view{};
}

Value Node::input(std::size_t position) const {
  return Value(*this && position < data()->inputs.size() ? data()->inputs[position].value
                                                         : nullptr);
}

Value Node::output(std::size_t position) const {
  return Value(*this && position < data()->outputs.size() ? data()->outputs[position] : nullptr);
}

std::size_t Node::output_count() const { return *this ? data()->outputs.size() : 0; }
std::size_t Node::input_count() const { return *this ? data()->inputs.size() : 0; }

Values Node::inputs() const {
  Values values(input_count());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = input(i);
  return values;
}

bool Node::has_attr(std::string_view name) const {
  return *this && find_attribute(*data(), name) != nullptr;
}

std::vector<std::string> Node::attr_names() const {
  std::vector<std::string> names;
  if (!*this) return names;
  for (const auto& attribute : data()->proto->attribute()) names.push_back(attribute.name());
  return names;
}

std::optional<AttrValue> Node::attr(std::string_view name) const {
  const auto* found = *this ? find_attribute(*data(), name) : nullptr;
  return found != nullptr ? decode_attribute(*found, data()->graph->model->store) : std::nullopt;
}

std::optional<std::int64_t> Node::int_attr(std::string_view name) const {
  const auto* found = typed_attribute(data(), name, onnx::AttributeProto::INT);
  return found != nullptr ? std::optional(found->i()) : std::nullopt;
}

std::optional<float> Node::float_attr(std::string_view name) const {
  const auto* found = typed_attribute(data(), name, onnx::AttributeProto::FLOAT);
  return found != nullptr ? std::optional(found->f()) : std::nullopt;
}

std::optional<std::string> Node::string_attr(std::string_view name) const {
  const auto* found = typed_attribute(data(), name, onnx::AttributeProto::STRING);
  return found != nullptr ? std::optional(found->s()) : std::nullopt;
}

std::optional<Ints> Node::ints_attr(std::string_view name) const {
  const auto* found = typed_attribute(data(), name, onnx::AttributeProto::INTS);
  if (found == nullptr) return std::nullopt;
  return Ints(found->ints().begin(), found->ints().end());
}

std::optional<Ints> Node::axes() const {
  if (has_attr("axes")) return ints_attr("axes");
  if (schema() == nullptr) return std::nullopt;
  // If the schema has an `axes` attribute, a node in the wrong form has the axes as its second
  // input.
  const bool is_attribute = schema()->attribute("axes") != nullptr && schema()->inputs.size() == 1;
  const auto position = is_attribute ? 1 : schema()->input_position("axes");
  return position && input(*position) ? input(*position).ints() : Ints{};
}

Graph Node::subgraph(std::string_view attribute) const {
  for (const Graph graph : subgraphs()) {
    if (graph.data()->owner_attribute == attribute) return graph;
  }
  return {};
}

std::vector<Graph> Node::subgraphs() const {
  return *this ? to_handles<Graph>(data()->subgraphs) : std::vector<Graph>{};
}

std::string_view Node::metadata(std::string_view key) const {
  return *this ? find_metadata(*data()->proto, key) : std::string_view{};
}

Role Node::role() const { return *this ? data()->role : Role::original; }

bool Node::built_by(std::string_view rule) const {
  auto rules = metadata(rule_metadata_key);
  while (!rules.empty()) {
    const auto first = rules.substr(0, rules.find(','));
    if (first == rule) return true;
    rules.remove_prefix(std::min(rules.size(), first.size() + 1));
  }
  return false;
}

Model& Graph::model() const { return *data()->model->handle; }
bool Graph::is_main() const { return *this && data() == data()->model->main; }
bool Graph::is_function() const { return *this && data()->function != nullptr; }
Node Graph::owner() const { return Node(*this ? data()->owner : nullptr); }
Graph Graph::root() const { return Graph(*this ? data()->root : nullptr); }
bool Graph::is_sorted() const { return !*this || data()->sorted_in_file; }
Values Graph::inputs() const { return *this ? to_handles<Value>(data()->inputs) : Values{}; }
Values Graph::outputs() const { return *this ? to_handles<Value>(data()->outputs) : Values{}; }
Value Graph::find(std::string_view name) const { return Value(find_value(data(), name)); }

std::string_view Graph::name() const {
  if (!*this) return {};
  return is_function() ? data()->function->name() : data()->proto->name();
}

std::string Graph::scope() const {
  if (is_function()) {
    return fmt::format("function {}",
                       (data()->copy_of != nullptr ? Graph(data()->copy_of) : *this).name());
  }
  if (!owner()) return {};
  const auto outer = owner().graph().scope();
  return fmt::format("{}{}{} \"{}\"/{}", outer, outer.empty() ? "" : "/", owner().op(),
                     display_name(owner()), data()->owner_attribute);
}

std::optional<int> Graph::opset(std::string_view domain) const {
  if (!*this) return std::nullopt;
  const auto* function = data()->root->function;
  const onnx::OperatorSetIdProto* found = nullptr;
  for (const auto& import :
       function != nullptr ? function->opset_import() : data()->model->proto->opset_import()) {
    // As in ONNX's checker: the last import counts, and "ai.onnx" only where "" has none.
    const bool is_alias = is_default_domain(domain) && is_default_domain(import.domain());
    if (import.domain() == domain || (is_alias && found == nullptr)) found = &import;
  }
  if (found == nullptr) return std::nullopt;
  constexpr std::int64_t far_future = 9999;  // rules count through opsets
  return static_cast<int>(std::clamp<std::int64_t>(found->version(), 0, far_future));
}

Nodes Graph::nodes() const {
  if (!*this) return {};
  sort_nodes(*data());
  return to_handles<Node>(data()->nodes);
}

Values Graph::initializers() const {
  auto values = *this ? to_handles<Value>(data()->initializers) : Values{};
  std::erase_if(values, [](Value value) { return value.data()->is_removed; });
  return values;
}

std::string_view Graph::metadata(std::string_view key) const {
  if (!*this) return {};
  return is_function() ? find_metadata(*data()->function, key) : find_metadata(*data()->proto, key);
}

std::string_view display_name(Node node) {
  return node.name().empty() ? node.output().name() : node.name();
}

Nodes calls_of(Graph function) {
  Nodes calls;
  if (!function.is_function()) return calls;
  // A call that was redirected to a copy, and then back, is listed twice.
  std::unordered_set<const NodeData*> seen;
  auto& callers = function.data()->callers;
  std::erase_if(callers, [&](const NodeData* call) {
    return call->is_removed || call->callee != function.data() || !seen.insert(call).second;
  });
  for (auto* call : callers) calls.emplace_back(call);
  return calls;
}

bool Graph::is_unreachable() const {
  return *this && (data()->is_unreachable || owner().graph().is_unreachable());
}

Operator later_definition(Node node) {
  if (!node.domain().empty() || node.callee()) return {};
  const auto names = node.attr_names();
  for (int opset = node.graph().opset().value_or(0) + 1; opset <= newest_opset(); ++opset) {
    const Operator later = find_operator(node.op(), opset, "");
    if (later.schema == nullptr || later.schema->deprecated) continue;
    const auto is_defined = [&](const std::string& name) {
      return later.schema->attribute(name) != nullptr;
    };
    if (std::ranges::all_of(names, is_defined)) return later;
  }
  return {};
}

const Schema* later_schema(Node node) { return later_definition(node).schema; }

}  // namespace onnx_fix
