#include "lib/graph/function_body.h"

#include <fmt/format.h>
#include <onnx/checker.h>
#include <onnx/defs/parser.h>
#include <onnx/defs/schema.h>

#include <algorithm>
#include <unordered_map>

#include "lib/graph/detail/data.h"
#include "lib/graph/edit.h"
#include "lib/platform/error.h"

namespace onnx_fix {
namespace {

/// The newest that is not above `opset`, or else the oldest.
int nearest_version(const std::vector<int>& versions, int opset) {
  const auto after = std::ranges::upper_bound(versions, opset);
  return after == versions.begin() ? *after : *std::prev(after);
}

bool build_for_node(const onnx::OpSchema& schema, Node call, int opset, onnx::FunctionProto& body) {
  onnx::NodeProto resolved = *call.data()->proto;
  resolved.clear_attribute();
  for (const std::string& name : call.attr_names()) {
    const auto* attribute = find_attribute(*call.data(), name);
    if (attribute != nullptr) (*resolved.add_attribute() = *attribute).set_name(name);
  }
  std::vector<onnx::TypeProto> types;
  for (const Value input : call.inputs()) {
    if (input && input.data()->type == nullptr) return false;
    types.push_back(input ? input.data()->type->proto : onnx::TypeProto{});
  }
  const int version = nearest_version(schema.context_dependent_function_opset_versions(), opset);
  try {
    return schema.BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(resolved, types),
                                                body, version);
  } catch (const std::exception&) {
    return false;  // ONNX throws on attributes that make no sense
  }
}

const onnx::OpSchema* onnx_schema_of(Node call) {
  return (call.schema() != nullptr ? call.data()->definition : later_definition(call)).onnx_schema;
}

onnx::FunctionProto parse_function(std::string_view text) {
  onnx::OnnxParser parser(text);
  onnx::FunctionProto function;
  std::string cause;
  try {
    const auto status = parser.Parse(function);
    cause = !status.IsOK() ? status.ErrorMessage() : parser.EndOfInput() ? "" : "text follows it";
  } catch (const std::exception& error) {
    cause = error.what();  // ONNX throws on a number that is out of range
  }
  std::ranges::replace(cause, '\n', ' ');
  if (!cause.empty()) throw Error("expected one function in ONNX's text syntax: " + cause);
  return function;
}

bool is_self_contained(Graph graph) {
  const auto is_undefined = [](Value value) { return value && value.data()->is_undefined; };
  const auto is_copyable = [&](Node node) {
    return !node.data()->in_cycle && !node.outputs().empty() &&
           std::ranges::none_of(node.inputs(), is_undefined) &&
           std::ranges::all_of(node.subgraphs(), is_self_contained);
  };
  const auto is_dense = [](Value value) {
    return value.data()->initializer != nullptr && !value.is_graph_input();
  };
  return std::ranges::none_of(graph.outputs(), is_undefined) &&
         std::ranges::all_of(graph.initializers(), is_dense) &&
         std::ranges::all_of(graph.nodes(), is_copyable);
}

class Inliner {
 public:
  Inliner(Graph body, Node call, std::string_view rule) : body_(body), call_(call), rule_(rule) {}

  Inlined run(const Values& inputs) && {
    const Values formals = body_.inputs();
    for (std::size_t i = 0; i < std::min(formals.size(), inputs.size()); ++i) {
      copies_[formals[i].data()] = inputs[i];
    }
    for (const Node node : body_.nodes()) copy_node(node, call_.graph());
    for (const Value output : body_.outputs()) inlined_.results.push_back(copies_[output.data()]);
    return std::move(inlined_);
  }

 private:
  Node add(Graph into, std::string_view op, const Values& inputs, std::size_t outputs,
           Node anchor) {
    const Node node = edit::add_node(into, op, inputs, outputs, anchor, rule_);
    if (into == call_.graph()) place_before(*node.data(), *call_.data());
    return inlined_.nodes.emplace_back(node);
  }

  [[nodiscard]] const onnx::AttributeProto* passed_attribute(const std::string& name) const {
    if (const auto* given = find_attribute(*call_.data(), name)) return given;
    const auto& defaults = body_.data()->function->attribute_proto();
    const auto found = std::ranges::find(defaults, name, &onnx::AttributeProto::name);
    return found == defaults.end() ? nullptr : &*found;
  }

