// ONNX Runtime reuses a buffer for a value whose declared sizes have the same names, and folds a
// Shape from declared numbers. It throws, or computes with a wrong size, where they are false.
//   y: float[n//2 + 1] = DFT(x, n, inverse = 1)  ->  y = DFT(x, n, inverse = 1)

#include "passes/rule.h"

#include "lib/sizes/samples.h"
#include "passes/sizes/support/frozen_numbers.h"
#include "passes/sizes/support/hazards.h"

namespace onnx_fix::passes::annotation_size_false {
namespace {

using sizes::Size;

class DeclaredSizeChecker {
 public:
  explicit DeclaredSizeChecker(const sizes::Sizes& sizes) : sizes_(sizes) {
    for (const sizes::InputSize& size : sizes.input_sizes())
      meanings_[size.symbol->name] = size_of(size.symbol);
  }

  /// Whether the declared size differs from the real one, at sizes at which the model runs.
  bool is_false(const Dim& declared, Size real) {
    if (!real.follows_from_inputs() || (!declared.size && declared.symbol.empty())) return false;
    // annotation-stale handles two numbers that differ.
    if (declared.size) return !real.is_constant() && differ(*declared.size, real);
    auto found = meanings_.find(declared.symbol);
    if (found == meanings_.end()) {
      const Size stated = sizes::parse_size(declared.symbol, [&](std::string_view name) {
        const auto symbol = meanings_.find(name);
        return symbol == meanings_.end() ? Size::unknown() : symbol->second;
      });
      // Any other name stands for the size of the first value that is declared with it.
      found = meanings_.emplace(declared.symbol, stated.is_known() ? stated : real).first;
    }
    return differ(found->second, real);
  }

 private:
  bool differ(Size a, Size b) {
    if (a == b) return false;
    constexpr std::size_t count = 6;
    if (!samples_) samples_ = propose_assignments(sizes_, count, sizes::Meeting::graph);
    const Size difference = a - b;
    const auto [verdict, is_new] =
        verdicts_.try_emplace({difference.polynomial(), difference.offset()});
    if (is_new) {
      verdict->second = std::ranges::any_of(*samples_, [&](const sizes::Assignment& values) {
        // Exporters take a dynamic size to be at least 2, and their formulas may not hold for 1.
        const bool has_one = std::ranges::any_of(
            difference.symbols(), [&](auto* symbol) { return values.at(symbol) == 1; });
        return !has_one && difference.evaluate(values).value_or(0) != 0;
      });
    }
    return verdict->second;
  }

  const sizes::Sizes& sizes_;
  std::map<std::string, Size, std::less<>> meanings_;
  std::optional<std::vector<sizes::Assignment>> samples_;
  std::map<std::pair<const sizes::Polynomial*, std::int64_t>, bool> verdicts_;
};

/// The values at which the annotations that have numbers for dynamic sizes are true.
Example example_in(const Values& wrong, const sizes::Sizes& sizes) {
  Example example;
  for (const Value value : wrong) {
    const Shape declared = *value.declared_type()->shape;
    const sizes::Dims& dims = *sizes.dims(value);
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      const auto number = declared[axis].size;
      if (const auto size = number ? least_reaching(dims[axis], *number) : std::nullopt)
        example.values.emplace(dims[axis].symbols().front(), *size);
    }
  }
  return example;
}

/// An exporter that took a size for fixed, as torch.export does after a recurrent layer, computed
/// later constants from it. The false annotations are the only sign of that, and make the model
/// throw.
std::optional<Doubt> frozen_constant(const Values& wrong, const sizes::Sizes& sizes, Rewriter& rw) {
  const Example example = example_in(wrong, sizes);
  if (example.values.empty()) return std::nullopt;
  for (const Value value : wrong) {
    if (!torch::call_head(value.producer())) continue;
    for (const auto& [node, position] : value.uses()) {
      if (rw.assumed(node).follows_size == false) continue;
      std::string doubt = doubtful_constant(node, sizes, example);
      if (doubt.empty()) doubt = hazard_at(node, sizes, example);
      if (!doubt.empty())
        return Doubt{node, fmt::format("{} \"{}\" {}", node.op(), display_name(node), doubt)};
    }
  }
  return account_for_numbers(rw.graph().model(), sizes, example, {}, rw);
}

Outcome repair(Model& model, Rewriter& rw) {
  if (!sizes::has_dynamic_input(model)) return no_match("no input has a dynamic size");
  const sizes::Sizes& sizes = sizes::of(model);
  DeclaredSizeChecker checker(sizes);
  Values wrong;
  for (const Node node : model.main_graph().nodes()) {
    for (std::size_t i = 0; const Value value = node.output(i); ++i) {
      const auto declared = value.is_graph_output() ? std::nullopt : value.declared_type();
      if (!declared || !declared->shape) continue;
      const auto& dims = sizes.dims(value);
      if (!dims || dims->size() != declared->shape->size()) continue;
      if (!std::ranges::equal(*declared->shape, *dims, [&](const Dim& dim, Size size) {
            return !checker.is_false(dim, size);
          }))
        wrong.push_back(value);
    }
  }
  if (wrong.empty()) return no_match("no declared size is known to be false");
  const Value first = wrong.front();
  const std::string fault =
      fmt::format("\"{}\" is declared as {} and has the shape {}{}", first.name(),
                  *first.declared_type(), dims_text(*sizes.dims(first)),
                  wrong.size() == 1 ? "" : fmt::format(" (and {} more)", wrong.size() - 1));
  for (const Value value : wrong) rw.drop_annotation(value);
  return unless_in_doubt(fixed("{}", fault).at(first.producer()),
                         frozen_constant(wrong, sizes, rw));
}

}  // namespace

Rule rule() {
  return {.name = "annotation-size-false",
          .summary = "A declared size is false at other sizes than the example's",
          .on_model = repair};
}

}  // namespace onnx_fix::passes::annotation_size_false
