#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "lib/graph/model.h"
#include "lib/rewrite/finding.h"

namespace onnx_fix {

/// What each rule made of the nodes that --explain names.
class Explanations {
 public:
  Explanations(const Model& model, const std::vector<std::string>& globs);

  /// The nodes of the input that match, and those that take their place.
  [[nodiscard]] bool covers(Node node) const {
    return !nodes_.empty() && positions_.contains(node.origin().data());
  }
  [[nodiscard]] Nodes nodes() const;

  /// A later verdict of a rule replaces its earlier one, unless that was a finding.
  void note(Node node, std::string_view rule, std::string verdict);
  void note(Node node, const Finding& finding);

  [[nodiscard]] std::vector<std::string> sentences() const;

 private:
  struct Verdict {
    std::string rule;
    std::string text;
    bool is_finding = false;
  };
  struct Explained {
    Node node;
    std::string title;
    std::vector<Verdict> verdicts;
  };
  void add(Node node, Verdict verdict);

  std::vector<Explained> nodes_;
  std::unordered_map<const NodeData*, std::size_t> positions_;
  std::vector<std::string> unmatched_;
};

}  // namespace onnx_fix
