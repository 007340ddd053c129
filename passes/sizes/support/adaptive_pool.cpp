#include "passes/sizes/support/adaptive_pool.h"

#include <algorithm>
#include <numeric>
#include <string>

#include "lib/provenance/source_line.h"

namespace onnx_fix::passes {
namespace {

/// What a node's recorded source says it is. Only lines of `forward` methods are recorded, so a
/// pool in a helper function has a line that names no pool, and is `unnamed`.
enum class Written : std::uint8_t { unrecorded, unnamed, plain, both, adaptive };

/// `kind` is "avg_pool" or "max_pool".
Written written_as(Node node, std::string_view kind) {
  const std::string_view classes = node.metadata("pkg.torch.onnx.class_hierarchy");
  if (classes.find("torch.nn.modules.pooling.Adaptive") != std::string_view::npos)
    return Written::adaptive;
  const std::string code = innermost_code(node);
  if (code.empty())
    return classes.find("torch.nn.modules.pooling.") == std::string_view::npos ? Written::unrecorded
                                                                               : Written::plain;
  bool has_plain = false;
  bool has_adaptive = false;
  for (auto at = code.find(kind); at != std::string::npos; at = code.find(kind, at + 1))
    (std::string_view(code).substr(0, at).ends_with("adaptive_") ? has_adaptive : has_plain) = true;
  if (!has_adaptive) return has_plain ? Written::plain : Written::unnamed;
  return has_plain ? Written::both : Written::adaptive;
}

/// The tensor whose gathered windows this node averages.
Value source_of_windows(Node node) {
  constexpr int max_steps = 1 << 16;
  Node at = node.input(0).producer();
  for (int step = 0; step < max_steps && !at.is("GatherND"); ++step) {
    if (!at.is("Add") && !at.is("Gather") && !at.is("Where") && !at.is("Transpose")) return {};
    // Each sum adds one gathered part, so its second operand is the shortest path to the source.
    at = at.input(at.is("Where") ? 2 : at.is("Add") ? 1 : 0).producer();
  }
  const Node transpose = at.input(0).producer();
  const auto perm = transpose.ints_attr("perm");
  return perm == Ints{2, 3, 0, 1} || perm == Ints{1, 2, 0} ? transpose.input(0) : Value{};
}

}  // namespace

std::optional<AdaptivePool> adaptive_pool_at(Node node, Assumed assumed) {
  if (!node.is_as_exported()) return std::nullopt;
  if (node.is("ReduceMean") || node.is("Div")) {
    if (node.metadata("pkg.torch.onnx.fx_node").empty()) return std::nullopt;
    const Value input = source_of_windows(node);
    if (!input || written_as(node, "avg_pool") < Written::both) return std::nullopt;
    return AdaptivePool{.input = input, .axes = 2, .is_certain = true};
  }
  if (!node.is("AveragePool") && !node.is("MaxPool")) return std::nullopt;
  const auto kernel = node.ints_attr("kernel_shape");
  const Ints pads = node.ints_attr("pads").value_or(Ints{});
  if (!kernel || kernel != node.ints_attr("strides") ||
      std::ranges::count(pads, 0) != std::ssize(pads))
    return std::nullopt;
  const Written written = written_as(node, node.is("MaxPool") ? "max_pool" : "avg_pool");
  if (written == Written::plain || (written == Written::unrecorded && assumed == Assumed::no) ||
      (written == Written::unnamed && assumed != Assumed::by_name))
    return std::nullopt;
  return AdaptivePool{node.input(0), node.is("MaxPool"), kernel->size(),
                      written == Written::adaptive || assumed != Assumed::no};
}

// Window i runs from floor(i*n/count) to ceil((i + 1)*n/count).
Value pool_adaptively(Builder& b, Value x, std::int64_t axis, std::int64_t count, bool is_max) {
  Ints numbers(static_cast<std::size_t>(count));
  std::iota(numbers.begin(), numbers.end(), 0);
  const Value length = b.op("Gather", {b.shape(x), b.integer(axis)});
  const Value scaled =
      b.mul(b.constant(Tensor::of_ints(DType::int64, {count, 1}, numbers)), length);
  const Value start = b.div(scaled, b.integer(count));
  const Value end = b.div(b.add(b.add(scaled, length), b.integer(count - 1)), b.integer(count));
  const Value longest = b.add(b.div(length, b.integer(count)), b.integer(2));
  const Value places = b.add(start, b.op("Range", {b.integer(0), longest, b.integer(1)}));
  const Value is_inside = b.less(places, end);
  const Value windows = b.op("Gather", {x, b.where(is_inside, places, start)}, {{"axis", axis}});
  if (is_max) return b.reduce("ReduceMax", windows, {axis + 1}, false);

  const auto lined_up = [&](Value value, Ints shape) {
    shape.resize(shape.size() + static_cast<std::size_t>(*x.rank() - axis - 1), 1);
    return b.reshape(value, b.ints(shape));
  };
  const Value inside = b.where(lined_up(is_inside, {count, -1}), windows, b.scalar(0, x.dtype()));
  return b.div(b.reduce("ReduceSum", inside, {axis + 1}, false),
               b.cast(lined_up(b.sub(end, start), {count}), x.dtype()));
}

}  // namespace onnx_fix::passes
