#include "passes/spec/versions/runtime_limits.h"

#include <fmt/format.h>

#include <array>

namespace onnx_fix::passes::versions {
namespace {

struct ReleaseLimits {
  int since_minor;
  int ir_version;
  int opset;
  int ml_opset;
};

// Up to 1.19 from ONNX Runtime's compatibility page; from 1.20 by loading models in each release.
constexpr auto release_table = std::to_array<ReleaseLimits>({
    {0, 6, 11, 2},
    {3, 7, 12, 2},
    {6, 7, 13, 2},
    {8, 7, 14, 2},
    {9, 8, 15, 2},
    {11, 8, 16, 2},
    {12, 8, 17, 3},
    {14, 8, 18, 3},
    {15, 8, 19, 3},
    {16, 9, 19, 3},
    {17, 9, 20, 4},
    {18, 10, 21, 4},
    {20, 10, 21, 5},
    {21, 10, 22, 5},
    {23, 11, 23, 5},
    {24, 13, 25, 5},
    {25, 13, 26, 5},
    {32, 14, 28, 5},
});

}  // namespace

RuntimeLimits release_limits(Release release) {
  const auto [major, minor] = release;
  // What the last row allows, every later release loads too.
  ReleaseLimits found{0, 5, 10, 1};
  for (const ReleaseLimits& row : release_table) {
    if (major > 1 || (major == 1 && minor >= row.since_minor)) found = row;
  }
  return RuntimeLimits{fmt::format("ONNX Runtime {}.{}", major, minor), found.ir_version,
                       found.opset, found.ml_opset};
}

std::optional<RuntimeLimits> runtime_limits(const Settings& settings) {
  if (settings.target != Target::onnxruntime || !settings.target_release) return std::nullopt;
  return release_limits(*settings.target_release);
}

}  // namespace onnx_fix::passes::versions
