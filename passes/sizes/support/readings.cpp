#include "passes/sizes/support/readings.h"

#include <algorithm>
#include <cstddef>
#include <ranges>

namespace onnx_fix::passes {

using sizes::Dims;
using sizes::Size;

namespace {

bool divides(Size a, Size b) { return exact_quotient(b, a).has_value(); }

/// Reads one Reshape at the example's sizes.
class ReshapeReader {
 public:
  ReshapeReader(const Dims& from, const Dims& target, const Example& example)
      : from_(from), target_(target), example_(example) {
    Size given = 1;
    for (const Size size : target) given = size == -1 ? given : given * example.value_of(size);
    const Size open = floor_divide(example.value_of(product(from)), given);
    outer_ = {1};
    for (const Size size : target) {
      sizes_.push_back(size == -1 ? open : example.value_of(size));
      outer_.push_back(outer_.back() * sizes_.back());
    }
  }

  /// The axes that can hold a factor with `before` entries outside it, the likeliest first. Nothing
  /// if the shape already says where it goes.
  [[nodiscard]] std::optional<std::vector<std::size_t>> places(Size factor, Size before) const {
    const Size after = before * example_.value_of(factor);
    std::vector<std::size_t> axes;
    bool is_open = false;
    for (std::size_t i = 0; i < target_.size(); ++i) {
      const bool holds = divides(outer_[i], before) && divides(after, outer_[i + 1]);
      const bool overlaps = !divides(outer_[i + 1], before) && !divides(after, outer_[i]);
      if ((holds || overlaps) && shares_a_symbol(target_[i], factor)) return std::nullopt;
      is_open |= (holds || overlaps) && target_[i] == -1;
      if (holds && target_[i].is_constant()) axes.push_back(i);
    }
    if (axes.size() == 1) return axes;
    if (!example_.was_single(factor))
      return is_open ? std::nullopt : std::optional(std::vector<std::size_t>{});
    // An axis of its own is likeliest, and then the outer part of a merged one, as in batch*heads.
    const auto same_place = axis_with_the_same_ones_around(factor, axes);
    std::ranges::stable_sort(axes, {}, [&](std::size_t i) {
      return i == same_place ? 0 : sizes_[i] == 1 ? 1 : outer_[i] == before ? 2 : 3;
    });
    return axes;
  }

 private:
  [[nodiscard]] bool shares_a_symbol(Size a, Size b) const {
    return std::ranges::any_of(a.symbols(), [&](const sizes::Atom* symbol) {
      return example_.values.contains(symbol) && b.depends_on(symbol);
    });
  }

  /// [1, batch, 4] to [1, 1, 4] leaves the batch where it is.
  [[nodiscard]] std::optional<std::size_t> axis_with_the_same_ones_around(
      Size factor, std::vector<std::size_t> axes) const {
    const auto own = std::ranges::find(from_, factor);
    if (own == from_.end()) return std::nullopt;
    auto first = own;
    auto last = own + 1;
    while (first != from_.begin() && *(first - 1) == 1) --first;
    while (last != from_.end() && *last == 1) ++last;
    std::erase_if(axes, [&](std::size_t i) { return sizes_[i] != 1; });
    if (std::ssize(axes) != last - first) return std::nullopt;
    return axes[static_cast<std::size_t>(own - first)];
  }

  const Dims& from_;
  const Dims& target_;
  const Example& example_;
  Dims sizes_;
  /// The number of entries outside each axis, and then of all.
  Dims outer_;
};

}  // namespace

std::optional<std::vector<Dims>> group_factors(const Dims& factors, const Dims& dims,
                                               const Example& example) {
  // Static factors that are next to each other may be cut anywhere. The next factor is the last.
  Dims pending;
  for (const Size factor : std::views::reverse(factors)) {
    if (!pending.empty() && !example.varies(pending.back()) && !example.varies(factor)) {
      pending.back() = pending.back() * factor;
    } else if (factor != 1) {
      pending.push_back(factor);
    }
  }
  std::vector<Dims> groups;
  for (Size rest : dims) {
    Dims& group = groups.emplace_back();
    while (rest != 1) {
      if (pending.empty()) return std::nullopt;
      Size& next = pending.back();
      if (const auto quotient = exact_quotient(rest, next)) {
        group.push_back(next);
        pending.pop_back();
        rest = *quotient;
      } else if (!example.varies(next) && divides(rest, next)) {
        group.push_back(rest);
        next = *exact_quotient(next, rest);
        rest = 1;
      } else {
        return std::nullopt;
      }
    }
  }
  return groups;
}

std::vector<Dims> read_reshape(const Dims& from, const Dims& factors, const Dims& target,
                               const Example& example) {
  const ReshapeReader reader(from, target, example);
  std::vector<std::pair<Size, std::vector<std::size_t>>> moves;
  std::size_t count = 1;
  Size before = 1;
  for (const Size factor : factors) {
    if (const auto axes = example.varies(factor) ? reader.places(factor, before) : std::nullopt) {
      if (axes->empty()) return {};
      moves.emplace_back(factor, *axes);
      count = std::max(count, axes->size());
    }
    before = before * example.value_of(factor);
  }
  std::vector<Dims> readings(count, target);
  for (std::size_t choice = 0; choice < count; ++choice) {
    for (const auto& [factor, axes] : moves) {
      Size& size = readings[choice][axes[std::min(choice, axes.size() - 1)]];
      if (size != -1) size = floor_divide(size, example.value_of(factor)) * factor;
    }
  }
  return readings;
}

}  // namespace onnx_fix::passes
