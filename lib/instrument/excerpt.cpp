#include "lib/instrument/excerpt.h"

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "lib/instrument/float16.h"
#include "lib/instrument/flow.h"
#include "lib/instrument/proto_walk.h"
#include "lib/platform/error.h"
#include "lib/tensor/proto.h"

namespace onnx_fix::verify {
namespace {

using Names = std::unordered_set<std::string_view>;

bool calls_function(Node node) {
  return node.callee() || std::ranges::any_of(node.subgraphs(), [](Graph subgraph) {
           return std::ranges::any_of(subgraph.nodes(), calls_function);
         });
}

template <class Infos>
const onnx::ValueInfoProto* find_info(const Infos& infos, std::string_view name) {
  const auto found = std::ranges::find_if(infos, [&](auto& info) { return info.name() == name; });
  return found == infos.end() ? nullptr : &*found;
}

/// Gives the type, and leaves the shape to the caller.
onnx::TypeProto::Tensor& declare_like(onnx::ValueInfoProto& info, const Datum& example) {
  onnx::TypeProto* type = info.mutable_type();
  if (example.is_sequence) type = type->mutable_sequence_type()->mutable_elem_type();
  const DType dtype = example.arrays.empty() ? DType::float32 : example.arrays.front().dtype;
  type->mutable_tensor_type()->set_elem_type(static_cast<int>(dtype));
  return *type->mutable_tensor_type();
}

class ExcerptBuilder {
 public:
  ExcerptBuilder(ModelView source, const Excerpt& excerpt)
      : source_(source), excerpt_(excerpt), whole_(source.file.proto().graph()) {
    for (const Datum& input : excerpt.inputs) fed_.insert(input.name);
  }

  onnx::ModelProto build() && {
    const onnx::ModelProto& model = source_.file.proto();
    copy_.set_ir_version(model.ir_version());
    copy_.set_producer_name(std::string(excerpt_producer));
    *copy_.mutable_opset_import() = model.opset_import();
    graph_.set_name("excerpt");
    copy_nodes();
    copy_constants();
    if (excerpt_.float16 == Float16::rounded) force_rounding(copy_, float16_values(source_.model));
    declare_inputs();
    add_noise();
    declare_outputs();
    name_unnamed_nodes();
    for_each_node_proto(copy_, [](onnx::NodeProto& node) {
      node.clear_metadata_props();
      node.clear_doc_string();
    });
    return std::move(copy_);
  }

 private:
  void copy_nodes() {
    std::unordered_set<const NodeData*> chosen;
    Values pending = excerpt_.outputs;
    const auto choose = [&](Node node) {
      if (!node || !chosen.insert(node.data()).second) return;
      std::ranges::copy(reads_of(node), std::back_inserter(pending));
    };
    std::ranges::for_each(excerpt_.nodes, choose);
    while (!pending.empty()) {
      const Value value = pending.back();
      pending.pop_back();
      if (read_.insert(value.name()).second && !fed_.contains(value.name()))
        choose(value.producer());
    }
    std::unordered_map<std::string_view, const onnx::NodeProto*> by_output;
    for (const onnx::NodeProto& node : whole_.node()) {
      for (const std::string& output : node.output()) by_output[output] = &node;
    }
    for (const Node node : source_.model.main_graph().nodes()) {
      const Values outputs = node.outputs();
      const auto named =
          std::ranges::find_if(outputs, [](Value output) { return static_cast<bool>(output); });
      if (!chosen.contains(node.data()) || named == outputs.end()) continue;
      *graph_.add_node() = *by_output.at(named->name());
      for (const Value output : outputs) computed_.insert(output.name());
      if (copy_.functions().empty() && calls_function(node))
        *copy_.mutable_functions() = source_.file.proto().functions();
    }
  }

