// The exporter's optimizer deletes `x * 1`, and takes anything within 1e-5 of 1 for it. Such a
// factor keeps x away from 1, where atanh is infinite and beyond which acos and asin are NaN. The
// call that read the product still names it, and that call's line may still hold the number.
//   Atanh(x)  ->  Atanh(x * factor)

#include "passes/rule.h"

#include "lib/provenance/source_addends.h"
#include "lib/provenance/source_line.h"

namespace onnx_fix::passes::factor_dropped {
namespace {

constexpr double largest_dropped_distance = 1.001e-5;

/// Whether the call names a product as its operand, and the node reads something else.
bool lost_product(Node reader, const torch::Call& call) {
  const torch::Argument& named = call.arg(0);
  if (named.kind != torch::Argument::Kind::value || torch::name_stem(named.text) != "mul")
    return false;
  const Value got = reader.input(0);
  const Node maker = got.producer();
  if (got.is_stored_constant() || got.name() == named.text || torch::same_call(maker, reader))
    return false;
  const torch::CallHead head = torch::call_head(maker);
  // Equal products are merged too, and then the reader of the second gets the first.
  if (head.is("aten.mul") && !got.only_consumer()) return false;
  return head ? head.name != named.text : !maker;
}

/// The line with its products written as sums, so that `literal_addends` finds their factors.
std::string products_as_sums(const std::string& code) {
  std::string sums = code;
  for (std::size_t k = 0; k < code.size(); ++k) {
    const bool is_power = code[k + 1] == '*' || (k > 0 && code[k - 1] == '*');
    if (code[k] == '+') sums[k] = '-';
    if (code[k] == '*' && !is_power) sums[k] = '+';
  }
  return sums;
}

/// The number in `atanh(x * 0.999999)` or `(x * 0.999999).atanh()`, if the line has only one.
std::optional<double> written_factor(Node reader, const torch::Call& call) {
  const auto is_called = [&](const std::string& word) {
    return call.is("aten." + (word.starts_with("arc") ? "a" + word.substr(3) : word));
  };
  std::optional<double> factor;
  for (const Addend& found : literal_addends(products_as_sums(innermost_code(reader)))) {
    if (std::abs(found.number - 1) > largest_dropped_distance) continue;
    if (!is_called(found.before) && !is_called(found.after)) continue;
    if (factor && factor != found.number) return std::nullopt;
    factor = found.number;
  }
  return factor;
}

Outcome repair(Node reader, Rewriter& rw) {
  const auto call = torch::recorded_call(reader);
  if (!call || !reader.is_as_exported())
    return no_match("it is not a recorded call as it was exported");
  if (!lost_product(reader, *call)) return no_match("no product was dropped from its operand");
  const Value x = reader.input(0);
  if (!is_float(x.dtype()) || is_half(x.dtype()))
    return no_match("in this type such a factor is 1 for PyTorch too");
  const auto factor = written_factor(reader, *call);
  if (factor == 1) return no_match("the factor was 1");
  if (!factor) {
    return cannot_fix(
               "the exporter dropped a factor within 1e-5 of 1 from this operand, and the file "
               "does not hold its value; unless it was 1, nothing keeps the operand inside (-1, 1)")
        .as(Severity::warning)
        .hint("export with onnx_fix.export, or with optimize=False");
  }

  rw.set_input(reader, 0, rw.mul(x, rw.scalar(*factor, x.dtype())));
  return fixed("the exporter took * {} for * 1 and dropped it", *factor);
}

}  // namespace

Rule rule() {
  return {.name = "factor-dropped",
          .summary = "A guard such as * 0.999999 that the exporter removed as * 1",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Atanh", "Acos", "Asin"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::factor_dropped
