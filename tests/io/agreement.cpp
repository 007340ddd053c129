#include "tests/io/agreement.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "lib/io/skeleton.h"
#include "lib/io/wire.h"

namespace onnx_fix::testing {
namespace {

using TensorList = std::vector<const onnx::TensorProto*>;

// By reflection, so that a place which the loader's tables forget is still found.
void collect_tensors(const google::protobuf::Message& message, TensorList& tensors) {
  if (message.GetDescriptor() == onnx::TensorProto::descriptor()) {
    tensors.push_back(&google::protobuf::DownCastMessage<onnx::TensorProto>(message));
    return;
  }
  const auto& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const auto* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) {
      collect_tensors(reflection.GetMessage(message, field), tensors);
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
      collect_tensors(reflection.GetRepeatedMessage(message, field, i), tensors);
    }
  }
}

std::string elements_as_raw_data(const onnx::TensorProto& tensor) {
  std::string raw = tensor.raw_data();
  const auto append = [&](const auto& values, std::size_t width) {
    for (const auto& value : values) raw.append(reinterpret_cast<const char*>(&value), width);
  };
  const std::size_t width = std::max(1, bit_width(dtype_from_onnx(tensor.data_type())) / 8);
  append(tensor.float_data(), 4);
  append(tensor.double_data(), 8);
  append(tensor.int64_data(), 8);
  append(tensor.int32_data(), width);
  append(tensor.uint64_data(), width);
  return raw;
}

bool looks_like_placeholder(const onnx::TensorProto* tensor) {
  return tensor->data_location() == onnx::TensorProto::EXTERNAL &&
         io::ExternalTensor::of(*tensor).location.starts_with('#');
}

std::string saved_bytes(const io::Serialized& model, std::string_view input) {
  std::string saved;
  std::size_t at = 0;
  for (const io::Splice& edit : model.edits) {
    saved += model.bytes.substr(at, edit.removed.begin - at) + edit.text;
    saved += input.substr(edit.copied.begin, edit.copied.size());
    at = edit.removed.end;
  }
  return saved + model.bytes.substr(at);
}

}  // namespace

Agreement compare_with_protobuf(std::string_view bytes, std::uint64_t large_tensor_bytes) {
  onnx::ModelProto reference;
  Agreement result{.parsed = reference.ParseFromString(bytes)};
  const auto differ = [&](std::string_view how) {
    result.difference = how;
    return result;
  };
  TensorList expected;
  collect_tensors(reference, expected);

  io::Source source(bytes);
  std::optional<io::Skeleton> skeleton;
  try {
    skeleton.emplace(source, large_tensor_bytes);
  } catch (const io::Malformed&) {
    return result.parsed ? differ("only protobuf parses it") : result;
  } catch (const Error& refusal) {
    // The two things that we refuse on purpose, in a file as small as these.
    const bool excused = std::ranges::any_of(expected, looks_like_placeholder) ||
                         std::string_view(refusal.what()).find("nested") != std::string_view::npos;
    return result.parsed && !excused ? differ(refusal.what()) : result;
  }
  if (!result.parsed) return differ("only we parse it");

  TensorList loaded;
  collect_tensors(skeleton->proto(), loaded);
  if (loaded.size() != expected.size()) return differ("the number of tensors differs");
  for (std::size_t i = 0; i < loaded.size(); ++i) {
    if (!looks_like_placeholder(loaded[i])) continue;
    ++result.placeholders;
    const io::Payload& payload = *skeleton->payload_at(io::ExternalTensor::of(*loaded[i]).location);
    std::string streamed;
    const bool has_raw_form = io::stream_payload(source, payload, [&](std::string_view chunk) {
      streamed += chunk;
      return true;
    });
    if (has_raw_form == (expected[i]->string_data_size() > 0) ||
        streamed != elements_as_raw_data(*expected[i]) || streamed.size() != payload.raw_bytes) {
      return differ("the elements of a tensor differ");
    }
  }

  const io::Serialized serialized = skeleton->serialize();
  const std::string saved = saved_bytes(serialized, bytes);
  if (saved.size() != serialized.size) return differ("the saved size is not the predicted one");
  onnx::ModelProto again;
  const std::string canonical = reference.SerializeAsString();
  if (!again.ParseFromString(saved) || again.SerializeAsString() != canonical) {
    return differ("the saved model differs");
  }
  if (bytes == canonical && saved != canonical) return differ("the saved bytes are not canonical");
  return result;
}

}  // namespace onnx_fix::testing