  void copy_constants() {
    for (const auto& tensor : whole_.initializer()) {
      if (read_.contains(tensor.name())) *graph_.add_initializer() = tensor;
    }
    for (const auto& sparse : whole_.sparse_initializer()) {
      if (read_.contains(sparse.values().name())) *graph_.add_sparse_initializer() = sparse;
    }
    Names returned;
    for (const Value output : excerpt_.outputs) returned.insert(output.name());
    for (const auto& info : whole_.value_info()) {
      const std::string& name = info.name();
      if (computed_.contains(name) && !fed_.contains(name) && !returned.contains(name))
        *graph_.add_value_info() = info;
    }
  }

  void declare_inputs() {
    for (const auto& input : whole_.input()) {
      if (read_.contains(input.name()) || fed_.contains(input.name())) *graph_.add_input() = input;
    }
    for (const Datum& example : excerpt_.inputs) {
      if (find_info(whole_.input(), example.name) != nullptr) continue;
      onnx::ValueInfoProto& input = *graph_.add_input();
      input.set_name(example.name);
      auto& tensor = declare_like(input, example);
      if (example.is_sequence || example.arrays.empty()) continue;
      // ONNX Runtime gets only the rank, or it would refuse a branch that these sizes never take.
      auto& shape = *tensor.mutable_shape();
      for (const std::int64_t size : example.arrays.front().dims) {
        auto& dim = *shape.add_dim();
        if (excerpt_.is_portable) dim.set_dim_value(size);
      }
    }
  }

  void add_noise() {
    std::unordered_map<std::string_view, Value> disturbed;
    for (const Value value : excerpt_.disturbed) disturbed.emplace(value.name(), value);
    google::protobuf::RepeatedPtrField<onnx::NodeProto> nodes;
    for (onnx::NodeProto& old : *graph_.mutable_node()) {
      onnx::NodeProto& node = *nodes.Add() = std::move(old);
      for (std::string& output : *node.mutable_output()) {
        const auto found = disturbed.find(output);
        if (found == disturbed.end()) continue;
        onnx::NodeProto& sum = *nodes.Add();
        sum.set_op_type("Add");
        sum.add_output(std::exchange(output, output + "#exact"));
        sum.add_input(output);
        sum.add_input(noise_input(found->second));
        onnx::ValueInfoProto& input = *graph_.add_input();
        input.set_name(sum.input(1));
        input.mutable_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
      }
    }
    graph_.mutable_node()->Swap(&nodes);
  }

  void declare_outputs() {
    const auto own_name = [&](const std::string& name) {
      return fed_.contains(name) && computed_.contains(name) ? name + "#own" : name;
    };
    for (onnx::NodeProto& node : *graph_.mutable_node()) {
      for (std::string& output : *node.mutable_output()) output = own_name(output);
    }
    for (const Value value : excerpt_.outputs) {
      const std::string name(value.name());
      onnx::ValueInfoProto& output = *graph_.add_output();
      const auto example = std::ranges::find(excerpt_.results, name, &Datum::name);
      if (const auto* declared = find_info(whole_.output(), name)) {
        output = *declared;
      } else if (example != excerpt_.results.end()) {
        declare_result(output, value, *example);
      } else if (excerpt_.is_portable && value.dtype() != DType::unknown) {
        *output.mutable_type() = to_proto(value.type());
      }
      output.set_name(own_name(name));
    }
  }

  static void declare_result(onnx::ValueInfoProto& output, Value value, const Datum& example) {
    auto& tensor = declare_like(output, example);
    if (example.is_sequence || example.arrays.empty()) return;
    auto& shape = *tensor.mutable_shape();
    for (const std::int64_t size : example.arrays.front().dims) {
      const bool is_static = value.dim(shape.dim_size()) == size;
      auto& dim = *shape.add_dim();
      if (is_static) dim.set_dim_value(size);
    }
  }

