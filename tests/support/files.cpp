#include "tests/support/files.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>
#include <stdexcept>

#include "lib/platform/folder.h"
#include "lib/platform/path.h"
#include "locations.h"

namespace onnx_fix::testing {

namespace fs = std::filesystem;

TempDir::TempDir() {
  std::random_device random;
  path_ = platform::resolved_path(
      (fs::temp_directory_path() / fmt::format("onnx-fix-test-{:x}{:x}", random(), random()))
          .string());
  fs::create_directory(path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string TempDir::operator/(std::string_view name) const {
  return (fs::path(path_) / name).generic_string();
}

std::string TempDir::write(std::string_view name, std::string_view bytes) const {
  auto path = *this / name;
  write_file(path, bytes);
  return path;
}

std::string read_file(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

void write_file(const std::string& path, std::string_view bytes) {
  fs::create_directories(fs::absolute(path).parent_path());
  std::ofstream file(path, std::ios::binary);
  if (!(file << bytes << std::flush)) throw std::runtime_error("cannot write " + path);
}

bool file_exists(const std::string& path) { return fs::exists(path); }

std::vector<std::string> list_files(const std::string& folder) {
  std::vector<std::string> names;
  const auto entries = platform::entries_of(folder);
  if (!entries) throw std::runtime_error("cannot list " + folder);
  for (const auto& [name, is_folder] : *entries) {
    if (!is_folder) names.push_back(name);
    if (!is_folder || platform::is_link(folder + '/' + name)) continue;
    for (const std::string& inner : list_files(folder + '/' + name))
      names.push_back(name + '/' + inner);
  }
  std::ranges::sort(names);
  return names;
}

std::string source_path(std::string_view relative) {
  return platform::join_path(platform::resolved_path(source_folder), relative);
}

std::string onnx_fix_path() { return platform::resolved_path(binary_file); }

std::string onnxruntime_path() { return platform::resolved_path(onnxruntime_file); }

bool is_emulated() { return !std::string_view(emulator).empty(); }

}  // namespace onnx_fix::testing
