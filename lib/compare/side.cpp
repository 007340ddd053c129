#include "lib/compare/side.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "lib/platform/error.h"

namespace onnx_fix::verify {
namespace {

std::vector<DataSet> fitted_sets(std::span<const DataSet> sets, const Interface& interface) {
  std::vector<DataSet> fitted;
  for (const DataSet& set : sets)
    fitted.push_back({.inputs = fitted_inputs(set.inputs, interface)});
  return fitted;
}

}  // namespace

std::vector<Datum> fitted_inputs(std::vector<Datum> inputs, const Interface& interface) {
  std::erase_if(inputs, [&](const Datum& input) { return !find_input(interface, input.name); });
  for (Datum& input : inputs)
    convert_floats(input, find_input(interface, input.name)->element.dtype);
  return inputs;
}

Results expected_results(std::span<const DataSet> sets) {
  Results results;
  for (const DataSet& set : sets) results.runs.push_back({.values = set.expected});
  return results;
}

Results Side::run_as_deployed(std::span<const DataSet> sets) const {
  Request load{.path = file_.path()};
  for (const Port& output : interface().outputs) load.outputs.push_back(output.name);
  return {runner_.execute(load, fitted_sets(sets, interface())), this};
}

Results Side::run(const Excerpt& excerpt, std::span<const DataSet> sets) const {
  const ExcerptFile written(file_.view(), excerpt);
  return {runner_.execute(
              {.path = written.path(), .optimizes = false, .outputs = written.outputs()}, sets),
          this};
}

Results Side::run_node_by_node(std::span<const DataSet> sets, Values outputs) const {
  const std::vector<DataSet> fitted = fitted_sets(sets, interface());
  return run({.nodes = file_.graph().nodes(),
              .inputs = fitted.front().inputs,
              .outputs = std::move(outputs),
              .float16 = Float16::rounded},
             fitted);
}

Results Side::run(std::span<const DataSet> sets, const std::vector<std::string>& inner) const {
  Results deployed = run_as_deployed(sets);
  const bool rounds = file_.computes_in_float16();
  if (!deployed.ran_any() || deployed.timed_out || !is_in_onnxruntime()) return deployed;
  if (inner.empty() && !rounds) return deployed;

  Values fetched = rounds ? file_.graph().outputs() : Values{};
  for (const std::string& name : inner) fetched.push_back(file_.graph().find(name));
  Results probed = run_node_by_node(sets, std::move(fetched));
  if (probed.timed_out) return probed;
  for (std::size_t i = 0; i < sets.size(); ++i) {
    if (!deployed.ran(i)) continue;
    if (const RuntimeError* error = probed.error(i)) {
      throw Error(fmt::format("the model runs, but not node by node, as it must to {} ({})",
                              inner.empty() ? "round float16" : "show inner values", error->text));
    }
    std::vector<Datum>& values = deployed.runs[i].values;
    if (rounds) values.clear();
    std::ranges::move(probed.runs[i].values, std::back_inserter(values));
  }
  return deployed;
}

Node Side::node_named(const std::string& name) const {
  if (name.empty()) return {};
  for (const Graph graph : model().graphs()) {
    for (const Node node : graph.nodes()) {
      if (display_name(node) == name) return node;
    }
  }
  return {};
}

Failure Side::trace(const RuntimeError& error, const DataSet& set) const {
  if (const Node node = node_named(error.node)) return {.node = node, .cause = error.text};
  // The node has no name, or is one that the runtime's optimizer made.
  const Results again = run_node_by_node({&set, 1}, file_.graph().outputs());
  const RuntimeError* plain = again.error(0);
  if (plain == nullptr) return {.cause = error.text, .is_optimizers = again.ran(0)};
  const Node node = node_named(plain->node);
  return {.node = node, .cause = node ? plain->text : error.text};
}

}  // namespace onnx_fix::verify
