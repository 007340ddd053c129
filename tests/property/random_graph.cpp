#include "tests/property/random_graph.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <catch2/catch_test_macros.hpp>

#include "tests/support/model_text.h"
#include "tests/support/process.h"
#include "tests/support/runtime.h"

namespace onnx_fix::testing {

std::int64_t Dice::between(std::int64_t low, std::int64_t high) {
  return low + (static_cast<std::int64_t>(engine_()) % (high - low + 1));
}

Array Dice::array(DType dtype, const Extents& shape, std::int64_t low, std::int64_t high) {
  Array result{.dtype = dtype, .shape = shape};
  for (std::size_t i = 0; i < result.size(); ++i) result.append(between(low, high));
  return result;
}

Extents coordinates(std::size_t position, const Extents& shape) {
  Extents result(shape.size());
  auto rest = static_cast<std::int64_t>(position);
  for (auto axis = shape.size(); axis-- > 0;) {
    result[axis] = rest % shape[axis];
    rest /= shape[axis];
  }
  return result;
}

std::size_t position(const Extents& coordinates, const Extents& shape) {
  std::int64_t result = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    result = (result * shape[axis]) + coordinates[axis];
  }
  return static_cast<std::size_t>(result);
}

std::string declare(const std::string& name, const Array& array, bool dynamic) {
  if (array.shape.empty()) return fmt::format("{} {}", onnx_type_name(array.dtype), name);
  std::vector<std::string> extents;
  for (const auto extent : array.shape) {
    extents.push_back(dynamic ? fmt::format("{}{}", name, extents.size()) : fmt::to_string(extent));
  }
  return fmt::format("{}[{}] {}", onnx_type_name(array.dtype), fmt::join(extents, ","), name);
}

void check_repair(std::int64_t opset, const std::string& graph, const Arrays& feeds,
                  const Array& y) {
  const auto text = fmt::format(
      "<ir_version: 10, opset_import: [\"\" : {}], producer_name: \"pytorch\", "
      "producer_version: \"2.13.0\">\n{}",
      opset, graph);
  std::string inputs;
  for (const auto& [name, array] : feeds)
    inputs += fmt::format("{} = {}\n", name, to_text(array, 100));
  INFO(text << '\n' << inputs);

  const TempDir folder;
  const auto model = folder.write("model.onnx", model_bytes(text));
  const auto first = run_onnx_fix({model, "-o", folder / "fixed.onnx"});
  INFO(first.out << first.err);
  REQUIRE(first.exit == 0);
  const auto failure = run_failure(folder / "fixed.onnx", feeds, {{"y", y}});
  INFO(failure);
  REQUIRE(failure.empty());

  REQUIRE(run_onnx_fix({folder / "fixed.onnx", "-o", folder / "again.onnx"}).exit == 0);
  const bool second_run_changed =
      read_file(folder / "again.onnx") != read_file(folder / "fixed.onnx");
  REQUIRE_FALSE(second_run_changed);
}

}  // namespace onnx_fix::testing
