#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "lib/data/array.h"
#include "lib/instrument/open_model.h"
#include "lib/platform/temporary.h"

namespace onnx_fix::verify {

enum class Float16 : std::uint8_t {
  as_written,
  /// Each value is rounded, as on a GPU. Left to itself, the CPU runtime skips the rounding.
  rounded,
  /// The model computes in float32 instead, and takes and returns float32.
  widened,
};

/// Some or all of a model's main graph, as a model of its own that lets a run look inside.
struct Excerpt {
  /// Whatever else they need and is not fed is added to them.
  Nodes nodes;
  /// Examples of its inputs. If one of the nodes computes such a value, the others read the input.
  std::span<const Datum> inputs;
  Values outputs;
  /// Float32 values, to each of which a further input of any shape is added.
  Values disturbed;
  Float16 float16 = Float16::as_written;
  /// Whether it is for any runtime: every input and output has a shape, the weights are in the
  /// file, and the user's source lines are not. Otherwise it is for ONNX Runtime alone.
  bool is_portable = false;
  /// Examples of its outputs, where there are any.
  std::span<const Datum> results;
};

/// The name of the input that is added to a disturbed value.
std::string noise_input(Value value);

/// The producer's name in every excerpt.
inline constexpr std::string_view excerpt_producer = "onnx-fix excerpt";

/// An excerpt in a temporary folder. Every node has a name. Throws Error.
class ExcerptFile {
 public:
  ExcerptFile(ModelView source, const Excerpt& excerpt);

  [[nodiscard]] const std::string& path() const { return path_; }
  /// The names of its outputs. That of a value which is also an input differs from the value's.
  [[nodiscard]] const std::vector<std::string>& outputs() const { return outputs_; }

 private:
  platform::Temporaries temporaries_;
  std::string path_;
  std::vector<std::string> outputs_;
};

}  // namespace onnx_fix::verify
