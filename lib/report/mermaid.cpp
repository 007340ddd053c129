#include "lib/report/mermaid.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <span>

#include "lib/graph/traits.h"
#include "lib/report/escape.h"

namespace onnx_fix::report {
namespace {

using namespace std::string_view_literals;
using Names = std::set<std::string_view>;

constexpr std::size_t most_nodes_drawn = 8;
constexpr std::size_t longest_label = 32;

std::string mermaid_label(std::string_view text) {
  std::size_t length = std::min(text.size(), longest_label);
  // Not inside a character.
  while (length > 0 && length < text.size() && (text[length] & 0xc0) == 0x80) --length;
  const auto entity = [](char c) { return fmt::format("#{};", static_cast<int>(c)); };
  return printable(text.substr(0, length), "\"#$%&*:;<>@[\\]`{|}", entity) +
         (length < text.size() ? "…" : "");
}

/// They make sizes and fills, and would crowd out the computation.
constexpr std::array filler_ops{"Constant"sv, "ConstantOfShape"sv, "Range"sv, "Shape"sv, "Size"sv};

/// Whether it passes its first input on, so that an arrow can stand for it.
bool passes_input_on(const NodeText& node) {
  return node.op.starts_with("Cast") ||
         (has_trait(node.op, Trait::rearranges) && !node.op.starts_with("Gather"));
}

bool is_one_of(const NodeText& node, std::span<const std::string_view> ops) {
  return std::ranges::count(ops, node.op) > 0;
}

Names values_of(const std::vector<NodeText>& nodes) {
  Names names;
  for (const NodeText& node : nodes) {
    names.insert(node.inputs.begin(), node.inputs.end());
    names.insert(node.outputs.begin(), node.outputs.end());
  }
  return names;
}

/// All but the constants; of a long repair, only those that compute.
std::vector<const NodeText*> nodes_worth_drawing(const std::vector<NodeText>& nodes) {
  std::vector<const NodeText*> all;
  std::vector<const NodeText*> computing;
  for (const NodeText& node : nodes) {
    if (node.op != "Constant" || nodes.size() == 1) all.push_back(&node);
    if (!is_one_of(node, filler_ops) && !passes_input_on(node)) computing.push_back(&node);
  }
  return all.size() <= most_nodes_drawn || computing.empty() ? all : computing;
}

/// One side of the picture. Values become arrows, except those that enter or leave it.
class Flowchart {
 public:
  Flowchart(std::string_view id, const std::vector<NodeText>& nodes,
            const std::vector<NodeText>& other_side)
      : id_(id), shared_(values_of(other_side)) {
    const std::vector<const NodeText*> drawn = nodes_worth_drawing(nodes);
    if (drawn.empty()) box("(no nodes)", "value");
    // If they are still too many, the last say the most; the others become one box.
    const std::size_t merged =
        drawn.size() > most_nodes_drawn ? drawn.size() - most_nodes_drawn + 1 : 0;
    std::vector<std::string> boxes(drawn.size());
    if (merged > 0) std::fill_n(boxes.begin(), merged, box(fmt::format("{} nodes", merged), id_));
    for (std::size_t i = 0; i < drawn.size(); ++i) {
      if (i >= merged) boxes[i] = node_box(*drawn[i]);
      for (const std::string& output : drawn[i]->outputs) source_of_[output] = boxes[i];
    }
    Names read;
    for (const NodeText& node : nodes) {
      read.insert(node.inputs.begin(), node.inputs.end());
      if (node.outputs.empty() || source_of_.contains(node.outputs.front())) continue;
      const bool passes = passes_input_on(node) && !node.inputs.empty();
      stands_for_[node.outputs.front()] = passes ? std::string_view(node.inputs.front()) : ""sv;
      is_abridged_ = is_abridged_ || node.op != "Constant";
    }
    is_abridged_ = is_abridged_ || merged > 0;
    for (std::size_t i = 0; i < drawn.size(); ++i) {
      for (const std::string& input : drawn[i]->inputs) arrow(source_box(input), boxes[i]);
    }
    for (const NodeText& node : nodes) {
      for (const std::string& output : node.outputs) {
        if (read.contains(output)) continue;
        const std::string source = source_box(output);
        if (!source.empty()) arrow(source, value_box(output));
      }
    }
  }

  [[nodiscard]] std::string text(std::string_view title) const {
    return fmt::format("  subgraph {}[\"{}{}\"]\n    direction TB\n{}  end\n", id_, title,
                       is_abridged_ ? ", in outline" : "", lines_);
  }

 private:
  std::string box(const std::string& label, std::string_view kind) {
    std::string name = fmt::format("{}{}", id_, boxes_++);
    const bool is_value = kind == "value";
    lines_ += fmt::format("    {}{}\"{}\"{}:::{}Box\n", name, is_value ? "([" : "[", label,
                          is_value ? "])" : "]", kind);
    return name;
  }

  std::string node_box(const NodeText& node) {
    const std::string detail =
        node.attributes.empty() ? "" : "<br>" + mermaid_label(node.attributes);
    return box(mermaid_label(node.op) + detail, id_);
  }

  /// Empty if it is left out: an outline has only a few, by which the two sides can be matched.
  std::string value_box(std::string_view name) {
    if (name.empty()) return "";
    if (is_abridged_ && (!shared_.contains(name) || ++values_ > most_nodes_drawn)) return "";
    return box(mermaid_label(name), "value");
  }

  /// Where an arrow for the value starts; empty if it gets none.
  std::string source_box(std::string_view name) {
    // The count ends the walk in a graph with a cycle.
    for (std::size_t steps = stands_for_.size(); steps > 0 && stands_for_.contains(name); --steps) {
      name = stands_for_.at(name);
    }
    const auto [entry, is_new] = source_of_.try_emplace(name);
    if (is_new) entry->second = value_box(name);
    return entry->second;
  }

  void arrow(const std::string& from, const std::string& to) {
    if (from.empty() || to.empty() || from == to || !arrows_.emplace(from, to).second) return;
    lines_ += fmt::format("    {} --> {}\n", from, to);
  }

  std::string_view id_;
  Names shared_;
  bool is_abridged_ = false;
  std::size_t boxes_ = 0;
  std::size_t values_ = 0;
  /// For the output of a node that is not drawn, the value that it passes on, or "".
  std::map<std::string_view, std::string_view> stands_for_;
  std::map<std::string_view, std::string> source_of_;
  std::set<std::pair<std::string, std::string>> arrows_;
  std::string lines_;
};

}  // namespace

std::string mermaid_picture(const Finding& finding) {
  return "flowchart LR\n" + Flowchart("before", finding.removed, finding.added).text("Before") +
         Flowchart("after", finding.added, finding.removed).text("After") +
         "  before ==> after\n"
         "  classDef beforeBox fill:#ffebe9,stroke:#cf222e,color:#1f2328\n"
         "  classDef afterBox fill:#dafbe1,stroke:#1a7f37,color:#1f2328\n"
         "  classDef valueBox fill:#f6f8fa,stroke:#8c959f,color:#1f2328\n"
         "  style before fill:none,stroke:#8c959f\n"
         "  style after fill:none,stroke:#8c959f\n";
}

}  // namespace onnx_fix::report
