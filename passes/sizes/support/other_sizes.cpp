#include "passes/sizes/support/other_sizes.h"

#include <algorithm>
#include <map>

namespace onnx_fix::passes {
namespace {

using sizes::Assignment;
using sizes::Dims;
using sizes::Requirement;
using sizes::Size;

/// Looks for values of the frozen sizes at which no requirement fails, and a watched size is not
/// the example's.
class RunningSizeSearch {
 public:
  RunningSizeSearch(const sizes::Inference& original, Example example, Dims watched)
      : example_(std::move(example)), watched_(std::move(watched)) {
    for (const Requirement& requirement : original.requirements()) {
      if (example_.varies(requirement.left) || example_.varies(requirement.right))
        requirements_.push_back(requirement);
    }
  }

  bool finds_any() { return extend(example_.values.begin(), {}); }

 private:
  /// Neighbours, multiples, factors of the example's total, and values at which a size broadcasts.
  [[nodiscard]] std::set<std::int64_t> candidates(const sizes::Atom* symbol,
                                                  std::int64_t own) const {
    std::set<std::int64_t> values{own - 1, own, own + 1, 2 * own, 3 * own};
    constexpr std::int64_t max_factor = 64;
    for (std::int64_t factor = 1; factor <= max_factor; ++factor) {
      if (own % factor == 0) values.insert({factor, own / factor});
      for (const auto& [other, value] : example_.values) {
        if (other != symbol && value % factor == 0) values.insert(own * factor);
      }
    }
    for (const Requirement& requirement : requirements_) {
      for (const Size side : {requirement.left, requirement.right}) {
        if (side.depends_on(symbol)) values.insert(least_reaching(side, 1).value_or(1));
      }
    }
    values.erase(0);
    return values;
  }

  bool extend(Assignment::const_iterator next, Assignment values) {
    if (next == example_.values.end()) {
      return std::ranges::any_of(
          watched_, [&](Size size) { return size.substitute(values) != example_.value_of(size); });
    }
    for (const std::int64_t value : candidates(next->first, next->second)) {
      values[next->first] = value;
      const auto fails = [&](Requirement requirement) {
        --steps_;
        requirement.left = requirement.left.substitute(values);
        requirement.right = requirement.right.substitute(values);
        return requirement.is_impossible();
      };
      // A search that was given up proves nothing.
      if (--steps_ < 0) return true;
      if (std::ranges::none_of(requirements_, fails) && extend(std::next(next), values))
        return true;
    }
    return false;
  }

  Example example_;
  Dims watched_;
  std::vector<Requirement> requirements_;
  std::int64_t steps_ = 1 << 18;
};

/// The sizes of the inputs from which the edits compute their constants.
std::set<const sizes::Atom*> symbols_read_by(const std::vector<OperandEdit>& edits) {
  Dims read;
  for (const OperandEdit& edit : edits) {
    if (edit.entries) read.insert(read.end(), edit.entries->begin(), edit.entries->end());
    for (const auto& [axis, length] : edit.lengths) read.push_back(length);
    for (const Count& count : edit.counts) read.insert(read.end(), {count.length, count.stride});
  }
  std::set<const sizes::Atom*> symbols;
  for (const Size size : read) symbols.insert(size.symbols().begin(), size.symbols().end());
  return symbols;
}

}  // namespace

bool may_change_a_result(const Model& model, const DynamicSizeSearch& search,
                         const std::set<std::string>& static_names,
                         const std::set<std::string>& stated_names) {
  std::map<std::string, std::int64_t, std::less<>> examples;
  for (const auto& [symbol, value] : search.example().values) examples[symbol->name] = value;
  sizes::InputShapes shapes;
  for (const Value input : model.main_graph().inputs()) {
    if (!input.type().shape) continue;
    for (Dim& dim : shapes[std::string(input.name())] = *input.type().shape) {
      if (!examples.contains(dim.symbol) || static_names.contains(dim.symbol)) continue;
      dim = stated_names.contains(dim.symbol) ? Dim{.size = examples[dim.symbol]} : Dim{};
    }
  }
  sizes::Inference original(model, shapes);
  original.run();

  Example example;
  for (const sizes::InputSize& size : original.input_sizes()) {
    const Size named = search.inference().dim(size.input, static_cast<std::int64_t>(size.axis));
    if (search.example().varies(named))
      example.values[size.symbol] = search.example().value_of(named).offset();
  }
  Dims watched;
  const auto watch = [&](Size size) {
    if (example.varies(size) && std::ranges::count(watched, size) == 0) watched.push_back(size);
  };
  const auto read = symbols_read_by(search.edits());
  for (const sizes::InputSize& size : search.inference().input_sizes()) {
    if (read.contains(size.symbol))
      watch(original.dim(size.input, static_cast<std::int64_t>(size.axis)));
  }
  for (const OperandEdit& edit : search.edits()) {
    for (const Value operand : edit.node.inputs())
      std::ranges::for_each(original.dims(operand).value_or(Dims{}), watch);
  }
  return RunningSizeSearch(original, std::move(example), std::move(watched)).finds_any();
}

}  // namespace onnx_fix::passes
