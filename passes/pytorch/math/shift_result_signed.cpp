// BitShift takes only unsigned types, so the exporter casts to one and back. It always casts back
// to the signed type.
//   Cast<int8>(BitShift(x, n))  ->  BitShift(x, n), where x is uint8

#include "passes/rule.h"

namespace onnx_fix::passes::shift_result_signed {
namespace {

/// Whether the call's own operand is uint8. BitShift reads an int8 through a Cast, which the
/// optimizer may fold or share with another shift, and is also used on a constant sign mask.
bool shifts_unsigned(Node shift, const torch::Call& call) {
  const Value x = shift.input(0);
  if (x.dtype() != DType::uint8) return false;
  if (torch::has_fx_name(x, call.arg(0).text)) return true;
  if (x.is_stored_constant()) return false;
  return calls::behind(x, "Cast").dtype() != DType::int8;
}

Outcome repair(Node shift, Rewriter& rw) {
  const auto site = torch::CallSite::of(shift);
  if (!site || !shifts_unsigned(shift, site->call()))
    return no_match("not a recorded shift of uint8");
  const Value result = site->result();
  if (result.dtype() != DType::int8) return no_match("the result is not int8");

  if (const Node user = retype(rw, result, rw.copy(shift, {}))) {
    return cannot_fix("a shift of uint8 gives int8, and uint8 cannot be carried through {} \"{}\"",
                      user.op(), display_name(user))
        .hint("shift in int32");
  }
  return fixed("a shift of uint8 gave int8, in which 200 is -56");
}

}  // namespace

Rule rule() {
  return {.name = "shift-result-signed",
          .summary = "A shift of uint8 gives int8",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"BitShift"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::shift_result_signed
