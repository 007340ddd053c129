// PyTorch and NumPy broadcast the dimensions that "..." stands for. ONNX needs the same number in
// each operand, and ONNX Runtime needs them in the result too.
//   Einsum(a, b)  ->  Einsum(a, Unsqueeze(b)), and a ReduceSum where the result has no "..."

#include "passes/rule.h"

namespace onnx_fix::passes::einsum_ellipsis_uneven {
namespace {

struct Ellipsis {
  std::size_t operand = 0;
  std::int64_t first_axis = 0;
  std::int64_t axes = 0;
};

/// Empty if an operand's rank is not known, or does not fit its term.
std::vector<Ellipsis> ellipses_of(Node einsum, const std::string& equation) {
  std::string terms = equation.substr(0, equation.find("->")) + ',';
  std::vector<Ellipsis> found;
  for (std::size_t operand = 0; !terms.empty(); ++operand) {
    const std::string term = terms.substr(0, terms.find(','));
    terms.erase(0, term.size() + 1);
    const auto dots = term.find("...");
    if (dots == std::string::npos) continue;
    const auto rank = einsum.input(operand).rank();
    const auto letters = std::ssize(term) - 3;
    if (!rank || *rank < letters) return {};
    found.push_back({operand, static_cast<std::int64_t>(dots), *rank - letters});
  }
  return found;
}

Ints axes_from(std::int64_t first, std::int64_t count) {
  Ints axes(static_cast<std::size_t>(count));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Outcome repair(Node einsum, Rewriter& rw) {
  if (!einsum.is("Einsum")) return no_match("not ONNX's own Einsum");
  std::string equation = einsum.string_attr("equation").value_or("");
  std::erase(equation, ' ');
  const auto ellipses = ellipses_of(einsum, equation);
  if (ellipses.empty()) return no_match("it has no ellipsis, or an operand's rank is not known");
  const auto [fewest, most] = std::ranges::minmax(ellipses, {}, &Ellipsis::axes);
  const auto arrow = equation.find("->");
  const bool is_summed = most.axes > 0 && arrow != std::string::npos &&
                         equation.find("...", arrow) == std::string::npos;
  if (fewest.axes == most.axes && !is_summed)
    return no_match("its ellipses stand for equally many dimensions");

  Values operands = einsum.inputs();
  for (const auto& [operand, first_axis, axes] : ellipses) {
    if (axes == most.axes) continue;
    operands[operand] = rw.unsqueeze(operands[operand], axes_from(first_axis, most.axes - axes));
  }
  if (is_summed) equation.insert(arrow + 2, "...");
  const Value product = rw.copy(einsum, operands, {{"equation", equation}});
  rw.replace(einsum.output(),
             is_summed ? rw.reduce("ReduceSum", product, axes_from(0, most.axes), false) : product);
  if (fewest.axes == most.axes) {
    return fixed("ONNX Runtime cannot sum over \"...\"").by(Evidence::runtime);
  }
  return fixed("\"...\" stands for {} dimensions of one operand and {} of another", fewest.axes,
               most.axes);
}

}  // namespace

Rule rule() {
  return {.name = "einsum-ellipsis-uneven",
          .summary = "The ellipsis of an Einsum stands for more dimensions in one operand",
          .is_workaround = true,
          .ops = {"Einsum"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::einsum_ellipsis_uneven
