#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "lib/io/source.h"

namespace onnx_fix::io {

/// An edit to a serialised model: `removed` is replaced by `text`, followed by `copied`.
struct Splice {
  Range removed;
  std::string text;
  /// A range of the input file; only saving uses it.
  Range copied;

  [[nodiscard]] std::int64_t growth() const {
    return static_cast<std::int64_t>(text.size() + copied.size() - removed.size());
  }
};

/// In the order of the bytes that they edit.
using Splices = std::vector<Splice>;

/// Receives the body of a TensorProto, and appends the edits that it wants there.
using TensorEditor = std::function<void(Range tensor, bool in_sparse_tensor, Splices& edits)>;

/// Visits the tensors of a serialised ModelProto. Returns the editor's edits, with those that keep
/// the lengths of the enclosing messages right. Throws Malformed, or Error past a limit.
Splices edit_tensors(Source& model, const TensorEditor& editor);

std::uint64_t size_after(const Source& model, const Splices& edits);

}  // namespace onnx_fix::io
