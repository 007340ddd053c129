#include "lib/provenance/traced_file.h"

#include <algorithm>

#include "lib/provenance/exporter.h"

namespace onnx_fix::torch {
namespace {

struct TracedFile {
  explicit TracedFile(const Model& model) {
    Nodes nodes = model.main_graph().nodes();
    if (std::ranges::none_of(nodes, may_be_from_torchscript)) return;
    const bool is_annotated = std::ranges::any_of(nodes, [](Node node) {
      return !node.output().is_graph_output() && node.output().declared_type();
    });
    is_bare = !is_annotated && std::ranges::any_of(nodes, has_torchscript_name);
    // The exporter writes each constant where it is needed. Optimizers and converters turn them
    // into initializers, or sort them to the front, where only those of the first call belong.
    constexpr std::ptrdiff_t most_at_the_front = 4;
    const auto is_constant = [](Node node) { return node.is("Constant"); };
    std::erase_if(nodes, [](Node node) { return node.role() == Role::helper; });
    const auto first = std::ranges::find_if_not(nodes, is_constant);
    is_in_order = std::any_of(first, nodes.end(), is_constant) ||
                  (!is_annotated && first - nodes.begin() <= most_at_the_front);
  }
  bool is_bare = false;
  bool is_in_order = false;
};

}  // namespace

bool is_bare_torchscript(const Model& model) { return model.analysis<TracedFile>().is_bare; }

bool is_as_traced(const Model& model) { return model.analysis<TracedFile>().is_in_order; }

}  // namespace onnx_fix::torch
