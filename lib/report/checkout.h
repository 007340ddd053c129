#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "lib/provenance/source_line.h"

namespace onnx_fix::report {

/// The repository that a CI report points into: GITHUB_WORKSPACE, else the nearest folder upward
/// with a .git, else the working directory.
class Checkout {
 public:
  Checkout();

  /// Relative to the checkout if the file is inside it, and otherwise absolute.
  [[nodiscard]] std::string path_of(const std::string& file) const;

  /// The checkout's copy of a source file, relative to it. A model is often exported elsewhere, so
  /// this is the longest tail of the recorded path that names a file. Only names are looked up.
  [[nodiscard]] std::optional<std::string> find(const SourceLine& source, const std::string& model);

 private:
  std::string root_;
  std::map<std::pair<std::string, std::string>, std::optional<std::string>> found_;
};

}  // namespace onnx_fix::report
