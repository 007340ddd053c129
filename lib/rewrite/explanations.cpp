#include "lib/rewrite/explanations.h"

#include <fmt/format.h>

#include <algorithm>

#include "lib/rewrite/assumptions.h"

namespace onnx_fix {

Explanations::Explanations(const Model& model, const std::vector<std::string>& globs) {
  for (const std::string& glob : globs) {
    bool matches = false;
    for (const Graph graph : model.graphs()) {
      for (const Node node : graph.nodes()) {
        if (!goes_by(node, glob)) continue;
        matches = true;
        if (!positions_.emplace(node.data(), nodes_.size()).second) continue;
        nodes_.push_back({node, fmt::format("{} \"{}\"", node.op(), display_name(node))});
      }
    }
    if (!matches) unmatched_.push_back(glob);
  }
}

Nodes Explanations::nodes() const {
  Nodes nodes;
  for (const Explained& explained : nodes_) nodes.push_back(explained.node);
  return nodes;
}

void Explanations::add(Node node, Verdict verdict) {
  if (!covers(node)) return;
  auto& verdicts = nodes_[positions_.at(node.origin().data())].verdicts;
  const auto earlier = std::ranges::find(verdicts, verdict.rule, &Verdict::rule);
  if (earlier == verdicts.end()) {
    verdicts.push_back(std::move(verdict));
  } else if (verdict.is_finding || !earlier->is_finding) {
    *earlier = std::move(verdict);
  }
}

void Explanations::note(Node node, std::string_view rule, std::string verdict) {
  // The parts of a replacement would bury what was said about the node itself.
  if (node.role() == Role::helper && node != node.origin()) return;
  add(node, {std::string(rule), std::move(verdict)});
}

void Explanations::note(Node node, const Finding& finding) {
  if (!covers(node)) return;
  add(node,
      {finding.rule,
       fmt::format("{}: {}", finding.fixed ? "repairs it" : "reports it", finding.message), true});
}

std::vector<std::string> Explanations::sentences() const {
  std::vector<std::string> all;
  all.reserve(unmatched_.size());
  for (const std::string& glob : unmatched_) {
    all.push_back(fmt::format("--explain \"{}\" matches no node or output name", glob));
  }
  for (const Explained& explained : nodes_) {
    for (const Verdict& verdict : explained.verdicts) {
      all.push_back(fmt::format("{}: {} {}", explained.title, verdict.rule, verdict.text));
    }
  }
  return all;
}

}  // namespace onnx_fix
