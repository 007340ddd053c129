#include <fmt/format.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <utility>

#include "tests/property/random_graph.h"
#include "tests/property/reference.h"

namespace onnx_fix::testing {
namespace {

struct RandomScatter {
  Reduce reduce = Reduce::sum;
  /// Counted from the front.
  std::size_t axis = 0;
  std::int64_t written_axis = 0;
  bool dynamic = false;
  bool include_self = true;
  Array x;
  Array index;
  Array src;

  RandomScatter(Dice& dice, Reduce reduction) : reduce(reduction), dynamic(dice.coin()) {
    const auto dtype =
        dice.pick({DType::float32, DType::float64, DType::float16, DType::int32, DType::int64});
    const auto rank = dice.between(1, 3);
    written_axis = dice.between(-rank, rank - 1);
    axis = static_cast<std::size_t>((written_axis + rank) % rank);

    Extents shape;
    Extents updates;
    for (std::size_t i = 0; std::cmp_less(i, rank); ++i) {
      shape.push_back(dice.between(1, 4));
      // Along the axis there may be none, or more than the slots. Elsewhere there may be fewer.
      updates.push_back(i == axis ? dice.between(0, 7) : dice.between(1, shape.back()));
    }
    const std::int64_t largest = reduce == Reduce::prod ? 2 : 9;
    x = dice.array(dtype, shape, -largest, largest);
    src = dice.array(dtype, updates, -largest, largest);
    index =
        dice.array(dice.pick({DType::int64, DType::int32}), updates, -shape[axis], shape[axis] - 1);
  }

  [[nodiscard]] Array expected() const {
    std::vector<Numbers> slots(x.size());
    for (std::size_t i = 0; i < index.size(); ++i) {
      auto target = coordinates(i, index.shape);
      target[axis] = (static_cast<std::int64_t>(index.at(i)) + x.shape[axis]) % x.shape[axis];
      slots[position(target, x.shape)].push_back(src.at(i));
    }
    Array y{.dtype = x.dtype, .shape = x.shape};
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (include_self || slots[i].empty()) slots[i].push_back(x.at(i));
      y.append(reference(reduce, slots[i], x.dtype));
    }
    return y;
  }

  [[nodiscard]] std::string node(std::string_view data, std::string_view updates,
                                 std::string_view reduction) const {
    const auto attribute = reduction.empty() ? "" : fmt::format(", reduction = \"{}\"", reduction);
    return fmt::format("ScatterElements <axis = {}{}> ({}, index, {})", written_axis, attribute,
                       data, updates);
  }

  void check(std::int64_t opset, const std::string& nodes) const {
    const auto graph = fmt::format("g ({}, {}, {}) => ({}) {{\n{}\n}}", declare("x", x, dynamic),
                                   declare("index", index, dynamic), declare("src", src, dynamic),
                                   declare("y", x, dynamic), nodes);
    check_repair(opset, graph, {{"x", x}, {"index", index}, {"src", src}}, expected());
  }
};

TEST_CASE("a scatter reduction gives the reference's numbers at any opset") {
  const auto seed = GENERATE(range(0U, 80U));
  CAPTURE(seed);
  Dice dice(seed);
  const auto [reduce, word] =
      dice.pick<std::pair<Reduce, std::string_view>>({{Reduce::sum, "add"},
                                                      {Reduce::prod, "mul"},
                                                      {Reduce::max, "max"},
                                                      {Reduce::min, "min"},
                                                      {Reduce::mean, "mean"}});
  const RandomScatter scatter(dice, reduce);
  scatter.check(dice.between(11, 21), "y = " + scatter.node("x", "src", word));
}

TEST_CASE("a mean that was exported as an overwrite gives the reference's numbers") {
  const auto seed = GENERATE(range(1000U, 1050U));
  CAPTURE(seed);
  Dice dice(seed);
  RandomScatter scatter(dice, Reduce::mean);
  scatter.include_self = dice.coin();

  auto nodes = fmt::format(
      "@call scatter_reduce = aten.scatter_reduce.two(%x, {}, %index, %src, mean) {{include_self: "
      "{}}}\n",
      scatter.written_axis, scatter.include_self ? "True" : "False");
  if (scatter.include_self) {
    nodes += "y = " + scatter.node("x", "src", "");
  } else {
    nodes += fmt::format(
        "shape = Shape(src)\n"
        "@call\nzeros = ConstantOfShape <value = {}[1] {{0}}> (shape)\n"
        "@call\ncleared = {}\n"
        "@call\ny = {}",
        onnx_type_name(scatter.x.dtype), scatter.node("x", "zeros", ""),
        scatter.node("cleared", "src", ""));
  }
  scatter.check(dice.between(11, 21), nodes);
}

}  // namespace
}  // namespace onnx_fix::testing