  void copy_node(Node source, Graph into) {
    Values inputs = source.inputs();
    for (Value& input : inputs) input = copies_[input.data()];
    Values outputs = source.outputs();
    while (outputs.size() > 1 && !outputs.back()) outputs.pop_back();

    // A local function's nodes are the user's own, so they keep their records and their role.
    const bool is_local = call_.callee() == body_;
    const Node copy = add(into, source.op(), inputs, outputs.size(), is_local ? source : call_);
    if (is_local) edit::set_role(copy, std::max(Role::rewritten, source.role()));
    edit::copy_definition(copy, source);
    copy.data()->proto->clear_attribute();
    for (const auto& attribute : source.data()->proto->attribute()) {
      if (const Graph subgraph = source.subgraph(attribute.name())) {
        copy_subgraph(subgraph, edit::add_subgraph(copy, attribute.name()));
        continue;
      }
      const auto* value = attribute.ref_attr_name().empty()
                              ? &attribute
                              : passed_attribute(attribute.ref_attr_name());
      if (value != nullptr)
        (*copy.data()->proto->add_attribute() = *value).set_name(attribute.name());
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i]) copies_[outputs[i].data()] = copy.output(i);
    }
  }

  static void copy_declaration(Value from, Value to) {
    if (from.data()->declared != nullptr && from.data()->declared->has_type()) {
      *to.data()->declared->mutable_type() = from.data()->declared->type();
    }
  }

  void copy_subgraph(Graph source, Graph into) {
    for (const Value input : source.inputs()) {
      copy_declaration(input, copies_[input.data()] = edit::add_subgraph_input(into, {}));
    }
    for (const Value stored : source.initializers()) {
      const Node constant = add(into, "Constant", {}, 1, call_);
      auto& value = *constant.data()->proto->add_attribute();
      value.set_name("value");
      value.set_type(onnx::AttributeProto::TENSOR);
      *value.mutable_t() = *stored.data()->initializer;
      copies_[stored.data()] = constant.output();
    }
    for (const Node node : source.nodes()) copy_node(node, into);
    for (const Value output : source.outputs()) {
      Value result = copies_[output.data()];
      if (result.graph() != into || !result.producer() || result.is_graph_output()) {
        result = add(into, "Identity", {result}, 1, call_).output();
      }
      edit::add_subgraph_output(into, result);
      copy_declaration(output, result);
    }
  }

  Graph body_;
  Node call_;
  std::string_view rule_;
  std::unordered_map<const ValueData*, Value> copies_;
  Inlined inlined_;
};

}  // namespace

FunctionBody::FunctionBody(Node call, int opset) {
  if (call.callee()) {
    if (is_self_contained(call.callee())) graph_ = call.callee();
    return;
  }
  const onnx::OpSchema* schema = onnx_schema_of(call);
  if (schema == nullptr || (!schema->HasFunction() && !schema->HasContextDependentFunction()))
    return;

  proto_ = std::make_unique<onnx::ModelProto>();
  auto& body = *proto_->add_functions();
  if (schema->HasContextDependentFunction()) {
    if (!build_for_node(*schema, call, opset, body)) return;
  } else {
    body = *schema->GetFunction(nearest_version(schema->function_opset_versions(), opset));
  }
  adopt(call);
}

FunctionBody::FunctionBody(Node call, std::string_view text)
    : proto_(std::make_unique<onnx::ModelProto>()) {
  const auto& body = *proto_->add_functions() = parse_function(text);
  for (std::size_t i = body.input_size(); i < call.input_count(); ++i) {
    if (call.input(i)) return;
  }
  for (const std::string& name : call.attr_names()) {
    const auto* formal = call.schema() != nullptr ? call.schema()->attribute(name) : nullptr;
    const bool is_default = formal != nullptr && formal->default_value == call.attr(name);
    if (!is_default && std::ranges::count(body.attribute(), name) == 0 &&
        std::ranges::count(body.attribute_proto(), name, &onnx::AttributeProto::name) == 0)
      return;
  }
  adopt(call);
}

void FunctionBody::adopt(Node call) {
  auto& body = *proto_->mutable_functions(0);
  body.clear_name();  // or a node of the same operator would count as a call
  if (const onnx::OpSchema* schema = onnx_schema_of(call)) {
    for (const auto& [name, attribute] : schema->attributes()) {
      if (attribute.default_value.has_type())
        (*body.add_attribute_proto() = attribute.default_value).set_name(name);
    }
  }
  model_ = std::make_unique<Model>(*proto_);
  graph_ = Graph(model_->data().functions.front());
}

std::string operator_of_function(std::string_view text) {
  const onnx::FunctionProto function = parse_function(text);
  if (function.opset_import().empty())
    throw Error("the function needs its opset, as in <opset_import: [\"\" : 18]>.");
  try {
    onnx::checker::CheckerContext context;
    context.set_ir_version(onnx::IR_VERSION);
    onnx::FunctionProto checked = function;
    checked.set_domain("profile");
    onnx::checker::check_function(checked, context, {});
  } catch (const onnx::checker::ValidationError& error) {
    const std::string_view cause = error.what();
    throw Error(fmt::format("the function is invalid: {}", cause.substr(0, cause.find('\n'))));
  }
  for (const std::string& output : function.output()) {
    const auto makes_it = [&](const auto& node) {
      return std::ranges::count(node.output(), output);
    };
    if (std::ranges::none_of(function.node(), makes_it))
      throw Error(fmt::format("no node of the function makes its output \"{}\".", output));
  }
  return function.domain() + "::" + function.name();
}

FunctionBody::~FunctionBody() = default;

Inlined edit::inline_body(Graph body, Node call, const Values& inputs, std::string_view rule) {
  return Inliner(body, call, rule).run(inputs);
}

}  // namespace onnx_fix
