// Calls an operator's own checks and inference function for one node.

#include <fmt/format.h>
#include <onnx/defs/schema.h>
#include <onnx/shape_inference/implementation.h>

#include <algorithm>

#include "lib/graph/detail/constants.h"
#include "lib/graph/detail/inference.h"
#include "lib/schema/schema_registry.h"
#include "lib/tensor/proto.h"

namespace onnx_fix {
namespace {

/// Whether the elements of an input are part of the key under which a result is cached.
bool is_keyed(Value value) {
  constexpr std::int64_t max_keyed_elements = 32;
  return is_integer(value.dtype()) && value.rank().value_or(2) <= 1 &&
         value.dim(0).value_or(0) <= max_keyed_elements;
}

class SubgraphInferencer final : public onnx::GraphInferencer {
 public:
  explicit SubgraphInferencer(GraphData& graph) : graph_(&graph) {}

  std::vector<const onnx::TypeProto*> doInferencing(
      const std::vector<const onnx::TypeProto*>& types,
      const std::vector<const onnx::TensorProto*>& /*data*/) override {
    TypeList inputs;
    for (const auto* type : types) {
      inputs.push_back(type != nullptr ? intern_type(*graph_->model, *type) : nullptr);
    }
    ran_ = true;
    std::vector<const onnx::TypeProto*> outputs;
    for (const auto* type : infer_graph(*graph_, inputs)) {
      if (type == nullptr) return {};  // tells ONNX that inference was skipped
      outputs.push_back(&type->proto);
    }
    return outputs;
  }

  void finish() {
    if (!ran_) infer_graph(*graph_, {});
  }
  [[nodiscard]] const std::string& attribute() const { return graph_->owner_attribute; }

 private:
  GraphData* graph_;
  bool ran_ = false;
};

class NodeContext final : public onnx::InferenceContext {
 public:
  explicit NodeContext(NodeData& node) : node_(&node), outputs_(node.outputs.size()) {
    for (auto* subgraph : node.subgraphs) subgraphs_.emplace_back(*subgraph);
  }

  const onnx::AttributeProto* getAttribute(const std::string& name) const override {
    return find_attribute(*node_.data(), name);
  }
  std::size_t getNumInputs() const override { return node_.data()->inputs.size(); }
  std::size_t getNumOutputs() const override { return outputs_.size(); }
  onnx::TypeProto* getOutputType(std::size_t index) override { return &outputs_.at(index); }
  const onnx::SparseTensorProto* getInputSparseData(std::size_t /*index*/) const override {
    return nullptr;
  }

  const onnx::TypeProto* getInputType(std::size_t index) const override {
    const auto* value = node_.data()->inputs.at(index).value;
    return value != nullptr && value->type != nullptr ? &value->type->proto : nullptr;
  }

  const onnx::TensorProto* getInputData(std::size_t index) const override {
    const auto tensor = read(index).constant();
    if (!tensor) return nullptr;
    encode_tensor(*tensor, tensors_.emplace_back());
    return &tensors_.back();
  }

  const onnx::TensorShapeProto* getSymbolicInput(std::size_t index) const override {
    const Value value = read(index);
    const auto* known = is_keyed(value) ? known_elements(*value.data()) : nullptr;
    if (known == nullptr) return nullptr;
    write_shape(known->ints, shapes_.emplace_back());
    return &shapes_.back();
  }

  onnx::GraphInferencer* getGraphAttributeInferencer(const std::string& name) override {
    const auto found = std::ranges::find(subgraphs_, name, &SubgraphInferencer::attribute);
    return found == subgraphs_.end() ? nullptr : &*found;
  }

  void finish_subgraphs() {
    for (auto& subgraph : subgraphs_) subgraph.finish();
  }
  [[nodiscard]] bool read_unkeyed_data() const { return read_unkeyed_data_; }

 private:
  Value read(std::size_t index) const {
    const Value value = node_.input(index);
    read_unkeyed_data_ |= value && !is_keyed(value);
    return value;
  }

