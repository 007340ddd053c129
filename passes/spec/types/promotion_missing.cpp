// PyTorch converts operands to a common type, and integers to floats where fractions result. Both
// are one rule, because repairing either changes a type downstream and may uncover the other.
//   Add(float, int)  ->  Add(float, Cast(int))          Sqrt(int)  ->  Sqrt(Cast(int))

#include "passes/rule.h"

#include "lib/legalize/bindings.h"
#include "passes/support/meant_type.h"

namespace onnx_fix::passes::promotion_missing {
namespace {

struct Choice {
  /// Unknown if there is nothing for this rule to do.
  DType computed = DType::unknown;
  /// Whether the file shows that type, or the type cannot matter.
  bool is_shown = false;
  /// What the result is cast to afterwards; unknown for nothing.
  DType result = DType::unknown;
};

bool is_whole(DType dtype) { return is_integer(dtype) || dtype == DType::boolean; }

bool all_convert_exactly(const Values& operands, DType to) {
  return std::ranges::all_of(operands, [&](Value v) { return converts_exactly(v, to); });
}

DType promote_all(const Values& operands) {
  DType common = operands.empty() ? DType::unknown : operands.front().dtype();
  for (const Value operand : operands) common = promote(common, operand.dtype());
  return common;
}

std::string list_types(const Values& operands) {
  std::vector<DType> dtypes;
  for (const Value operand : operands) {
    if (std::ranges::find(dtypes, operand.dtype()) == dtypes.end()) {
      dtypes.push_back(operand.dtype());
    }
  }
  return fmt::format("{}", fmt::join(dtypes, " and "));
}

Choice for_mixed_types(Node node, const Values& operands, bool sets_result) {
  const DType common = promote_all(operands);
  const DType meant = sets_result ? meant_type(node.output(), is_float(common)) : DType::unknown;
  if (meant != DType::unknown) {
    const bool is_wide_enough =
        all_convert_exactly(operands, meant) || (is_float(meant) && !is_float(common));
    if (is_wide_enough || common == meant) return {meant, true};
    // A converter to half precision missed an operand, and the result is declared as converted.
    const bool was_converted = is_half(meant) && common == DType::float32 &&
                               std::ranges::find(operands, meant, &Value::dtype) != operands.end();
    return {.computed = common, .is_shown = was_converted, .result = meant};
  }
  // A constant takes the type of the data that it meets.
  Values data = operands;
  std::erase_if(data, [](Value v) { return v.is_stored_constant(); });
  const DType of_data = promote_all(data);
  const bool is_one = std::ranges::all_of(data, [&](Value v) { return v.dtype() == of_data; });
  const bool would_truncate = node.is("Div") && is_float(common) && is_whole(of_data);
  if (!data.empty() && is_one && !would_truncate && all_convert_exactly(operands, of_data))
    return {of_data, true};
  return {common, !sets_result || cast_to_by_all(node.output()) != DType::unknown};
}

/// PyTorch converts integers before it takes a root or a softmax.
Choice for_fractions(Node node) {
  // An exporter that casts after the operator annotates the intermediate value with the input's
  // type.
  const DType cast_to = cast_to_by_all(node.output());
  const DType shown = is_float(cast_to) ? cast_to : meant_type(node.output());
  if (is_whole(shown)) return {.result = shown};
  return is_float(shown) ? Choice{shown, true} : Choice{DType::float32, false};
}

/// PyTorch counts bools in int64. A result of the input's own type needs no promotion.
Choice for_integers(Node node, DType from) {
  const DType meant = meant_type(node.output());
  const bool is_count = meant == DType::unknown && has_trait(node, Trait::accumulates);
  const bool is_pytorchs_count = is_count && torch::is_exported(node);
  const DType to = is_count ? DType::int64 : meant;
  return to != from && promote(from, to) == to ? Choice{to, to == meant || is_pytorchs_count}
                                               : Choice{};
}

/// Whether the value is a power of integers that PyTorch computed as floats. The exporter has then
/// truncated the base, and a Cast would only hide that.
bool is_truncated_power(Value value) {
  constexpr int most_steps = 8;
  for (int step = 0; step < most_steps && has_trait(value.producer(), Trait::rearranges); ++step)
    value = value.producer().input(0);
  if (!is_whole(value.dtype())) return false;
  // The optimizer folds the power of a constant into an initializer, which keeps the call's name.
  if (value.is_initializer())
    return torch::name_stem(value.name()) == "pow" && !torch::is_named_by_user(value);
  const auto call = torch::parse_call(value.producer().metadata(torch::call_key));
  return call && call->target == "aten.pow.Scalar" && !call->arg(0).integer();
}

Outcome repair(Node node, Rewriter& rw) {
  if (node.fault() == nullptr || node.callee())
    return no_match("its inputs have types that it takes");
  const Arithmetic kind = arithmetic_of(node);
  const bool is_recorded = static_cast<bool>(torch::call_head(node));
  Values inputs = node.inputs();
  DType result = DType::unknown;
  std::string message;
  bool is_certain = true;
  for (const Binding& binding : bindings_of(node)) {
    Values operands;
    for (const std::size_t position : binding.positions) operands.push_back(inputs[position]);
    if (operands.empty() || is_index_or_condition(*binding.formal)) continue;
    const DType common = promote_all(operands);
    const bool sets_result = output_is_bound(node, 0, binding.parameter());
    const bool refuses_integers =
        is_whole(common) && sets_result && !binding.formal->allows(common);
    if (binding.agrees && (!refuses_integers || kind == Arithmetic::width_bound)) continue;

    const auto types = list_types(operands);
    if (common == DType::unknown || (kind == Arithmetic::width_bound && is_whole(common))) {
      return cannot_fix("reads {} where it needs one type, and neither can replace the other",
                        types);
    }
    if (is_float(common) && torch::is_exported(node) &&
        std::ranges::any_of(operands, is_truncated_power)) {
      return cannot_fix(
                 "reads {}, and the integers are a power whose base the exporter has truncated",
                 types)
          .hint("export with onnxscript 0.7.2 or later, or convert the exponent to a float first");
    }
    const Choice choice = refuses_integers && kind == Arithmetic::real ? for_fractions(node)
                          : binding.agrees ? for_integers(node, common)
                                           : for_mixed_types(node, operands, sets_result);
    if (choice.computed == DType::unknown && choice.result != DType::unknown) {
      return cannot_fix("does not take {}, and its fractional result is expected as {}", types,
                        choice.result)
          .hint("convert to a float type before this operation, and export again");
    }
    if (choice.computed == DType::unknown) continue;

    // PyTorch itself promotes, and rounds a float result to the type that the exporter declared.
    const bool is_lossless = choice.is_shown && all_convert_exactly(operands, choice.computed);
    is_certain = is_certain && (is_lossless || (is_recorded && !is_whole(choice.result)));
    if (sets_result) result = choice.result;
    for (const std::size_t position : binding.positions) {
      inputs[position] = convert(rw, inputs[position], choice.computed);
    }
    message = fmt::format("reads {}, and must compute in {}", types, choice.computed);
  }
  if (message.empty()) return no_match("no conversion of its inputs makes it valid");

  if (result == DType::unknown) {
    for (std::size_t i = 0; i < inputs.size(); ++i) rw.set_input(node, i, inputs[i]);
  } else {
    const Node copy = rw.copy(node, inputs).producer();
    Values results = copy.outputs();
    for (std::size_t i = 0; i < results.size(); ++i) {
      const auto& parameter = node.schema()->output(0)->type_parameter;
      if (output_is_bound(node, i, parameter)) results[i] = rw.cast(results[i], result);
    }
    rw.replace_node(node, results, copy);
  }
  const Evidence evidence = is_recorded ? Evidence::recorded_call : Evidence::specification;
  return fixed("{}", message).by(is_certain ? evidence : Evidence::guess).unsafe(!is_certain);
}

}  // namespace

Rule rule() {
  return {.name = "promotion-missing",
          .summary = "Inputs were not converted to the type that the operator must compute in",
          .on_node = repair};
}

}  // namespace onnx_fix::passes::promotion_missing
