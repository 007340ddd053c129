// ONNX's Hamming window is built on 25/46, and PyTorch's on 0.54.
//   HammingWindow(n)  ->  gain * HammingWindow(n) + 1 - gain, with gain = 0.46 / (21/46)

#include "passes/rule.h"

#include "lib/provenance/merged_calls.h"
#include "lib/provenance/signature.h"

namespace onnx_fix::passes::hamming_window_coefficients {
namespace {

// A window is offset - (1 - offset) cos(t).
constexpr double onnx_offset = 25.0 / 46;
constexpr double torch_offset = 0.54;
constexpr std::string_view name = "hamming-window-coefficients";

/// The optimizer folds the node into an initializer, which keeps only the call's name.
bool is_folded_window(Value value) {
  if (!value.name().starts_with("hamming_window") || !value.is_stored_constant() ||
      torch::is_named_by_user(value))
    return false;
  const auto window = value.constant();
  if (!window || window->dims.size() != 1 || window->reals.size() < 2) return false;
  // The two windows differ by 0.007 at their ends.
  constexpr double tolerance = 1e-3;
  const double step = 2 * std::numbers::pi / static_cast<double>(window->size());
  for (std::size_t k = 0; k < window->size(); ++k) {
    const double expected =
        onnx_offset - (1 - onnx_offset) * std::cos(step * static_cast<double>(k));
    if (!(std::abs(window->real(k) - expected) < tolerance)) return false;
  }
  return true;
}

/// From opset 29 the coefficients are attributes, and their defaults are PyTorch's.
bool has_onnx_coefficients(Node window) {
  if (window.schema() == nullptr || window.schema()->attribute("alpha") == nullptr) return true;
  return window.float_attr("alpha") == static_cast<float>(onnx_offset);
}

bool is_repaired(Value window) {
  return std::ranges::any_of(window.uses(), [](const Use& use) { return use.node.built_by(name); });
}

Value corrected(Rewriter& rw, Value window) {
  const double gain = (1 - torch_offset) / (1 - onnx_offset);
  return Expr(rw, window) * gain + (1 - gain);
}

Outcome repair(Node node, Rewriter& rw) {
  const Value window = node.output();
  if (torch::call_head(node).target != "aten.hamming_window.default")
    return no_match("not a hamming_window call with the default coefficients");
  if (!has_onnx_coefficients(node) || is_repaired(window))
    return no_match("the window has PyTorch's coefficients");
  const auto site = torch::CallSite::ending_at(node);
  if (!site || !is_float(window.dtype()))
    return no_match("the call does not end in this window of floats");
  if (site->is_patched()) return calls::possibly_patched("the window is built on 25/46");
  rw.replace(window, corrected(rw, window));
  return fixed("the window was built on 25/46, where PyTorch has 0.54");
}

Outcome repair_folded(Graph graph, Rewriter& rw) {
  Node reader;
  for (const Value window : graph.initializers()) {
    if (!is_folded_window(window) || is_repaired(window)) continue;
    const auto uses = torch::uses_as(window, "hamming_window");
    if (uses.empty() || !torch::call_head(uses.front().node)) continue;
    reader = uses.front().node;
    rw.move_to(graph);
    const Value right = corrected(rw, window);
    for (const Use& use : uses) rw.set_input(use.node, use.position, right);
  }
  if (!reader) return no_match("no folded hamming_window call has ONNX's coefficients");
  return fixed("the window was built on 25/46, where PyTorch has 0.54")
      .by(Evidence::exporter_name)
      .at(reader);
}

}  // namespace

Rule rule() {
  return {.name = name,
          .summary = "hamming_window has ONNX's coefficients instead of PyTorch's",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"HammingWindow"},
          .on_node = repair,
          .on_graph = repair_folded};
}

}  // namespace onnx_fix::passes::hamming_window_coefficients
