#include "lib/validate/sliced_inference.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <onnx/shape_inference/implementation.h>

#include <algorithm>
#include <deque>
#include <vector>

#include "lib/graph/protos.h"
#include "lib/schema/operator.h"
#include "lib/schema/schema_registry.h"
#include "lib/validate/model_checker.h"
#include "lib/validate/names_needed.h"

namespace onnx_fix {
namespace {

/// What inference knows of a value outside the slice that computes it.
struct SharedValue {
  onnx::ValueInfoProto* type = nullptr;
  onnx::TensorProto* initializer = nullptr;
  onnx::SparseTensorProto* sparse_initializer = nullptr;
  onnx::NodeProto* constant = nullptr;
};

struct GraphSlice {
  int begin = 0;
  int end = 0;
  Names imports;
};

class SlicedInference {
 public:
  explicit SlicedInference(onnx::ModelProto& model) : model_(model) {
    auto& graph = *model.mutable_graph();
    shared_.reserve(static_cast<std::size_t>(graph.initializer_size()) +
                    static_cast<std::size_t>(graph.value_info_size()));
    // Declarations are read in ONNX's order, in which the last one counts.
    for (auto* list : {graph.mutable_value_info(), graph.mutable_input(), graph.mutable_output()}) {
      for (auto& declared : *list) {
        if (declared.has_type()) shared_[declared.name()].type = &declared;
      }
    }
    for (auto& tensor : *graph.mutable_initializer()) {
      stored_value(tensor.name()).initializer = &tensor;
    }
    for (auto& tensor : *graph.mutable_sparse_initializer()) {
      stored_value(tensor.values().name()).sparse_initializer = &tensor;
    }
    for (auto& function : *model.mutable_functions()) {
      functions_[function_id(function.domain(), function.name(), function.overload())].push_back(
          &function);
    }
  }

  void run(int nodes_per_slice) {
    const int count = model_.graph().node_size();
    std::vector<GraphSlice> slices;
    for (int begin = 0; begin < count; begin = slices.back().end) {
      slices.push_back(cut(begin, begin + std::min(nodes_per_slice, count - begin)));
    }
    infer(declared_initializers_);
    for (const GraphSlice& slice : slices) infer(slice);
  }

 private:
  SharedValue& stored_value(std::string_view name) {
    SharedValue& value = shared_[name];
    if (value.type != nullptr) declared_initializers_.imports.push_back(name);
    return value;
  }

  GraphSlice cut(int begin, int end) {
    GraphSlice slice{.begin = begin, .end = end};
    absl::flat_hash_set<std::string_view> present;
    present.reserve(2 * static_cast<std::size_t>(end - begin));
    Names needed;
    for (int i = begin; i < end; ++i) {
      const auto& node = model_.graph().node(i);
      needed.clear();
      list_names_needed(node, needed);
      for (const auto name : needed) {
        if (!present.insert(name).second) continue;
        slice.imports.push_back(name);
        shared_.try_emplace(name);
      }
      present.insert(node.output().begin(), node.output().end());
    }
    return slice;
  }

  void infer(const GraphSlice& slice) {
    // The slice is on an arena, so that it never frees the messages that it borrows.
    google::protobuf::Arena arena;
    auto& part = *google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
    part.set_ir_version(model_.ir_version());
    *part.mutable_opset_import() = model_.opset_import();

    auto& graph = *part.mutable_graph();
    lend(custom_node_, graph.mutable_node());
    for (const auto name : slice.imports) {
      const SharedValue& value = shared_.at(name);
      lend(value.type, graph.mutable_value_info());
      lend(value.initializer, graph.mutable_initializer());
      lend(value.sparse_initializer, graph.mutable_sparse_initializer());
      lend(value.constant, graph.mutable_node());
    }
    std::vector<SharedValue*> undeclared;
    for (int i = slice.begin; i < slice.end; ++i) {
      add_node(*model_.mutable_graph()->mutable_node(i), graph, undeclared);
    }

    lend_called_functions(part);

    const onnx::ShapeInferenceOptions strict(/*check_type_val=*/true, /*strict_mode_val=*/1);
    onnx::shape_inference::InferShapes(part, &schema_registry(), strict);
    for (SharedValue* value : undeclared) {
      if (value->type->type().value_case() == onnx::TypeProto::VALUE_NOT_SET) value->type = nullptr;
    }
  }

  /// ONNX copies its table of all functions for each call, so a slice gets only those that it
  /// needs.
  void lend_called_functions(onnx::ModelProto& part) const {
    if (functions_.empty()) return;
    absl::flat_hash_set<const onnx::FunctionProto*> lent;
    std::vector<const google::protobuf::RepeatedPtrField<onnx::NodeProto>*> bodies{
        &part.graph().node()};
    while (!bodies.empty()) {
      const auto& nodes = *bodies.back();
      bodies.pop_back();
      for (const auto& node : nodes) {
        for (const auto& attribute : node.attribute()) {
          bodies.push_back(&attribute.g().node());
          for (const auto& graph : attribute.graphs()) bodies.push_back(&graph.node());
        }
        const auto called =
            functions_.find(function_id(node.domain(), node.op_type(), node.overload()));
        if (called == functions_.end() || !lent.insert(called->second.front()).second) continue;
        for (auto* function : called->second) {
          lend(function, part.mutable_functions());
          bodies.push_back(&function->node());
        }
      }
    }
  }

  void add_node(onnx::NodeProto& node, onnx::GraphProto& graph,
                std::vector<SharedValue*>& undeclared) {
    lend(&node, graph.mutable_node());
    if (custom_node_ == nullptr && is_custom(node)) custom_node_ = &node;
    for (const auto& name : node.output()) {
      const auto found = shared_.find(name);
      if (found == shared_.end() || name.empty()) continue;
      SharedValue& value = found->second;
      if (node.op_type() == "Constant" && is_default_domain(node.domain())) value.constant = &node;
      if (value.type == nullptr) {
        // ONNX fills in a declaration that has no type.
        value.type = &inferred_.emplace_back();
        value.type->set_name(name);
        undeclared.push_back(&value);
      }
      lend(value.type, graph.mutable_value_info());
    }
  }

  [[nodiscard]] bool is_custom(const onnx::NodeProto& node) const {
    const auto import = opsets_.find(node.domain());
    const int opset = import != opsets_.end() ? import->second : 0;
    return schema_registry().GetSchema(node.op_type(), opset, node.domain()) == nullptr &&
           !functions_.contains(function_id(node.domain(), node.op_type(), node.overload()));
  }

  template <class Message>
  static void lend(Message* message, google::protobuf::RepeatedPtrField<Message>* to) {
    if (message != nullptr) to->UnsafeArenaAddAllocated(message);
  }

  onnx::ModelProto& model_;
  std::unordered_map<std::string, int> opsets_ = imported_opsets(model_);
  absl::flat_hash_map<std::string_view, SharedValue> shared_;
  absl::flat_hash_map<std::string, std::vector<onnx::FunctionProto*>> functions_;
  std::deque<onnx::ValueInfoProto> inferred_;
  /// A slice without nodes. ONNX checks each initializer against its declaration, even one that no
  /// node reads.
  GraphSlice declared_initializers_;
  /// ONNX reports little after a custom operator. To keep that behaviour, the first such node is
  /// put at the start of every later slice.
  onnx::NodeProto* custom_node_ = nullptr;
};

}  // namespace

void infer_in_slices(onnx::ModelProto& model, int nodes_per_slice) {
  SlicedInference(model).run(nodes_per_slice);
}

}  // namespace onnx_fix
