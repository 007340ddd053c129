// roll cuts an axis in two and swaps the parts. Old exports cut at length - shift, which is wrong
// for a shift longer than the axis. For dim=-1 they also fail to read the length.
//   Concat(x[k:], x[:k]) with k = length - shift  ->  the same with k = -shift mod length

#include "passes/rule.h"

namespace onnx_fix::passes::roll_split_wrong {
namespace {

using namespace pattern;

struct Roll {
  std::int64_t shift = 0;
  std::int64_t axis = 0;
};

/// Without dims the call flattens its input first, and so rolls axis 0.
std::vector<Roll> rolls_of(const torch::Call& call) {
  const Ints shifts = call.arg(1, "shifts").ints().value_or(Ints{});
  Ints axes = call.arg(2, "dims").ints().value_or(Ints{});
  if (axes.empty()) axes = {0};
  std::vector<Roll> rolls;
  constexpr std::int64_t largest = std::int64_t{1} << 60U;  // so that negating cannot overflow
  for (std::size_t k = 0; shifts.size() == axes.size() && k < axes.size(); ++k) {
    if (shifts[k] < -largest || shifts[k] > largest) return {};
    rolls.push_back({shifts[k], axes[k]});
  }
  return rolls;
}

/// Slice counts a negative start from the end, so a positive shift is right up to twice the length.
bool may_pass_the_end(Roll roll, Value x, const Nodes& slices) {
  const std::int64_t least = roll.shift < 0 ? -roll.shift : (roll.shift + 1) / 2;
  const sizes::Size length = sizes::of(x).dim(x, roll.axis);
  if (const auto fixed_length = length.constant()) {
    const Ints cut{roll.shift < 0 ? -roll.shift : *fixed_length - roll.shift};
    return *fixed_length > 0 && *fixed_length < least &&
           std::ranges::any_of(
               slices,
               [&](Node slice) {
                 return slice.input(1).ints() == cut || slice.input(2).ints() == cut;
               });
  }
  // Only the old form ends a part at the number of all elements.
  return length.follows_from_inputs() && length.lower() < static_cast<double>(least) &&
         std::ranges::any_of(
             slices, [](Node slice) { return match(slice.input(2), op("Reshape", op("Size"))); });
}

Value rolled(Rewriter& rw, Value x, Roll roll) {
  const Value length = rw.dim(x, roll.axis);
  // Mod takes the sign of the divisor, which must not be 0.
  const Value divisor = rw.op("Max", {length, rw.ints({1})});
  Value cut = rw.op("Mod", {rw.ints({-roll.shift}), divisor});
  if (const auto size = x.dim(roll.axis); size > 0)
    cut = rw.ints({((-roll.shift % *size) + *size) % *size});
  const Value tail = rw.slice(x, cut, length, {roll.axis});
  return rw.concat({tail, rw.slice(x, rw.ints({0}), cut, {roll.axis})}, roll.axis);
}

Outcome repair(Node last, Rewriter& rw) {
  const auto site = torch::CallSite::of(last, "aten.roll");
  if (!site || site->touched_by("roll-split-wrong"))
    return no_match("not a roll call as it was exported");
  Nodes slices = site->nodes();
  std::erase_if(slices, [](Node node) { return !node.is("Slice") && !node.is("Concat"); });
  // The optimizer drops a part that is empty, and the Concat with it.
  if (slices.back() != last) return no_match("not the node that joins the last two parts");
  std::erase_if(slices, [](Node node) { return !node.is("Slice"); });
  const std::vector<Roll> rolls = rolls_of(site->call());
  if (rolls.empty() || slices.empty()) return no_match("the shifts are not constants");
  Value x = rolls.size() == 1 ? slices.front().input(0) : site->operand(0);
  const std::int64_t rank = x.rank().value_or(0);
  if (std::ranges::any_of(rolls, [&](Roll roll) { return roll.axis < -rank || roll.axis >= rank; }))
    return no_match("the input or its rank is not known");
  const bool has_no_length = std::ranges::any_of(
      slices, [](Node slice) { return slice.input(1).dim(0) == 0 || slice.input(2).dim(0) == 0; });
  if (!has_no_length &&
      std::ranges::none_of(rolls, [&](Roll roll) { return may_pass_the_end(roll, x, slices); }))
    return no_match("it cuts each axis in the right place");

  for (const Roll roll : rolls)
    x = rolled(rw, x, {roll.shift, roll.axis < 0 ? roll.axis + rank : roll.axis});
  rw.replace(last.output(), x);
  return fixed("{}", has_no_length
                         ? "the length of dim=-1 was taken from an empty range of the shape"
                         : "a shift past the length of the axis rolled nothing");
}

}  // namespace

Rule rule() {
  return {.name = "roll-split-wrong",
          .summary =
              "roll does nothing for a shift longer than the axis, or is invalid on the last axis",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Concat", "Slice"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::roll_split_wrong
