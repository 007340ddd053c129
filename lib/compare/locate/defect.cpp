#include "lib/compare/locate/defect.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "lib/compare/locate/part.h"
#include "lib/graph/traits.h"
#include "lib/graph/versions.h"
#include "lib/instrument/plain_model.h"
#include "lib/instrument/reach.h"
#include "lib/platform/error.h"

namespace onnx_fix::verify {
namespace {

bool is_exchangeable(const Datum& datum) {
  return !datum.is_sequence && datum.arrays.size() == 1 && datum.arrays[0].is_numeric() &&
         datum.arrays[0].dtype != DType::bfloat16;
}

/// Messages number their nodes, and a part of the model has other numbers.
std::string without_digits(std::string text) {
  std::erase_if(text, [](unsigned char c) { return std::isdigit(c) != 0; });
  return text;
}

/// Inside a model, a runtime may hold a value in another type, or with more axes of size 1.
void restore_form(Array& got, const Array& want) {
  const auto squeezed = [](Ints dims) {
    std::erase(dims, 1);
    return dims;
  };
  if (!got.is_numeric() || squeezed(got.dims) != squeezed(want.dims)) return;
  got.dims = want.dims;
  if (got.dtype == want.dtype) return;
  Array converted{.dtype = want.dtype, .dims = want.dims};
  for (std::size_t i = 0, size = got.size(); i < size; ++i) converted.push_back(got.real(i));
  got = std::move(converted);
}

}  // namespace

bool is_commonplace(Node node) {
  return has_trait(node, Trait::reshapes) ||
         std::ranges::any_of(
             std::array{"Add", "Sub", "Mul", "Div", "Cast", "Concat", "Constant", "Shape"},
             [&](const char* op) { return node.is(op); });
}

Nodes Defect::suspects() const {
  if (is_prefix) return {nodes.back()};
  Nodes sorted = nodes;
  std::ranges::stable_sort(sorted, {}, is_commonplace);
  return sorted;
}

DefectSearch::DefectSearch(const Side& reference, const Side& target, const DataSet& set,
                           Criteria criteria, std::string error, const VerifySettings& settings)
    : reference_(reference),
      target_(target),
      set_(set),
      criteria_(criteria),
      error_(std::move(error)),
      settings_(settings),
      flow_(reference.file().graph(), set.inputs),
      random_(random_values(reference.model())) {
  criteria_.is_expected = false;
}

Values DefectSearch::used_outputs(Node node) const {
  Values outputs = node.outputs();
  std::erase_if(outputs, [&](Value output) { return !output || !flow_.is_needed_from(output, 0); });
  return outputs;
}

std::optional<Defect> DefectSearch::try_part(const Nodes& nodes, Values outputs) {
  Runner& runner = target_.runner();
  if (runner.executions() >= most_executions) return std::nullopt;
  std::optional<DataSet> data = data_for_part(reference_, set_, flow_, nodes, outputs);
  if (!data) return std::nullopt;
  std::erase_if(data->expected, [](const Datum& datum) { return !is_exchangeable(datum); });
  std::erase_if(outputs,
                [&](Value v) { return !find_datum(data->expected, std::string(v.name())); });
  const auto can_be_fed = [&](const Datum& input) {
    return is_exchangeable(input) || find_datum(set_.inputs, input.name) != nullptr;
  };
  if (outputs.empty() || !std::ranges::all_of(data->inputs, can_be_fed)) return std::nullopt;

  settings_.show_progress(fmt::format("run {} in {}: {} of {} nodes", runner.executions() + 1,
                                      runner.title(), nodes.size(), flow_.steps().size()));
  Defect defect{.nodes = nodes, .outputs = std::move(outputs), .data = *std::move(data)};
  const std::span sets(&defect.data, 1);
  Results got = target_.run(portable_excerpt(nodes, defect.outputs, defect.data), sets);
  if (got.timed_out) throw Error(runner.too_slow("a part of the model in " + runner.title()));
  // A fault of another kind may come from the cut itself.
  if (got.ran(0) != error_.empty()) return std::nullopt;
  if (const RuntimeError* error = got.error(0)) {
    defect.error = error->text;
    return defect;
  }
  const Graph graph = reference_.file().graph();
  for (Datum& value : got.runs[0].values) {
    if (!graph.find(value.name).is_graph_output() && value.arrays.size() == 1)
      restore_form(value.arrays[0], find_datum(defect.data.expected, value.name)->arrays[0]);
  }
  got.side = nullptr;  // These are not the results of its whole model.
  const Comparison comparison = compare(expected_results(sets), got, sets, criteria_);
  for (const ComparedValue* value : comparison.departing(0)) {
    const Difference& difference = value->differences.at(0);
    const bool may_be_noise =
        difference.is_outside_by_scale() && !graph.find(value->name).is_graph_output();
    if (may_be_noise || random_.contains(value->name)) continue;
    defect.value = value->name;
    defect.difference = difference;
    return defect;
  }
  return std::nullopt;
}

bool DefectSearch::shows_in(const Nodes& nodes) {
  return try_part(nodes, used_outputs(nodes.back())).has_value();
}

std::optional<Defect> DefectSearch::try_prefix(std::size_t last) {
  const Nodes nodes(flow_.steps().begin(),
                    flow_.steps().begin() + static_cast<std::ptrdiff_t>(last) + 1);
  Values outputs;
  for (const Node node : nodes) {
    for (const Value output : node.outputs()) {
      if (output && flow_.is_needed_from(output, last + 1)) outputs.push_back(output);
    }
  }
  return try_part(nodes, std::move(outputs));
}

std::optional<Defect> DefectSearch::shortest_prefix(std::size_t first, bool needs_same_error) {
  std::optional<Defect> shortest;
  for (std::size_t end = flow_.steps().size(); first < end;) {
    const std::size_t middle = first + ((end - first - 1) / 2);
    std::optional<Defect> shown = try_prefix(middle);
    if (shown && (!needs_same_error || without_digits(shown->error) == without_digits(error_))) {
      shortest = std::move(shown);
      end = middle;
    } else {
      first = middle + 1;
    }
  }
  return shortest;
}

std::optional<Defect> DefectSearch::smallest_around(Node last) {
  const Values outputs = used_outputs(last);
  std::unordered_set<const NodeData*> chosen{last.data()};
  const auto part = [&] {
    return flow_.cone_of(outputs, [&](Value v) { return !chosen.contains(v.producer().data()); });
  };
  constexpr int deepest = 8;
  std::optional<Defect> defect = try_part({last}, outputs);
  for (int depth = 1; !defect && depth <= deepest; ++depth) {
    const Nodes before = part();
    for (const Value input : flow_.inputs_of(before)) chosen.insert(input.producer().data());
    if (part() == before) return std::nullopt;
    defect = try_part(part(), outputs);
  }
  if (!defect) return std::nullopt;
  for (const Node node : Nodes(defect->nodes)) {
    if (node == last || std::ranges::count(defect->nodes, node) == 0) continue;
    chosen.erase(node.data());
    // The last node alone has been tried.
    auto smaller = part().size() > 1 ? try_part(part(), outputs) : std::nullopt;
    if (smaller)
      defect = std::move(smaller);
    else
      chosen.insert(node.data());
  }
  return defect;
}

std::optional<Defect> DefectSearch::locate() {
  std::optional<Defect> prefix = shortest_prefix(0, /*needs_same_error=*/false);
  if (!prefix || flow_.steps().size() == 1) return prefix;
  if (without_digits(prefix->error) != without_digits(error_)) {
    // The runtime may only refuse to return that inner value.
    if (const auto later = shortest_prefix(prefix->nodes.size(), /*needs_same_error=*/true)) {
      const Node last = later->nodes.back();
      if (auto alone = try_part({last}, used_outputs(last))) return alone;
    }
  }
  if (auto smallest = smallest_around(prefix->nodes.back())) return smallest;
  prefix->is_prefix = true;
  return prefix;
}

std::string DefectSearch::plain_model_fault(std::string_view op, Versions versions) const {
  const PlainModel plain(op, versions.opset, versions.ir_version);
  const std::span sets(&plain.data(), 1);
  const Results got{target_.runner().execute({.path = plain.path(), .outputs = {"y"}}, sets)};
  if (got.timed_out) throw Error(target_.runner().too_slow("a model of one node"));
  if (const RuntimeError* error = got.error(0)) return error->text;
  const Comparison comparison = compare(expected_results(sets), got, sets, {});
  const auto departing = comparison.departing(0);
  return departing.empty() ? "" : "its output " + departing.front()->overall().extent();
}

std::optional<Versions> DefectSearch::older_versions(const Defect& defect) {
  // What is wrong with every model shows at the first node.
  const Node node = defect.nodes.back();
  const auto opset = node.graph().opset();
  if (node != flow_.steps().front() || !opset) return std::nullopt;
  const std::string_view op = node.is("Add") ? "Relu" : "Add";
  const auto ir_version = static_cast<int>(reference_.model().ir_version());
  const std::string fault = plain_model_fault(op, {*opset, ir_version});
  if (fault.empty()) return std::nullopt;
  constexpr int oldest_tried = 9;
  for (int older = *opset; older >= oldest_tried && !error_.empty(); --older) {
    const Versions versions{older,
                            std::min(ir_version, static_cast<int>(ir_version_of_opset(older)))};
    if (plain_model_fault(op, versions).empty()) return versions;
  }
  // The runtime may lack just these two operators.
  if (plain_model_fault(node.is("Mul") ? "Sub" : "Mul", {*opset, ir_version}).empty())
    return std::nullopt;
  throw Error(fmt::format("{} fails even on a model of one {} ({})", target_.runner().title(), op,
                          error_.empty() ? fault : error_));
}

}  // namespace onnx_fix::verify