  /// A node gets the name that findings give it, so that the runtime's errors can be traced.
  void name_unnamed_nodes() {
    std::set<std::string> taken;
    for_each_node_proto(copy_, [&](const onnx::NodeProto& node) { taken.insert(node.name()); });
    for_each_node_proto(copy_, [&](onnx::NodeProto& node) {
      if (!node.name().empty() || node.output_size() == 0) return;
      std::string name = node.output(0);
      if (name.ends_with("#computed")) name.resize(name.rfind('#'));
      if (node.op_type() == "Identity" && node.input_size() > 0 &&
          node.input(0).ends_with("#rounded"))
        name += "#stored";
      if (taken.insert(name).second) node.set_name(name);
    });
  }

  ModelView source_;
  const Excerpt& excerpt_;
  const onnx::GraphProto& whole_;
  onnx::ModelProto copy_;
  onnx::GraphProto& graph_ = *copy_.mutable_graph();
  Names fed_;
  Names read_;
  Names computed_;
};

void set_external_data(onnx::TensorProto& tensor, const std::string& key, std::string value) {
  auto& entry = *tensor.add_external_data();
  entry.set_key(key);
  entry.set_value(std::move(value));
}

void stream_elements(const onnx::TensorProto& tensor, const TensorStore& store,
                     const TensorStore::Sink& sink) {
  if (!store.stream(tensor, sink))
    throw Error(fmt::format("the elements of \"{}\" cannot be copied", tensor.name()));
}

/// Appends the elements to the file, and points the tensor at them.
void move_to_data_file(onnx::TensorProto& tensor, const TensorStore& store, bool widens,
                       std::ofstream& file) {
  constexpr std::streamoff alignment = 64;
  while (file && file.tellp() % alignment != 0) file.put('\0');
  const std::streamoff offset = file.tellp();
  stream_elements(tensor, store, [&](std::string_view chunk) {
    widens ? file << widen_float16_bytes(chunk) : file << chunk;
    return true;
  });
  tensor.clear_external_data();
  set_external_data(tensor, "location", "weights");
  set_external_data(tensor, "offset", std::to_string(offset));
  set_external_data(tensor, "length", std::to_string(file.tellp() - offset));
}

void move_into_tensor(onnx::TensorProto& tensor, const TensorStore& store) {
  std::string bytes;
  stream_elements(tensor, store, [&](std::string_view chunk) {
    bytes += chunk;
    return true;
  });
  tensor.set_raw_data(std::move(bytes));
  tensor.clear_external_data();
  tensor.clear_data_location();
}

}  // namespace

std::string noise_input(Value value) { return fmt::format("{}#noise", value.name()); }

ExcerptFile::ExcerptFile(ModelView source, const Excerpt& excerpt) {
  const std::string folder = temporaries_.new_folder();
  path_ = folder + "/model.onnx";
  onnx::ModelProto copy = ExcerptBuilder(source, excerpt).build();
  for (const auto& output : copy.graph().output()) outputs_.push_back(output.name());

  const bool widens = excerpt.float16 == Float16::widened;
  // Not every runtime reads external data, but a protobuf message ends at 2 GiB.
  std::size_t room = excerpt.is_portable ? std::size_t{3} << 29U : 0;
  std::ofstream weights;
  for_each_tensor_proto(copy, [&](onnx::TensorProto& tensor) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
    const DType dtype = dtype_from_onnx(tensor.data_type());
    const auto size = byte_size(dtype, {tensor.dims().begin(), tensor.dims().end()});
    if (size && *size < room) {
      room -= *size;
      return move_into_tensor(tensor, source.file);
    }
    if (!weights.is_open()) weights.open(folder + "/weights", std::ios::binary);
    move_to_data_file(tensor, source.file, widens && dtype == DType::float16, weights);
  });
  if (widens) widen_float16(copy);
  std::ofstream file(path_, std::ios::binary);
  if (!copy.SerializeToOstream(&file) || !file.flush() || !weights.flush()) {
    throw Error(fmt::format(
        "a copy of the model cannot be written to {}. Point TMPDIR at a folder with room", folder));
  }
}

}  // namespace onnx_fix::verify