  Node node_;
  std::vector<onnx::TypeProto> outputs_;
  std::vector<SubgraphInferencer> subgraphs_;
  mutable std::deque<onnx::TensorProto> tensors_;
  mutable std::deque<onnx::TensorShapeProto> shapes_;
  mutable bool read_unkeyed_data_ = false;
};

std::string without_onnx_prefix(std::string_view message) {
  if (message.starts_with('[')) message.remove_prefix(message.find("] ") + 2);
  return std::string(message.substr(0, message.find('\n')));
}

std::optional<Fault> signature_fault(const NodeData& node) {
  try {
    node.definition.onnx_schema->Verify(*node.proto);
  } catch (const std::exception& error) {
    return Fault{Fault::Kind::signature, without_onnx_prefix(error.what())};
  }
  return std::nullopt;
}

// Unlike ONNX's own check, this does not stop at an input that has no type.
std::optional<Fault> input_type_fault(Node node) {
  const auto inputs = node.inputs();
  std::map<std::string_view, DType> bound;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto* formal = node.schema()->input(i);
    const DType dtype = inputs[i].dtype();
    if (formal == nullptr || dtype == DType::unknown) continue;
    if (!formal->allows(dtype)) {
      return Fault{Fault::Kind::type,
                   fmt::format("its input {} does not take {}", formal->name, dtype)};
    }
    const DType first = bound.emplace(formal->type_parameter, dtype).first->second;
    if (formal->homogeneous && first != dtype) {
      return Fault{Fault::Kind::type,
                   fmt::format("its inputs must have one type, and are {} and {}", first, dtype)};
    }
  }
  return std::nullopt;
}

// What the type constraints alone say of an output.
DType constrained_dtype(Node node, std::size_t position) {
  if (node.is("Cast")) return dtype_from_onnx(node.int_attr("to").value_or(0));
  const auto* output = node.schema()->output(position);
  if (output == nullptr || !output->homogeneous) return DType::unknown;
  if (output->dtypes.size() == 1 && node.domain().empty()) return output->dtypes.front();
  for (std::size_t i = 0; i < node.data()->inputs.size(); ++i) {
    const auto* input = node.schema()->input(i);
    const DType dtype = node.input(i).dtype();
    if (input != nullptr && input->type_parameter == output->type_parameter &&
        dtype != DType::unknown) {
      return dtype;
    }
  }
  return DType::unknown;
}

// A few operators are defined only by a function. ONNX infers those as part of a graph.
void infer_through_body(const onnx::OpSchema& schema, NodeContext& context) {
  onnx::GraphProto graph;
  auto& node = *graph.add_node();
  node.set_op_type(schema.Name());
  node.set_domain(schema.domain());
  for (const auto& entry : schema.attributes()) {
    const auto* attribute = context.getAttribute(entry.first);
    if (attribute == nullptr) continue;
    *node.add_attribute() = *attribute;
    node.mutable_attribute()->rbegin()->set_name(entry.first);
  }
  for (std::size_t i = 0; i < context.getNumInputs(); ++i) {
    node.add_input(context.hasInput(i) ? fmt::format("in{}", i) : "");
    if (!context.hasInput(i)) continue;
    auto& input = *graph.add_input();
    input.set_name(*node.input().rbegin());
    *input.mutable_type() = *context.getInputType(i);
  }
  for (std::size_t i = 0; i < context.getNumOutputs(); ++i)
    node.add_output(fmt::format("out{}", i));
  onnx::shape_inference::InferShapes(&graph, {{schema.domain(), schema.SinceVersion()}},
                                     &schema_registry());
  for (const auto& output : graph.value_info()) {
    *context.getOutputType(std::stoul(output.name().substr(3))) = output.type();
  }
}

std::optional<Fault> run_inference(const onnx::OpSchema& schema, NodeContext& context) {
  try {
    if (schema.has_type_and_shape_inference_function()) {
      schema.GetTypeAndShapeInferenceFunction()(context);
    } else if (schema.HasFunction()) {
      infer_through_body(schema, context);
    } else if (schema.Name() == "GroupNormalization") {  // ONNX gives it no inference
      *context.getOutputType(0) = *context.getInputType(0);
    }
    schema.CheckInputOutputType(context);
  } catch (const std::exception& error) {
    const bool is_shape = std::string_view(error.what()).starts_with("[ShapeInferenceError]");
    return Fault{is_shape ? Fault::Kind::shape : Fault::Kind::type,
                 without_onnx_prefix(error.what())};
  }
  return std::nullopt;
}

bool has_all_it_needs(const NodeData& node) {
  const auto unresolved = node.graph->model->unresolved_reads;
  for (const auto& attribute : node.proto->attribute()) find_attribute(node, attribute.name());
  // Some inference functions crash on an input without a type.
  return node.graph->model->unresolved_reads == unresolved &&
         std::ranges::all_of(node.inputs, [](const NodeData::Input& input) {
           return input.value == nullptr || input.value->type != nullptr;
         });
}

// With an empty list of axes ONNX squeezes nothing, and ONNX Runtime every axis of size 1.
bool has_disputed_shape(Node node) {
  if (!node.is("Squeeze") || (node.input(1).dim(0) != 0 && node.ints_attr("axes") != Ints{})) {
    return false;
  }
  const auto& shape = node.input(0).type().shape;
  return shape && std::ranges::any_of(*shape, [](auto& dim) { return dim.size.value_or(1) == 1; });
}

Inferred infer_through_schema(NodeData& data, NodeContext& context) {
  const Node node(&data);
  Inferred result{.fault = signature_fault(data)};
  if (!result.fault && node.is("If")) return infer_if(data);
  if (!result.fault && node.is("Loop")) return infer_loop(data);

  // A `reduction` that is too new does not affect shapes, and the rules that run before its repair
  // need them.
  const bool is_readable = !result.fault || lacks_only_reduction(*result.fault);
  bool shapes_hold = is_readable && has_all_it_needs(data);
  if (!result.fault) result.fault = input_type_fault(node);
  if (shapes_hold) {
    auto fault = run_inference(*data.definition.onnx_schema, context);
    shapes_hold = !fault || fault->kind != Fault::Kind::shape;
    if (!result.fault) result.fault = std::move(fault);
  }
  context.finish_subgraphs();
  shapes_hold = shapes_hold && !has_disputed_shape(node);

  auto& model = *data.graph->model;
  for (std::size_t i = 0; i < data.outputs.size(); ++i) {
    const auto& proto = *context.getOutputType(i);
    Type type = to_type(proto);
    if (type.kind == Type::Kind::other) {
      result.outputs.push_back(intern_type(model, proto));
      continue;
    }
    type.kind = Type::Kind::tensor;
    if (!shapes_hold) type.shape.reset();
    if (type.dtype == DType::unknown) type.dtype = constrained_dtype(node, i);
    result.outputs.push_back(intern_type(model, type));
  }
  return result;
}

template <class Plain>
void append_to_key(std::string& key, const Plain& plain) {
  key.append(reinterpret_cast<const char*>(&plain), sizeof(Plain));
}

// The cache key holds all that the result depends on, except the elements of inputs that are not
// keyed.
std::string inference_key(const NodeData& node) {
  std::string key;
  key.reserve(96);
  append_to_key(key, reinterpret_cast<std::uintptr_t>(node.definition.schema));
  for (const auto* output : node.outputs) key += output != nullptr ? 'o' : '-';
  for (const auto& input : node.inputs) {
    key += input.value != nullptr ? 'i' : '_';
    if (input.value == nullptr) continue;
    append_to_key(key, reinterpret_cast<std::uintptr_t>(input.value->type));
    const auto* known = is_keyed(Value(input.value)) ? known_elements(*input.value) : nullptr;
    if (known == nullptr) continue;
    for (const Dim& element : known->ints) {
      key += element.size ? 'n' : 's';
      append_to_key(key, element.size.value_or(std::ssize(element.symbol)));
      key += element.symbol;
    }
  }
  for (const auto& attribute : node.proto->attribute()) {
    key += 'a';
    key += attribute.SerializeAsString();
    if (attribute.ref_attr_name().empty()) continue;
    const auto* bound = find_attribute(node, attribute.name());
    key += bound != nullptr ? bound->SerializeAsString()
                            : std::to_string(has_all_it_needs(node) ? 1 : 0);
  }
  return key;
}

}  // namespace

bool lacks_only_reduction(const Fault& fault) {
  return fault.message.starts_with("Unrecognized attribute: reduction");
}

Inferred infer_operator(NodeData& node) {
  auto& model = *node.graph->model;
  const auto* stored = node.outputs.size() == 1 && node.outputs[0] != nullptr
                           ? stored_tensor(*node.outputs[0])
                           : nullptr;
  if (stored != nullptr && node.inputs.empty() && node.proto->attribute_size() == 1 &&
      node.definition.schema->outputs[0].allows(dtype_from_onnx(stored->data_type()))) {
    return {.outputs = {stored_type(model, *stored)}};
  }

  // Networks repeat their layers, so most nodes have been met before.
  std::string key;
  if (node.subgraphs.empty()) {
    key = inference_key(node);
    const auto found = model.inferred_operators.find(key);
    if (found != model.inferred_operators.end()) return found->second;
  }
  NodeContext context(node);
  Inferred result = infer_through_schema(node, context);
  if (!key.empty() && !result.fault && !context.read_unkeyed_data()) {
    model.inferred_operators.emplace(std::move(key), result);
  }
  return result;
}

}  // namespace onnx_fix
