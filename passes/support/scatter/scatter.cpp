#include "passes/support/scatter/scatter.h"

#include <algorithm>
#include <array>
#include <set>

#include "lib/graph/graph.h"

namespace onnx_fix::passes::scatter {
namespace {

// A graph may have a cycle.
constexpr int max_steps_back = 64;

bool same_elements(Value a, Value b) {
  return look_through(a) == look_through(b) || (a.ints() && a.constant() == b.constant());
}

std::int64_t axis_from_end(std::int64_t axis, std::optional<std::int64_t> rank) {
  return axis >= 0 && rank ? axis - *rank : axis;
}

bool has_distinct_tuples(const Ints& elements, std::int64_t width) {
  std::set<Ints> seen;
  for (auto tuple = elements.begin(); width > 0 && tuple != elements.end(); tuple += width) {
    if (!seen.emplace(tuple, tuple + width).second) return false;
  }
  return width > 0;
}

bool has_distinct_lanes(const Tensor& index, std::int64_t from_end) {
  if (from_end >= 0 || -from_end > std::ssize(index.dims)) return false;
  std::int64_t stride = 1;
  for (auto dim = index.dims.end() + from_end + 1; dim != index.dims.end(); ++dim) stride *= *dim;
  const auto length = *(index.dims.end() + from_end);
  std::set<std::array<std::int64_t, 3>> seen;
  for (std::int64_t i = 0; i < std::ssize(index.ints); ++i) {
    const auto target = index.ints[static_cast<std::size_t>(i)];
    if (!seen.insert({i / (stride * length), target, i % stride}).second) return false;
  }
  return true;
}

}  // namespace

std::string_view format_as(Reduction reduction) {
  constexpr std::array words{"none", "add", "mul", "mean", "max", "min"};
  return words.at(static_cast<std::size_t>(reduction));
}

std::optional<Reduction> parse_reduction(std::string_view word) {
  if (word == "none") return Reduction::none;
  if (word == "add" || word == "sum") return Reduction::sum;
  if (word == "mul" || word == "prod") return Reduction::prod;
  if (word == "mean") return Reduction::mean;
  if (word == "max" || word == "amax") return Reduction::max;
  if (word == "min" || word == "amin") return Reduction::min;
  return std::nullopt;
}

std::optional<Reduction> reduction_of(Node node) {
  const auto word = node.string_attr("reduction").value_or("none");
  const auto reduction = parse_reduction(word);
  return reduction && format_as(*reduction) == word ? reduction : std::nullopt;
}

Scatter operands(Node node) {
  return {node.input(0), node.input(1), node.input(2), node.int_attr("axis").value_or(0)};
}

bool is_scatter(Node node) {
  // Such indices hold no tuple, which the validator reports.
  if (node.is("ScatterND") && node.input(1).rank() == 0) return false;
  return (node.is("ScatterElements") || node.is("ScatterND")) && node.schema() != nullptr &&
         node.input(0) && node.input(1) && node.input(2) && node.output();
}

Value look_through(Value value) {
  for (int step = 0; step < max_steps_back; ++step) {
    const Node producer = value.producer();
    const auto taken =
        producer.is("If") && !producer.fault() ? producer.input(0).ints() : std::nullopt;
    if (producer.is("Identity")) {
      value = producer.input(0);
    } else if (taken && taken->size() == 1) {
      const auto outputs = producer.outputs();
      const auto position = std::ranges::find(outputs, value) - outputs.begin();
      const auto results =
          producer.subgraph(taken->front() != 0 ? "then_branch" : "else_branch").outputs();
      if (position >= std::ssize(results)) break;
      value = results[static_cast<std::size_t>(position)];
    } else {
      break;
    }
  }
  return value;
}

bool moves_whole_rows(const Scatter& scatter) {
  if (scatter.index.rank().value_or(0) < 2) return false;
  // Broadcasting lines axes up from the end.
  const auto axis = axis_from_end(scatter.axis, scatter.index.rank());
  if (axis >= 0 || axis < -scatter.index.rank().value_or(0)) return false;
  Value index = scatter.index;
  for (int step = 0; step < max_steps_back; ++step) {
    index = look_through(index);
    const auto rank = index.rank();
    bool is_narrow = rank.has_value();
    for (auto other = -rank.value_or(0); other < 0; ++other) {
      is_narrow = is_narrow && (other == axis || index.dim(other) == 1);
    }
    const Node producer = index.producer();
    if (is_narrow || !(producer.is("Expand") || producer.is("Tile") || producer.is("Cast"))) {
      return is_narrow;
    }
    index = producer.input(0);
  }
  return false;
}

bool has_unique_targets(Node node) {
  const Value index = look_through(node.input(1));
  const auto known = is_integer(index.dtype()) ? index.constant() : std::nullopt;
  // -1 and the last position are one slot.
  const bool is_plain = known && std::ranges::all_of(known->ints, [](auto i) { return i >= 0; });
  if (node.is("ScatterND")) {
    const bool is_from_mask =
        index.producer().is("Transpose") && index.producer().input(0).producer().is("NonZero");
    return is_from_mask || index.rank() == 1 ||
           (is_plain && has_distinct_tuples(known->ints, index.dim(-1).value_or(0)));
  }
  const auto axis = axis_from_end(operands(node).axis, index.rank());
  const Node top = index.producer();
  const bool is_ranking = top.is("TopK") && index == top.output(1) &&
                          axis_from_end(top.int_attr("axis").value_or(-1), index.rank()) == axis;
  return is_ranking || index.dim(axis) == 1 || (is_plain && has_distinct_lanes(*known, axis));
}

Node fill_before(Node node) {
  const Node fill = node.input(0).producer();
  if (!fill.is("ScatterElements") || !is_scatter(fill)) return {};
  const Scatter first = operands(fill);
  const Scatter second = operands(node);
  const auto rank = second.index.rank();
  const bool same_slots = axis_from_end(first.axis, rank) == axis_from_end(second.axis, rank) &&
                          same_elements(first.index, second.index);
  const bool is_empty = first.src.constant() && first.src.constant()->size() == 0;
  return same_slots && (first.src.uniform() || is_empty) ? fill : Node{};
}

}  // namespace onnx_fix::passes::scatter
