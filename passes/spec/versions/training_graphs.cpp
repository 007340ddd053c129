#include "passes/spec/versions/training_graphs.h"

#include <fmt/format.h>

#include <string_view>

#include "lib/graph/training.h"
#include "passes/spec/versions/steps.h"

namespace onnx_fix::passes::versions {
namespace {

// Their values have no known types, so an older definition might refuse any of them.
bool needs_no_conversion(std::string_view op, int source, int target) {
  if (target < source) return find_schema(op, target) == find_schema(op, source);
  for (int version = source + 1; version <= target; ++version) {
    if (find_schema(op, version) == find_schema(op, version - 1)) continue;
    const Step* step = find_step(op, version);
    if (step == nullptr || step->up != nullptr) return false;
  }
  return true;
}

}  // namespace

std::optional<std::string> training_obstacle(const Model& model, int target) {
  const int source = model.main_graph().opset().value_or(target);
  for (const std::string& op : training_operators(model)) {
    if (needs_no_conversion(op, source, target)) continue;
    return fmt::format("its training_info holds a {}, which opset {} defines in another way", op,
                       target);
  }
  return std::nullopt;
}

}  // namespace onnx_fix::passes::versions
