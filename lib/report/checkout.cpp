#include "lib/report/checkout.h"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "lib/platform/environment.h"
#include "lib/report/escape.h"

namespace onnx_fix::report {
namespace {

namespace fs = std::filesystem;

fs::path checkout_root() {
  std::error_code error;
  const std::string workspace = platform::environment_variable("GITHUB_WORKSPACE");
  if (!workspace.empty()) return fs::weakly_canonical(workspace, error);
  fs::path here = fs::current_path(error);
  for (fs::path folder = here; folder.has_relative_path(); folder = folder.parent_path()) {
    if (fs::exists(folder / ".git", error)) return folder;
  }
  return here;
}

std::optional<fs::path> longest_tail_under(const fs::path& root, std::string recorded) {
  std::ranges::replace(recorded, '\\', '/');  // exported on Windows
  const fs::path path = fs::path(recorded).lexically_normal().relative_path();
  std::optional<fs::path> longest;
  fs::path tail;
  std::error_code error;
  const std::vector<fs::path> parts(path.begin(), path.end());
  for (auto part = parts.rbegin(); part != parts.rend() && *part != ".."; ++part) {
    // An installed package's model.py is not the checkout's model.py.
    if (*part == "site-packages" || *part == "dist-packages") {
      return longest == tail ? longest : std::nullopt;
    }
    tail = tail.empty() ? *part : *part / tail;
    if (fs::is_regular_file(root / tail, error)) longest = tail;
  }
  return longest;
}

}  // namespace

Checkout::Checkout() : root_(checkout_root().string()) {}

std::string Checkout::path_of(const std::string& file) const {
  std::error_code error;
  const fs::path absolute = fs::absolute(file, error).lexically_normal();
  const fs::path relative = absolute.lexically_relative(root_);
  const bool is_inside = !relative.empty() && *relative.begin() != "..";
  return (is_inside ? relative : absolute).generic_string();
}

std::optional<std::string> Checkout::find(const SourceLine& source, const std::string& model) {
  constexpr std::size_t longest_path = 4096;
  if (source.line < 1 || source.file.size() > longest_path ||
      valid_utf8(source.file) != source.file)
    return std::nullopt;
  std::error_code error;
  const fs::path beside_model = fs::absolute(model, error).parent_path();
  const auto [entry, is_new] = found_.try_emplace({source.file, beside_model.string()});
  if (!is_new) return entry->second;
  for (const fs::path& base : {fs::path(root_), fs::current_path(error), beside_model}) {
    const auto tail = longest_tail_under(base, source.file);
    const std::string path = tail ? path_of((base / *tail).string()) : "";
    if (!tail || fs::path(path).is_absolute()) continue;
    entry->second = path;
    break;
  }
  return entry->second;
}

}  // namespace onnx_fix::report
