#include <fmt/format.h>
#include <fmt/ranges.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "tests/property/random_graph.h"
#include "tests/property/reference.h"

namespace onnx_fix::testing {
namespace {

struct RandomReduction {
  bool dynamic;
  bool keepdims;
  Array x;
  /// As written, so some are negative.
  Extents axes;
  /// The result's shape with `keepdims`, and its real one.
  Extents kept_shape;
  Extents result_shape;

  RandomReduction(Dice& dice, DType dtype, std::int64_t largest)
      : dynamic(dice.coin()), keepdims(dice.coin()) {
    const auto rank = dice.between(1, 3);
    const auto always_reduced = dice.between(0, rank - 1);
    Extents shape;
    for (std::int64_t axis = 0; axis < rank; ++axis) {
      shape.push_back(dice.between(1, 3));
      const bool reduced = axis == always_reduced || dice.coin();
      if (reduced) axes.push_back(dice.coin() ? axis : axis - rank);
      kept_shape.push_back(reduced ? 1 : shape.back());
      if (keepdims || !reduced) result_shape.push_back(kept_shape.back());
    }
    x = dtype == DType::boolean
            ? dice.array(dtype, shape, 0, 1)
            : dice.array(dtype, shape, is_unsigned(dtype) ? 0 : -largest, largest);
  }

  [[nodiscard]] Array expected(Reduce reduce, DType dtype) const {
    Array y{.dtype = dtype, .shape = result_shape};
    std::vector<Numbers> slots(y.size());
    for (std::size_t i = 0; i < x.size(); ++i) {
      auto target = coordinates(i, x.shape);
      for (std::size_t axis = 0; axis < target.size(); ++axis) target[axis] %= kept_shape[axis];
      slots[position(target, kept_shape)].push_back(x.at(i));
    }
    for (const auto& values : slots) y.append(reference(reduce, values, dtype));
    return y;
  }

  /// `axes_type` is empty for an attribute.
  [[nodiscard]] std::string node(std::string_view op, std::string_view axes_type,
                                 std::string_view call, std::string_view output) const {
    const auto start = fmt::format("{}\n{} = {} <keepdims = {:d}", call, output, op, keepdims);
    if (axes_type.empty()) return fmt::format("{}, axes = {}> (x)", start, axes);
    return fmt::format("axes = Constant <value = {}[{}] {{{}}}> ()\n{}> (x, axes)", axes_type,
                       axes.size(), fmt::join(axes, ", "), start);
  }

  void check(std::int64_t opset, const std::string& nodes, const Array& y) const {
    const auto graph = fmt::format("g ({}) => ({}) {{\n{}\n}}", declare("x", x, dynamic),
                                   declare("y", y, dynamic), nodes);
    check_repair(opset, graph, {{"x", x}}, y);
  }
};

TEST_CASE("a reduction gives the reference's numbers whatever the form of its axes") {
  const auto seed = GENERATE(range(2000U, 2040U));
  CAPTURE(seed);
  Dice dice(seed);
  const auto [reduce, op] =
      dice.pick<std::pair<Reduce, std::string_view>>({{Reduce::sum, "ReduceSum"},
                                                      {Reduce::prod, "ReduceProd"},
                                                      {Reduce::max, "ReduceMax"},
                                                      {Reduce::min, "ReduceMin"},
                                                      {Reduce::mean, "ReduceMean"}});
  const auto dtype = reduce == Reduce::mean
                         ? dice.pick({DType::float32, DType::float64})
                         : dice.pick({DType::float32, DType::int32, DType::int64});
  const RandomReduction reduction(dice, dtype, reduce == Reduce::prod ? 2 : 9);
  const auto nodes = reduction.node(op, dice.pick({"", "int64", "int32"}), "", "y");
  reduction.check(dice.between(11, 21), nodes, reduction.expected(reduce, dtype));
}

TEST_CASE("a mean that was converted afterwards gives the reference's numbers") {
  const auto seed = GENERATE(range(3000U, 3030U));
  CAPTURE(seed);
  Dice dice(seed);
  const auto from = dice.pick(
      {DType::float16, DType::float32, DType::int64, DType::int32, DType::uint8, DType::boolean});
  const auto to =
      from == DType::float32 ? DType::float64 : dice.pick({DType::float32, DType::float64});
  const RandomReduction mean(dice, from, 200);
  const auto opset = dice.between(11, 21);

  const auto call = fmt::format("@call mean = aten.mean.dim(%x, {}, {}) {{dtype: torch.{}}}",
                                mean.axes, mean.keepdims ? "True" : "False", to);
  const auto nodes = fmt::format(
      "{}\n@call\ny = Cast <to = {}> (narrow)",
      mean.node("ReduceMean", opset >= 18 ? "int64" : "", call, "narrow"), static_cast<int>(to));
  mean.check(opset, nodes, mean.expected(Reduce::mean, to));
}

}  // namespace
}  // namespace onnx_fix::testing
