#include "tests/support/sample_models.h"

#include "tests/support/files.h"
#include "tests/support/model_text.h"

namespace onnx_fix::testing {
namespace {

/// Empty for a file that holds none.
std::string model_in(const std::string& path) {
  if (path.ends_with(".onnx")) return read_file(path);
  if (!path.ends_with(".case")) return {};
  constexpr std::string_view heading = "--- model\n";
  const std::string text = read_file(path);
  const std::size_t found = text.find(heading);
  if (found == std::string::npos) return {};
  const std::size_t begin = found + heading.size();
  return model_bytes(text.substr(begin, text.find("\n--- ", begin) - begin));
}

}  // namespace

std::vector<SampleModel> sample_models() {
  std::vector<SampleModel> models;
  for (const std::string& file : list_files(source_path("tests"))) {
    std::string bytes = model_in(source_path("tests/" + file));
    if (!bytes.empty()) models.push_back({file, std::move(bytes)});
  }
  return models;
}

}  // namespace onnx_fix::testing
