#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace onnx_fix::testing {

/// A new, empty folder that is removed with everything in it.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string operator/(std::string_view name) const;
  /// Writes a file in the folder and returns its path.
  std::string write(std::string_view name, std::string_view bytes) const;

 private:
  std::string path_;
};

/// Throws if the file cannot be read.
std::string read_file(const std::string& path);
/// Makes the folders above it.
void write_file(const std::string& path, std::string_view bytes);
bool file_exists(const std::string& path);
/// Every file under the folder, relative to it and sorted.
std::vector<std::string> list_files(const std::string& folder);

/// A path in the repository: `source_path("docs/examples/mean-pooling.onnx")`.
std::string source_path(std::string_view relative);
/// The `onnx-fix` that was built beside the tests.
std::string onnx_fix_path();
std::string onnxruntime_path();
/// Whether the tests run in wine or qemu.
bool is_emulated();

/// Makes a symbolic link, or skips the test where that takes a right that it lacks.
void link_or_skip(const std::string& target, const std::string& link);

}  // namespace onnx_fix::testing
