#include "lib/verify/probe.h"

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <utility>

#include "lib/graph/detail/data.h"
#include "lib/platform/error.h"
#include "lib/tensor/tensor_store.h"
#include "lib/verify/float16.h"
#include "lib/verify/proto_walk.h"

namespace onnx_fix::verify {
namespace {

void add_outputs(onnx::GraphProto& graph, const std::vector<std::string>& names) {
  std::set<std::string> outputs;
  for (const auto& output : graph.output()) outputs.insert(output.name());
  for (const std::string& name : names) {
    if (outputs.insert(name).second) graph.add_output()->set_name(name);
  }
}

/// A node gets the name that findings give it, so that the runtime's errors can be traced.
void name_unnamed_nodes(onnx::ModelProto& model) {
  std::set<std::string> taken;
  for_each_node_proto(model, [&](const onnx::NodeProto& node) { taken.insert(node.name()); });
  for_each_node_proto(model, [&](onnx::NodeProto& node) {
    if (node.name().empty() && node.output_size() > 0 && !taken.contains(node.output(0))) {
      node.set_name(node.output(0));
    }
  });
}

void set_external_data(onnx::TensorProto& tensor, const std::string& key, std::string value) {
  auto& entry = *tensor.add_external_data();
  entry.set_key(key);
  entry.set_value(std::move(value));
}

/// Appends the elements to the file, and points the tensor at them.
void move_to_data_file(onnx::TensorProto& tensor, const TensorStore* store, bool widens,
                       std::ofstream& file) {
  constexpr std::streamoff alignment = 64;
  while (file && file.tellp() % alignment != 0) file.put('\0');
  const std::streamoff offset = file.tellp();
  const auto append = [&](std::string_view chunk) {
    return static_cast<bool>(widens ? file << widen_float16_bytes(chunk) : file << chunk);
  };
  if ((store == nullptr || !store->stream(tensor, append)) && file) {
    throw Error(fmt::format("the elements of \"{}\" cannot be copied", tensor.name()));
  }
  tensor.clear_external_data();
  set_external_data(tensor, "location", "weights");
  set_external_data(tensor, "offset", std::to_string(offset));
  set_external_data(tensor, "length", std::to_string(file.tellp() - offset));
}

}  // namespace

Probe::Probe(const Model& model, std::vector<std::string> fetched, Float16 float16)
    : fetched_(std::move(fetched)) {
  namespace fs = std::filesystem;
  std::error_code error;
  const std::string folder = temporaries_.new_name(fs::temp_directory_path(error).string());
  path_ = folder + "/model.onnx";
  temporaries_.add(path_);
  temporaries_.add(folder + "/weights");
  const bool is_made = !error && fs::create_directory(folder, error);
  if (is_made) fs::permissions(folder, fs::perms::owner_all, error);
  const std::string unwritable = fmt::format(
      "a copy of the model cannot be written to {}. Point TMPDIR at a folder with room", folder);
  if (!is_made || error) throw Error(unwritable);

  onnx::ModelProto copy = *model.data().proto;
  std::ofstream weights(folder + "/weights", std::ios::binary);
  for_each_tensor_proto(copy, [&](onnx::TensorProto& tensor) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
    const bool is_float16 = tensor.data_type() == onnx::TensorProto::FLOAT16;
    move_to_data_file(tensor, model.data().store, is_float16 && float16 == Float16::widened,
                      weights);
  });
  name_unnamed_nodes(copy);
  if (float16 == Float16::widened) {
    widen_float16(copy);
  } else {
    force_rounding(copy, float16_values(model));
  }
  add_outputs(*copy.mutable_graph(), fetched_);
  std::ofstream file(path_, std::ios::binary);
  if (!copy.SerializeToOstream(&file) || !file.flush() || !weights.flush()) throw Error(unwritable);
}

}  // namespace onnx_fix::verify
