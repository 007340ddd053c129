#include "lib/verify/runnable_model.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "lib/graph/infer/infer.h"
#include "lib/platform/error.h"
#include "lib/verify/float16.h"
#include "lib/verify/probe.h"

namespace onnx_fix::verify {

// Links to external data were already checked against the user's setting when the model was read.
RunnableModel::RunnableModel(const std::string& path, const VerifySettings& settings)
    : path_(path),
      settings_(settings),
      file_(path, {.follow_data_links = true}),
      model_(file_.proto(), &file_),
      interface_(interface_of(file_.proto())) {
  infer::load(model_);
  computes_in_float16_ = !float16_values(model_).empty();
  for (const Port& output : interface_.outputs) outputs_.push_back(output.name);
}

Execution RunnableModel::run_as_deployed(std::span<const DataSet> sets) const {
  return execute({.path = path_, .fetched = outputs_}, sets, settings_);
}

Execution RunnableModel::run(std::span<const DataSet> sets,
                             const std::vector<std::string>& inner) const {
  Execution deployed = run_as_deployed(sets);
  if (deployed.load_error || deployed.timed_out) return deployed;
  if (inner.empty() && !computes_in_float16_) return deployed;

  std::vector<std::string> fetched = inner;
  if (computes_in_float16_) fetched.insert(fetched.end(), outputs_.begin(), outputs_.end());
  const Probe probe(model_, std::move(fetched), Float16::rounded);
  Execution probed = execute(probe.session(), sets, settings_);
  if (probed.timed_out) return probed;
  for (std::size_t i = 0; i < sets.size(); ++i) {
    if (!deployed.ran(i)) continue;
    if (!probed.ran(i)) {
      const RuntimeError& error = probed.load_error ? *probed.load_error : *probed.runs[i].error;
      throw Error(fmt::format("the model runs, but not node by node, as it must to {} ({})",
                              inner.empty() ? "round float16" : "show inner values", error.text));
    }
    std::vector<Datum>& values = deployed.runs[i].values;
    if (computes_in_float16_) values.clear();
    std::ranges::move(probed.runs[i].values, std::back_inserter(values));
  }
  return deployed;
}

Node RunnableModel::node_named(const std::string& name) const {
  if (name.empty()) return {};
  for (const Graph graph : model_.graphs()) {
    for (const Node node : graph.nodes()) {
      if (display_name(node) == name) return node;
    }
  }
  return {};
}

Failure RunnableModel::trace(const RuntimeError& error, const DataSet& set) const {
  if (const Node node = node_named(error.node)) return {.node = node, .cause = error.text};
  // The node has no name, or is one that the runtime's optimizer made.
  const Probe probe(model_, outputs_, Float16::rounded);
  const Execution again = execute(probe.session(), {&set, 1}, settings_);
  if (again.ran(0) || again.timed_out) return {.cause = error.text, .is_optimizers = again.ran(0)};
  const RuntimeError& plain = again.load_error ? *again.load_error : *again.runs[0].error;
  const Node node = node_named(plain.node);
  return {.node = node, .cause = node ? plain.text : error.text};
}

}  // namespace onnx_fix::verify
