// Symbols that must be equal are merged first. A local search then satisfies the requirements that
// are still violated, one group of symbols at a time.

#include "lib/sizes/samples.h"

#include <algorithm>
#include <array>
#include <set>

namespace onnx_fix::sizes {
namespace {

bool is_agreement(const Requirement& requirement) {
  return requirement.kind == Requirement::Kind::equal ||
         requirement.kind == Requirement::Kind::broadcast;
}

std::vector<Requirement> requirements_to_meet(const Inference& inference, Meeting meeting) {
  std::set<const Atom*> frozen;
  for (const Requirement& requirement : inference.requirements()) {
    if (meeting == Meeting::source_model && requirement.cause == Requirement::Cause::literal &&
        requirement.is_pin())
      frozen.insert(requirement.left.symbols().begin(), requirement.left.symbols().end());
  }
  // The search tests every requirement at each step. Real networks have far fewer than this.
  constexpr std::size_t max_requirements = 256;
  std::vector<Requirement> kept;
  for (Requirement requirement : inference.requirements()) {
    if (!requirement.left.follows_from_inputs() || !requirement.right.follows_from_inputs())
      continue;
    const bool is_frozen =
        requirement.cause != Requirement::Cause::weight && requirement.is_pin() &&
        std::ranges::any_of(requirement.left.symbols(),
                            [&](const Atom* symbol) { return frozen.contains(symbol); });
    if (is_frozen || requirement.is_impossible() || kept.size() == max_requirements) continue;
    // Two dynamic sizes that meet are meant to be equal, though a 1 would run too.
    if (is_agreement(requirement)) requirement.kind = Requirement::Kind::equal;
    kept.push_back(requirement);
  }
  return kept;
}

class Search {
 public:
  Search(const Inference& inference, Meeting meeting)
      : sizes_(inference.input_sizes()), requirements_(requirements_to_meet(inference, meeting)) {
    for (std::size_t i = 0; i < sizes_.size(); ++i) {
      group_[sizes_[i].symbol] = i;
      axis_[sizes_[i].symbol] = sizes_[i].axis;
    }
    for (const Requirement& requirement : requirements_) {
      if (is_agreement(requirement)) merge_counterparts(requirement.left, requirement.right);
    }
  }

  std::optional<Assignment> find(std::size_t attempt) {
    constexpr std::array<std::int64_t, 11> starts{3, 5, 7, 2, 11, 4, 13, 6, 9, 17, 10};
    std::map<std::size_t, std::int64_t> by_group;
    for (const InputSize& size : sizes_) {
      const std::int64_t start =
          starts[(by_group.size() + 3 * (attempt / 2) + attempt % 2) % starts.size()];
      const std::int64_t above_least = attempt == 1 ? 0 : start - 1;
      values_[size.symbol] =
          by_group.try_emplace(group_[size.symbol], size.symbol->least + above_least).first->second;
    }
    constexpr std::size_t max_moves = 64;
    for (std::size_t move = 0; move < max_moves; ++move) {
      const std::size_t violated = first_violated(requirements_.size());
      if (violated == requirements_.size()) return values_;
      if (!satisfy(violated)) break;
    }
    return std::nullopt;
  }

 private:
  /// In a*b == c*d, a and c are taken to be equal if they are on the same axis of their inputs.
  void merge_counterparts(Size left, Size right) {
    const auto factors = [](Size size) {
      const bool is_product =
          !size.is_constant() && size.offset() == 0 && size.polynomial()->terms.size() == 1 &&
          std::ranges::all_of(size.polynomial()->terms.front().atoms, &Atom::is_symbol);
      return is_product ? size.polynomial()->terms.front().atoms : std::vector<const Atom*>{};
    };
    const auto first = factors(left);
    const auto second = factors(right);
    if (first.size() != second.size() || content(left) != content(right)) return;
    for (const Atom* a : first) {
      for (const Atom* b : second) {
        if (first.size() > 1 && axis_[a] != axis_[b]) continue;
        const std::size_t from = group_[b];
        const std::size_t to = group_[a];
        for (auto& [symbol, group] : group_) group = group == from ? to : group;
      }
    }
  }

  [[nodiscard]] std::size_t first_violated(std::size_t limit) const {
    std::size_t i = 0;
    while (i < limit && requirements_[i].holds(values_) == true) ++i;
    return i;
  }

  void assign(const Atom* symbol, std::int64_t value) {
    for (const auto& [other, group] : group_) {
      if (group == group_[symbol]) values_[other] = value;
    }
  }

  /// Tries values for one symbol until this requirement and all earlier ones hold.
  bool satisfy_with(const Atom* symbol, std::size_t violated) {
    const Requirement& requirement = requirements_[violated];
    const std::int64_t before = values_[symbol];
    const auto works = [&](std::int64_t value) {
      assign(symbol, value);
      return requirement.holds(values_) == true && first_violated(violated) == violated;
    };
    Assignment others = values_;
    others.erase(symbol);
    const Size difference = (requirement.left - requirement.right).substitute(others);
    for (const Size growing : {difference, -difference}) {
      const auto solution =
          is_agreement(requirement) || requirement.kind == Requirement::Kind::at_least
              ? least_reaching(growing, 0)
              : std::nullopt;
      if (solution && works(*solution)) return true;
    }
    constexpr std::int64_t reach = 256;
    for (std::int64_t value = before + 1; value <= before + reach; ++value) {
      if (works(value)) return true;
    }
    assign(symbol, before);
    return false;
  }

  bool satisfy(std::size_t violated) {
    const Requirement& requirement = requirements_[violated];
    std::vector<const Atom*> symbols;
    for (const Size side : {requirement.left, requirement.right}) {
      // A symbol that stands alone is the one that the other side defines.
      symbols.insert(side.atom() != nullptr ? symbols.begin() : symbols.end(),
                     side.symbols().rbegin(), side.symbols().rend());
    }
    if (std::ranges::any_of(symbols,
                            [&](const Atom* symbol) { return satisfy_with(symbol, violated); }))
      return true;
    // The height and the width may have to change together.
    constexpr std::int64_t reach = 1024;
    for (std::int64_t value = 1; value <= reach; ++value) {
      const bool has_batch = symbols.size() > 2;
      for (const Atom* symbol : symbols) {
        if (!has_batch || axis_[symbol] != 0) assign(symbol, std::max(value, symbol->least));
      }
      if (requirement.holds(values_) == true && first_violated(violated) == violated) return true;
    }
    return false;
  }

  const std::vector<InputSize>& sizes_;
  std::vector<Requirement> requirements_;
  std::map<const Atom*, std::size_t> group_;
  std::map<const Atom*, std::size_t> axis_;
  Assignment values_;
};

}  // namespace

std::vector<Assignment> propose_assignments(const Inference& inference, std::size_t count,
                                            Meeting meeting) {
  if (meeting == Meeting::graph &&
      std::ranges::any_of(inference.requirements(), &Requirement::is_impossible))
    return {};
  Search search(inference, meeting);
  std::vector<Assignment> found;
  for (std::size_t attempt = 0; attempt < count + 4 && found.size() < count; ++attempt) {
    const auto values = search.find(attempt);
    if (values && std::ranges::count(found, *values) == 0) found.push_back(*values);
  }
  return found;
}

}  // namespace onnx_fix::sizes
