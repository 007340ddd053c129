#include "lib/report/mermaid.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "lib/report/escape.h"

namespace onnx_fix::report {
namespace {

constexpr std::size_t most_nodes_drawn = 12;
constexpr std::size_t longest_label = 32;

std::string mermaid_label(std::string_view text) {
  std::size_t length = std::min(text.size(), longest_label);
  // Not inside a character.
  while (length > 0 && length < text.size() && (text[length] & 0xc0) == 0x80) --length;
  const auto entity = [](char c) { return fmt::format("#{};", static_cast<int>(c)); };
  return printable(text.substr(0, length), "\"#$%&*:;<>@[\\]`{|}", entity) +
         (length < text.size() ? "…" : "");
}

/// One side of the picture. Values become arrows, except those that enter or leave it.
class Flowchart {
 public:
  Flowchart(std::string_view id, const std::vector<NodeText>& nodes) : id_(id) {
    std::vector<const NodeText*> drawn;
    for (const NodeText& node : nodes) {
      read_.insert(node.inputs.begin(), node.inputs.end());
      // Constants would crowd out the computation.
      if (node.op == "Constant" && nodes.size() > 1) {
        hidden_.insert(node.outputs.begin(), node.outputs.end());
      } else {
        drawn.push_back(&node);
      }
    }
    if (drawn.empty()) box("(no nodes)", "value");
    // Of a long repair, the last nodes say the most; the others become one box.
    const std::size_t merged =
        drawn.size() > most_nodes_drawn ? drawn.size() - most_nodes_drawn + 1 : 0;
    std::vector<std::string> boxes(drawn.size());
    if (merged > 0) std::fill_n(boxes.begin(), merged, box(fmt::format("{} nodes", merged), id_));
    for (std::size_t i = 0; i < drawn.size(); ++i) {
      if (i >= merged) boxes[i] = node_box(*drawn[i]);
      for (const std::string& output : drawn[i]->outputs) source_of_[output] = boxes[i];
    }
    for (std::size_t i = 0; i < drawn.size(); ++i) connect(*drawn[i], boxes[i]);
  }

  [[nodiscard]] std::string text(std::string_view title) const {
    return fmt::format("  subgraph {}[\"{}\"]\n    direction TB\n{}  end\n", id_, title, lines_);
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

  void connect(const NodeText& node, const std::string& name) {
    for (const std::string& input : node.inputs) {
      if (input.empty() || hidden_.contains(input)) continue;
      std::string& source = source_of_[input];
      if (source.empty()) source = box(mermaid_label(input), "value");
      arrow(source, name);
    }
    for (const std::string& output : node.outputs) {
      if (output.empty() || read_.contains(output)) continue;
      arrow(name, box(mermaid_label(output), "value"));
    }
  }

  void arrow(const std::string& from, const std::string& to) {
    if (from == to || !arrows_.emplace(from, to).second) return;
    lines_ += fmt::format("    {} --> {}\n", from, to);
  }

  std::string_view id_;
  std::size_t boxes_ = 0;
  std::set<std::string_view> read_;
  std::set<std::string_view> hidden_;
  std::map<std::string_view, std::string> source_of_;
  std::set<std::pair<std::string, std::string>> arrows_;
  std::string lines_;
};

}  // namespace

std::string mermaid_picture(const Finding& finding) {
  return "flowchart LR\n" + Flowchart("before", finding.removed).text("Before") +
         Flowchart("after", finding.added).text("After") +
         "  before ==> after\n"
         "  classDef beforeBox fill:#ffebe9,stroke:#cf222e,color:#1f2328\n"
         "  classDef afterBox fill:#dafbe1,stroke:#1a7f37,color:#1f2328\n"
         "  classDef valueBox fill:#f6f8fa,stroke:#8c959f,color:#1f2328\n"
         "  style before fill:none,stroke:#8c959f\n"
         "  style after fill:none,stroke:#8c959f\n";
}

}  // namespace onnx_fix::report
