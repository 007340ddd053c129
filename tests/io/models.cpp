#include "tests/io/models.h"

#include <onnx/onnx_pb.h>

#include <random>

#include "lib/io/wire.h"
#include "tests/support/model_text.h"

namespace onnx_fix::testing {
namespace {

onnx::ModelProto model_without_weights() {
  return parse_model(R"(<ir_version: 10, opset_import: ["" : 18]>
      g (float[2] x) => (float[2] y, uint8[N] w0) { y = Softmax <axis = -1> (x) })");
}

onnx::TensorProto& add_weight(onnx::ModelProto& model, std::int64_t size) {
  auto& tensor = *model.mutable_graph()->add_initializer();
  tensor.set_name("w" + std::to_string(model.graph().initializer_size() - 1));
  tensor.set_data_type(onnx::TensorProto::UINT8);
  tensor.add_dims(size);
  return tensor;
}

}  // namespace

std::string weights(std::size_t size) {
  std::minstd_rand random(size);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

std::string inline_model(const std::string& raw) {
  onnx::ModelProto model = model_without_weights();
  add_weight(model, std::ssize(raw)).set_raw_data(raw);
  return model.SerializeAsString();
}

std::string external_model(const std::vector<ExternalWeight>& tensors) {
  onnx::ModelProto model = model_without_weights();
  for (const ExternalWeight& external : tensors) {
    auto& tensor = add_weight(model, external.size);
    tensor.set_data_location(onnx::TensorProto::EXTERNAL);
    const auto set = [&](const char* key, const std::string& value) {
      if (value.empty()) return;
      auto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    };
    set("location", external.location);
    set("offset", external.offset);
    set("length", external.length);
  }
  return model.SerializeAsString();
}

std::string streamed(io::ModelFile& file, int index) {
  std::string bytes;
  REQUIRE(file.stream(file.proto().graph().initializer(index), [&](std::string_view chunk) {
    bytes += chunk;
    return true;
  }));
  return bytes;
}

void edit_model(io::ModelFile& file) { file.proto().set_doc_string("edited"); }

std::string field_head(unsigned number, std::uint64_t length) {
  return io::encode_varint((number * 8) + 2) + io::encode_varint(length);
}

std::string wire_field(unsigned number, std::string_view body) {
  return field_head(number, body.size()).append(body);
}

}  // namespace onnx_fix::testing
