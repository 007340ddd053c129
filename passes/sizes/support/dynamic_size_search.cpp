#include "passes/sizes/support/dynamic_size_search.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>

#include "lib/graph/traits.h"
#include "lib/sizes/repeats.h"
#include "passes/sizes/support/hazards.h"
#include "passes/sizes/support/readings.h"
#include "passes/sizes/support/weights.h"

namespace onnx_fix::passes {

using sizes::Dims;
using sizes::Requirement;
using sizes::Size;
using Cause = DynamicSizeSearch::Obstacle::Cause;

DynamicSizeSearch::DynamicSizeSearch(const Model& model, const Rewriter& rw,
                                     const std::map<std::string, std::int64_t>& examples,
                                     const sizes::InputShapes& shapes)
    : rw_(rw), inference_(model, shapes) {
  for (const sizes::InputSize& size : inference_.input_sizes()) {
    if (const auto found = examples.find(size.symbol->name); found != examples.end())
      example_.values[size.symbol] = found->second;
  }
  search(model.main_graph().nodes());
}

void DynamicSizeSearch::search(const Nodes& nodes) {
  struct Choice {
    std::size_t position = 0;
    std::size_t reading = 0;
    std::size_t edits = 0;
  };
  std::vector<Choice> untried;
  std::size_t furthest = 0;
  // A wrong reading shows within a few nodes, so the search stays linear.
  std::int64_t attempts = 4 * std::ssize(nodes) + 2000;
  for (Choice next; next.position < nodes.size();) {
    const Node node = nodes[next.position];
    Readings readings = read(node);
    if (readings.empty() && keeps_constants(node)) readings.emplace_back();
    if (next.reading + 1 < readings.size())
      untried.push_back({next.position, next.reading + 1, edits_.size()});
    auto obstacle =
        next.reading < readings.size()
            ? attempt(node, readings[next.reading])
            : Obstacle{node, "holds constants that can be interpreted in more than one way",
                       node.is("Reshape") ? Cause::shapes : Cause::constant};
    --attempts;
    if (!obstacle) {
      next = {.position = next.position + 1};
      continue;
    }
    if (!obstacle_ || next.position > furthest) {
      obstacle_ = std::move(obstacle);
      furthest = next.position;
    }
    if (untried.empty() || attempts < 0) return;
    next = untried.back();
    untried.pop_back();
    edits_.resize(next.edits);
  }
  obstacle_.reset();
}

std::optional<DynamicSizeSearch::Obstacle> DynamicSizeSearch::attempt(
    Node node, std::vector<OperandEdit> edits) {
  // Each round expands one more axis of an operand, which then has no constant size.
  for (bool is_settled = false; !is_settled;) {
    sizes::Overrides overrides;
    for (const OperandEdit& edit : edits) overrides[edit.position] = edit.fact(inference_);
    const auto& requirements = inference_.visit(node, overrides);
    const auto failing =
        std::ranges::find_if(requirements, [&](const auto& r) { return fails_at_other_sizes(r); });
    is_settled = failing == requirements.end();
    if (is_settled) break;
    const bool is_weight = failing->cause == Requirement::Cause::weight;
    const Size length = failing->kind == Requirement::Kind::broadcast ? 1 : failing->left;
    if (is_weight || failing->node != node || !failing->operand ||
        !example_.froze(failing->left, failing->right) ||
        !expand_operand(node, *failing->operand, length, edits))
      return Obstacle{node, fmt::format("needs {}", *failing),
                      is_weight ? Cause::weight : Cause::shapes};
  }
  if (auto doubt = doubtful_constant(node, inference_, example_);
      !doubt.empty() && !keeps_constants(node))
    return Obstacle{node, std::move(doubt), Cause::constant};
  if (auto hazard = hazard_at(node, inference_, example_); !hazard.empty())
    return Obstacle{node, std::move(hazard)};
  if (!follow_factors(node))
    return Obstacle{node, "would mix the entries of a dynamic axis with those of another"};
  for (const Value output : node.outputs()) {
    if (auto doubt = output.is_graph_output() ? doubt_about_output(output) : std::nullopt)
      return doubt;
  }
  edits_.insert(edits_.end(), edits.begin(), edits.end());
  return std::nullopt;
}

bool DynamicSizeSearch::keeps_constants(Node node) const {
  return rw_.assumed(node).follows_size == false;
}

bool DynamicSizeSearch::fails_at_other_sizes(const Requirement& requirement) const {
  if (requirement.is_impossible()) return true;
  if (!example_.varies(requirement.left) && !example_.varies(requirement.right)) return false;
  if (requirement.is_pin()) return true;
  if (requirement.kind == Requirement::Kind::at_least) return false;
  // Multiples of the example keep what the example satisfied, such as a multiple of a stride.
  return std::ranges::all_of(std::array{2, 3}, [&](int times) {
    sizes::Assignment larger = example_.values;
    for (auto& [symbol, value] : larger) value *= times;
    return requirement.holds(larger) == false;
  });
}

bool DynamicSizeSearch::expand_operand(Node node, sizes::OperandAxis place, Size length,
                                       std::vector<OperandEdit>& edits) const {
  const Value operand = node.input(place.input);
  // One row of data is not known to be meant for every row.
  const bool is_single = inference_.dim(operand, static_cast<std::int64_t>(place.axis)) == 1;
  const bool is_one_row = is_single && inference_.fact(operand).source == sizes::Source::data;
  // A weight may be uniform, as after zeros_(). Only an expansion to 1 leaves no node behind it.
  if (is_one_row || (!is_single && is_module_state(operand)) || !length.follows_from_inputs() ||
      !repeats_along(inference_, operand, place.axis))
    return false;
  auto edit = std::ranges::find(edits, place.input, &OperandEdit::position);
  if (edit == edits.end()) edit = edits.insert(edit, {node, place.input});
  return edit->lengths.emplace(place.axis, length).second;
}

Dims DynamicSizeSearch::factors_of(Value value, Size size) const {
  if (const auto found = merged_.find(value.data()); found != merged_.end()) {
    for (const Dims& factors : found->second) {
      if (product(factors) == size) return factors;
    }
  }
  return {size};
}

Dims DynamicSizeSearch::factors_of(Value value) const {
  Dims all;
  for (const Size size : *inference_.dims(value))
    std::ranges::copy(factors_of(value, size), std::back_inserter(all));
  return all;
}

// Nodes other than reshapes move whole axes, which are recognised by their sizes.
bool DynamicSizeSearch::follow_factors(Node node) {
  std::vector<Dims> merged;
  const auto add = [&](const Dims& factors) {
    if (factors.size() < 2 || !example_.varies(factors) || std::ranges::count(merged, factors) > 0)
      return true;
    merged.push_back(factors);
    return std::ranges::count(merged, product(factors),
                              [](const Dims& other) { return product(other); }) == 1;
  };
  const auto& from = inference_.dims(node.input(0));
  const auto& to = inference_.dims(node.output());
  if (has_trait(node, Trait::reshapes) && from && to && example_.varies(*from)) {
    const auto groups = group_factors(factors_of(node.input(0)), *to, example_);
    if (!groups && std::ranges::any_of(*from, [&](Size size) { return example_.was_single(size); }))
      return false;
    if (groups && !std::ranges::all_of(*groups, add)) return false;
  } else if (!node.is("Shape")) {
    for (const Value input : node.inputs()) {
      const auto found = merged_.find(input.data());
      if (found != merged_.end() && !std::ranges::all_of(found->second, add)) return false;
    }
  }
  for (const Value output : node.outputs()) {
    if (!output) continue;
    auto& own = merged_[output.data()] = merged;
    const auto& dims = inference_.dims(output);
    std::erase_if(own, [&](const Dims& factors) {
      return dims && std::ranges::count(*dims, product(factors)) == 0;
    });
  }
  return true;
}

std::optional<DynamicSizeSearch::Obstacle> DynamicSizeSearch::doubt_about_output(
    Value output) const {
  const Dims dims = inference_.dims(output).value_or(Dims{});
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    const Dims factors = factors_of(output, dims[axis]);
    if (example_.was_single(dims[axis]) && factors.size() > 1 &&
        (axis > 0 || !example_.varies(factors.front()))) {
      return Obstacle{
          output.producer(),
          fmt::format("makes the output \"{}\", where the dynamic axis has no clear place",
                      output.name())};
    }
    for (const auto& [symbol, value] : example_.values) {
      const auto holds = [&](Size size) { return size.depends_on(symbol); };
      if (value == 1 || dims[axis] != value || std::ranges::any_of(dims, holds) ||
          !repeats_along(inference_, output, axis))
        continue;
      return Obstacle{
          output.producer(),
          fmt::format("repeats the output \"{}\" {} times, which may or may not stand for {}",
                      output.name(), value, symbol->name)};
    }
  }
  return std::nullopt;
}

std::optional<Doubt> DynamicSizeSearch::apply(Rewriter& rw) const {
  SizeBuilder builder(inference_, rw);
  for (const OperandEdit& edit : edits_) edit.apply(inference_, builder, rw);
  return account_for_numbers(rw.graph().model(), inference_, example_, edits_, rw);
}

std::string format_as(const DynamicSizeSearch::Obstacle& obstacle) {
  return fmt::format("{} \"{}\" {}", obstacle.node.op(), display_name(obstacle.node),
                     obstacle.reason);
}

}  // namespace onnx_fix::passes
