// The operands in which an example's size may be frozen: shapes and indices.

#include <algorithm>

#include "lib/graph/infer/infer.h"
#include "passes/sizes/support/dynamic_size_search.h"
#include "passes/sizes/support/readings.h"

namespace onnx_fix::passes {

using sizes::Dims;
using sizes::Size;

namespace {

/// The same shape as constants and one -1, if it has only one dynamic size.
Dims with_fewest_computed(Dims entries, const Dims& from) {
  if (const auto open = std::ranges::find(entries, Size(-1)); open != entries.end()) {
    const auto size = exact_quotient(product(from), -product(entries));
    if (!size || !size->is_constant()) return entries;
    *open = *size;
  }
  const auto is_dynamic = [](Size size) { return !size.is_constant(); };
  if (std::ranges::count_if(entries, is_dynamic) == 1 && product(entries) == product(from))
    *std::ranges::find_if(entries, is_dynamic) = -1;
  return entries;
}

}  // namespace

DynamicSizeSearch::Readings DynamicSizeSearch::read(Node node) const {
  if (!node.input(0)) return Readings(1);
  const auto& x = inference_.dims(node.input(0));
  if (node.is("GatherElements") || node.is("ScatterElements"))
    return read_elementwise_indices(node);
  if (!x || !example_.varies(*x)) return Readings(1);
  if (node.is("Reshape")) return read_reshape_node(node);
  if (node.is("Expand")) return read_sizes_operand(node, 1);
  if (node.is("Resize") && !node.has_attr("axes")) return read_sizes_operand(node, 3);
  if (node.is("Gather") || node.is("GatherND") || node.is("ScatterND"))
    return read_index_operand(node);
  return Readings(1);
}

DynamicSizeSearch::Readings DynamicSizeSearch::read_reshape_node(Node node) const {
  const Dims& from = *inference_.dims(node.input(0));
  auto target = inference_.elements(node.input(1));
  if (!target || !std::ranges::all_of(*target, &Size::is_known)) return Readings(1);
  for (std::size_t i = 0; i < target->size() && i < from.size(); ++i) {
    if ((*target)[i] == 0 && node.int_attr("allowzero") != 1) (*target)[i] = from[i];
  }
  // A shape that was computed from the sizes needs no reading.
  const auto varying_part = [&](Dims dims) {
    std::erase_if(dims, [&](Size size) { return !example_.varies(size); });
    return floor_divide(product(dims), content(product(dims)));
  };
  if (varying_part(from) == varying_part(*target)) return Readings(1);

  Readings readings;
  for (const Dims& entries : read_reshape(from, factors_of(node.input(0)), *target, example_)) {
    auto& edits = readings.emplace_back();
    if (entries == *target) continue;
    Dims written = with_fewest_computed(entries, from);
    for (std::size_t i = 0; i < written.size(); ++i) {
      const bool is_kept = written[i] == (*inference_.elements(node.input(1)))[i];
      if (!is_kept && !written[i].follows_from_inputs()) return {};
    }
    edits.push_back({node, 1, std::move(written)});
  }
  return readings;
}

// Finds numbers that equal the example's size of the matching dynamic axis. Resize's other sizes
// are left to `hazard_at`.
DynamicSizeSearch::Readings DynamicSizeSearch::read_sizes_operand(Node node,
                                                                  std::size_t position) const {
  const Dims& x = *inference_.dims(node.input(0));
  const auto given = inference_.elements(node.input(position));
  if (!given) return Readings(1);
  Dims entries = *given;
  for (std::size_t back = 1; back <= std::min(x.size(), entries.size()); ++back) {
    const Size own = x[x.size() - back];
    Size& entry = entries[entries.size() - back];
    if (!example_.froze(own, entry)) continue;
    if (node.is("Expand")) entry = 1;
    if (node.is("Resize") && x.size() - back < 2 && own.follows_from_inputs()) entry = own;
  }
  Readings readings(1);
  if (entries != *given) readings.front().push_back({node, position, std::move(entries)});
  return readings;
}

DynamicSizeSearch::Readings DynamicSizeSearch::read_index_operand(Node node) const {
  const Value data = node.input(0);
  const Value operand = node.input(1);
  const Dims& x = *inference_.dims(data);
  const sizes::Fact& fact = inference_.fact(operand);
  const bool has_components = !node.is("Gather");
  if (!fact.dims || (has_components && fact.dims->empty())) return Readings(1);
  const auto first =
      sizes::axis_in(node.int_attr(has_components ? "batch_dims" : "axis").value_or(0), x.size());
  const auto count = static_cast<std::size_t>(has_components ? fact.dims->back().offset() : 1);
  if (!first || count > x.size() - *first) return Readings(1);
  const Dims indexed(x.begin() + static_cast<std::ptrdiff_t>(*first),
                     x.begin() + static_cast<std::ptrdiff_t>(*first + count));
  if (!example_.varies(indexed))
    return has_components && *first > 0 && !example_.varies(*fact.dims) ? Readings{} : Readings(1);

  if (fact.source != sizes::Source::constants) {
    // If the size was 1, indices that are fed as data could only address that one entry.
    const bool was_single =
        std::ranges::any_of(indexed, [&](Size size) { return example_.was_single(size); });
    const bool is_computed = fact.source == sizes::Source::data
                                 ? !was_single
                                 : example_.varies(*fact.dims) || fact.elements;
    return is_computed || (was_single && has_components && example_.varies(*fact.dims))
               ? Readings(1)
               : Readings{};
  }
  const auto indices = infer::value_of(operand);
  if (!indices) return {};
  std::vector<Dims> factors;
  for (const Size size : indexed) factors.push_back(factors_of(data, size));
  Readings readings;
  for (auto& counts : read_indices(*indices, has_components, factors, example_))
    readings.push_back({{.node = node, .position = 1, .counts = std::move(counts)}});
  // The first and the last entry are the same ones at any size.
  const bool picks_an_end = indices->ints == Ints{0} || indices->ints == Ints{-1};
  return readings.empty() && picks_an_end && !example_.was_single(indexed.front()) ? Readings(1)
                                                                                   : readings;
}

// ONNX lets the indices be smaller than the data, so no requirement shows that they were frozen.
DynamicSizeSearch::Readings DynamicSizeSearch::read_elementwise_indices(Node node) const {
  std::vector<Dims> operands;
  for (const Value input : node.inputs()) {
    const auto& dims = inference_.dims(input);
    if (!dims || (!operands.empty() && dims->size() != operands.front().size())) return Readings(1);
    operands.push_back(*dims);
  }
  const auto indexed = sizes::axis_in(node.int_attr("axis").value_or(0), operands.front().size());
  if (!indexed || operands.size() < 2) return Readings(1);
  if (example_.varies(operands.front()[*indexed]) &&
      inference_.fact(node.input(1)).source == sizes::Source::constants)
    return {};
  std::vector<OperandEdit> edits;
  for (std::size_t axis = 0; axis < operands.front().size(); ++axis) {
    const std::size_t first = axis == *indexed ? 1 : 0;
    const auto dynamic =
        std::find_if(operands.begin() + static_cast<std::ptrdiff_t>(first), operands.end(),
                     [&](const Dims& dims) { return example_.varies(dims[axis]); });
    for (std::size_t i = first; dynamic != operands.end() && i < operands.size(); ++i) {
      if (example_.froze((*dynamic)[axis], operands[i][axis]) &&
          !expand_operand(node, {i, axis}, (*dynamic)[axis], edits))
        return {};
    }
  }
  return {edits};
}

}  // namespace onnx_fix::passes
