#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/io/payload.h"
#include "lib/io/wire_walk.h"

namespace onnx {
class ModelProto;
}
namespace google::protobuf {
class Arena;
}

namespace onnx_fix::io {

/// What a tensor with `data_location` EXTERNAL says about its elements, not yet checked.
struct ExternalTensor {
  std::string_view name;
  std::string_view location;
  std::string_view offset;  // empty if absent
  std::string_view length;
  std::optional<std::uint64_t> raw_bytes;

  static ExternalTensor of(const onnx::TensorProto& tensor);
};

/// Where a payload goes in a file of external data.
struct SpilledPayload {
  const Payload* payload;
  std::uint64_t offset;
};

/// A model to write: `bytes`, with `edits` that bring back the weights from the input.
struct Serialized {
  std::string bytes;
  Splices edits;
  std::uint64_t size = 0;
  std::vector<SpilledPayload> spilled;
};

/// A model without its large inline tensors. Each has become a placeholder: a tensor that looks
/// external, with the location "#N" for the Nth payload.
class Skeleton {
 public:
  /// Throws Malformed, or Error.
  Skeleton(Source& source, std::uint64_t large_tensor_bytes);
  Skeleton(const Skeleton&) = delete;
  Skeleton& operator=(const Skeleton&) = delete;
  ~Skeleton();

  [[nodiscard]] onnx::ModelProto& proto() const { return *proto_; }
  [[nodiscard]] bool has_graph() const;
  /// Null unless the location is that of a placeholder.
  [[nodiscard]] const Payload* payload_at(std::string_view location) const;
  /// Visits the tensors that are really external.
  void for_each_external(const std::function<void(const ExternalTensor&)>& visit) const;

  /// If a location is given, the weights that can be external are assigned to a data file of that
  /// name.
  [[nodiscard]] Serialized serialize(std::string_view spill_location = {}) const;

 private:
  std::unique_ptr<google::protobuf::Arena> arena_;
  onnx::ModelProto* proto_;
  std::vector<Payload> payloads_;
};

}  // namespace onnx_fix::io
