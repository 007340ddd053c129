#pragma once

#include <functional>
#include <string_view>

namespace onnx {
class TensorProto;
}

namespace onnx_fix {

/// Reads the tensors whose bytes are not in memory: those with `data_location` EXTERNAL.
class TensorStore {
 public:
  /// Receives whole elements, laid out as in `raw_data`, and returns false to stop early.
  using Sink = std::function<bool(std::string_view chunk)>;

  TensorStore() = default;
  TensorStore(const TensorStore&) = delete;
  TensorStore& operator=(const TensorStore&) = delete;
  virtual ~TensorStore() = default;

  /// False if the elements cannot be given in that layout. Throws Error if reading fails.
  [[nodiscard]] virtual bool stream(const onnx::TensorProto& tensor, const Sink& sink) const = 0;
};

}  // namespace onnx_fix
