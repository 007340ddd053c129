#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace onnx_fix::testing {

inline auto has(const std::string& text) { return Catch::Matchers::ContainsSubstring(text); }

std::size_t occurrences(std::string_view text, std::string_view part);

/// A folder to work in, as a user would.
class Workspace : public TempDir {
 public:
  /// Runs onnx-fix in the folder, or in `options.folder` below it.
  ProcessResult run(std::vector<std::string> arguments, ProcessOptions options = {}) const;
  /// The options with which run() starts it.
  [[nodiscard]] ProcessOptions inside(ProcessOptions options = {}) const;
  /// Writes a graph in ONNX's text syntax as a model of opset 18.
  void add_graph(std::string_view name, std::string_view graph) const;

  [[nodiscard]] std::string read(std::string_view name) const { return read_file(*this / name); }
  [[nodiscard]] std::vector<std::string> files() const { return list_files(path()); }
};

// The bytes of a model of each kind.

std::string clean_model();
/// A scatter mean that was exported as an overwrite, at line 10 of mean_pooling.py.
std::string repairable_model();
/// It reads a value that nothing defines.
std::string invalid_model();
/// Notes alone.
std::string negative_axes_model(int count);
/// The same fault as repairable_model(), `count` times.
std::string scatter_means_model(int count);
/// It loads, and never finishes a run.
std::string endless_model();

}  // namespace onnx_fix::testing
