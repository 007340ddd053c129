// Without `allowzero`, a 0 in a Reshape's shape copies the input's size, and beside a size of 0
// there is no way to work out a -1.
//   Reshape(x, [0, -1])  ->  an empty Constant of the shape that was meant

#include "passes/rule.h"

#include "passes/support/emptiness.h"

namespace onnx_fix::passes::reshape_zero_misread {
namespace {

/// Nothing if it overflows.
std::optional<std::int64_t> product_of_positive(const Ints& sizes) {
  std::int64_t product = 1;
  for (const std::int64_t size : sizes) {
    if (size <= 0) continue;
    if (product > std::numeric_limits<std::int64_t>::max() / size) return std::nullopt;
    product *= size;
  }
  return product;
}

/// What the -1 would be if the empty dimensions were not empty. That is known only where each
/// stays in its place.
std::optional<std::int64_t> open_size(const Ints& from, const Ints& to) {
  if (std::ranges::count(from, 0) != std::ranges::count(to, 0)) return std::nullopt;
  for (std::size_t i = 0; i < to.size(); ++i) {
    if (to[i] == 0 && (i >= from.size() || from[i] != 0)) return std::nullopt;
  }
  const auto all = product_of_positive(from);
  const auto given = product_of_positive(to);
  if (!all || !given || *all % *given != 0) return std::nullopt;
  return *all / *given;
}

Outcome repair(Node reshape, Rewriter& rw) {
  const Value x = reshape.input(0);
  if (!is_empty(x) || x.dtype() == DType::unknown)
    return no_match("its input is not known to be empty");
  const auto from = x.static_shape();
  const auto written = reshape.input(1).ints();
  if (!from || !written || std::ranges::count(*written, 0) == 0)
    return no_match("its shape holds no constant 0");
  const auto open = std::ranges::count(*written, -1);
  if (open > 1 || std::ranges::min(*written) < -1) return no_match("its shape is malformed");

  Ints to = *written;
  bool past_rank = false;
  if (reshape.int_attr("allowzero") != 1) {
    for (std::size_t i = 0; i < to.size(); ++i) {
      if (to[i] != 0) continue;
      past_rank |= i >= from->size();
      if (i < from->size()) to[i] = (*from)[i];
    }
  }
  const bool holds_zero = std::ranges::count(to, 0) > 0;
  if (!past_rank && holds_zero == (open == 0))
    return no_match("ONNX reads its shape as it was meant");

  if (open == 0) {
    to = *written;
  } else if (const auto size = open_size(*from, to)) {
    std::ranges::replace(to, std::int64_t{-1}, *size);
  } else {
    return cannot_fix("reshapes the empty {} to {}, where the -1 could be any size", x.type(),
                      *written)
        .hint("give every size in the reshape, and export again");
  }
  rw.replace(reshape.output(), rw.constant({.dtype = x.dtype(), .dims = to}));
  return fixed("cannot reshape the empty {} to {}, which stands for the shape {}", x.type(),
               *written, to);
}

}  // namespace

Rule rule() {
  return {.name = "reshape-zero-misread",
          .summary = "A Reshape of an empty tensor is invalid because its shape holds 0",
          .ops = {"Reshape"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::reshape_zero_misread
