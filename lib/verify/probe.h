#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "lib/graph/model.h"
#include "lib/platform/temporary.h"
#include "lib/verify/execute.h"

namespace onnx_fix::verify {

enum class Float16 : std::uint8_t {
  /// Each value is rounded, as on a GPU. Left to itself, the CPU runtime skips the rounding.
  rounded,
  /// The model computes in float32 instead, and takes and returns float32.
  widened,
};

/// A temporary copy of a model that lets a run look inside: the values that are asked for are
/// outputs, and every node has a name. The weights are streamed to a file beside it.
class Probe {
 public:
  /// `fetched` names values of the main graph. Throws Error.
  Probe(const Model& model, std::vector<std::string> fetched, Float16 float16);

  /// The runtime's optimizer is off, so that each node runs as it is written.
  [[nodiscard]] Session session() const {
    return {.path = path_, .fetched = fetched_, .optimizes = false};
  }

 private:
  platform::Temporaries temporaries_;
  std::vector<std::string> fetched_;
  std::string path_;
};

}  // namespace onnx_fix::verify
