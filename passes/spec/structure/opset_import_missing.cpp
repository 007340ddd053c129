// Nodes use a domain that is not imported. A version that fits them all is added.
//   opset_import: []  ->  opset_import: ["" : 18]

#include "passes/rule.h"

#include "lib/graph/versions.h"
#include "passes/spec/structure/domains.h"
#include "passes/spec/versions/fits.h"

namespace onnx_fix::passes::opset_import_missing {
namespace {

struct Choice {
  int version = 0;  // 0 if none fits
  bool is_guess = false;
};

/// The opset from which the same node means something else; 0 if there is none.
int changes_meaning_at(Node node) {
  if (node.is("Softmax") || node.is("LogSoftmax") || node.is("Hardmax")) {
    const auto axis = node.int_attr("axis");
    const auto rank = node.input(0).rank();
    return axis == -1 || (rank && axis.value_or(1) == *rank - 1) ? 0 : 13;
  }
  if (node.is("RoiAlign")) return 16;
  if (node.is("DFT")) return 20;
  return node.is("ConvTranspose") && (node.has_attr("output_shape") ||
                                      node.string_attr("auto_pad").value_or("").starts_with("SAME"))
             ? 11
             : 0;
}

Choice choose_from_nodes(const Nodes& nodes, std::string_view domain, int newest,
                         std::int64_t ir_version) {
  // Runtimes start at opset 7.
  std::vector<int> fitting;
  for (int version = domain.empty() ? 7 : 1; version <= newest; ++version) {
    const auto fits_here = [&](Node node) {
      return versions::fits(node, find_schema(node.op(), version, domain));
    };
    if (std::ranges::all_of(nodes, fits_here)) fitting.push_back(version);
  }
  if (fitting.empty()) return {};

  // Take the newest opset that the file's producer can have known, since newer opsets take more
  // types.
  const bool ir_is_known = ir_version > 0 && ir_version <= newest_ir_version();
  const auto known = std::min(ir_is_known ? ir_version : 8, std::int64_t{10});
  Choice choice{fitting.front()};
  for (const int version : fitting) {
    if (domain.empty() && ir_version_of_opset(version) <= known) choice.version = version;
  }
  choice.is_guess = std::ranges::any_of(nodes, [&](Node node) {
    const int change = changes_meaning_at(node);
    return fitting.front() < change && change <= fitting.back();
  });
  return choice;
}

Choice choose(const Nodes& nodes, std::string_view domain, const Model& model) {
  // The main graph and the functions must agree.
  for (const Graph other : model.graphs()) {
    if (const auto version = other.opset(domain)) return {*version};
  }
  if (const auto newest = newest_opset(domain)) {
    return choose_from_nodes(nodes, domain, *newest, model.ir_version());
  }
  const bool has_one_version =
      domain.starts_with("com.microsoft") || domain == "org.pytorch.aten" ||
      std::ranges::all_of(nodes, [](Node node) { return static_cast<bool>(node.callee()); });
  return {1, !has_one_version};
}

Outcome repair(Graph graph, Rewriter& rw) {
  Model& model = graph.model();
  // Before IR version 3 there were no imports.
  if (graph != graph.root() || model.ir_version() == 1 || model.ir_version() == 2)
    return no_match("this graph has no imports of its own");
  std::map<std::string, Nodes> missing;
  for (const Node node : structure::nested_nodes(graph)) {
    if (!graph.opset(node.domain())) missing[std::string(node.domain())].push_back(node);
  }
  if (missing.empty()) return no_match("every domain in use is imported");

  std::string added;
  bool is_guess = false;
  for (const auto& [domain, nodes] : missing) {
    const Choice choice = choose(nodes, domain, model);
    const auto name = structure::domain_name(domain);
    if (choice.version == 0)
      return cannot_fix("{} is not imported, and no version of it fits every node", name);
    rw.set_import(graph, std::string(domain), choice.version);
    added += fmt::format("{}{} (version {} fits)", added.empty() ? "" : ", ", name, choice.version);
    is_guess = is_guess || choice.is_guess;
  }
  if (!is_guess) return fixed("nodes use a domain that is not imported: {}", added);
  return fixed(
             "nodes use a domain that is not imported: {}; another version may fit and mean "
             "something else",
             added)
      .by(Evidence::guess)
      .unsafe();
}

}  // namespace

Rule rule() {
  return {.name = "opset-import-missing",
          .summary = "A node's domain is not imported",
          .on_graph = repair};
}

}  // namespace onnx_fix::passes::opset_import_missing
