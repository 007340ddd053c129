// Converters to float16 clamp constants, and the recorded call still has the number.
//   Div(x, 10000)  ->  Div(x, 32768), or in float32 if float16 cannot hold the number

#include "passes/rule.h"

namespace onnx_fix::passes::constant_float16_clamped {
namespace {

constexpr double largest_half = 65504;
constexpr double smallest_half = 0x1p-24;

bool is_upper_limit(double stored) { return stored == 1e4 || stored == largest_half; }
bool is_lower_limit(double stored) { return stored > 0 && stored <= 2 * smallest_half; }
bool fits(double number) { return std::abs(number) > 1 && std::abs(number) <= largest_half; }

/// Whether `stored` is a converter's default limit, and `meant` lies beyond it.
bool is_clamped(double stored, double meant) {
  if (stored * meant <= 0) return false;
  const double limit = std::abs(stored);
  const double ratio = meant / stored;
  return (is_upper_limit(limit) && ratio > 1.001) || (is_lower_limit(limit) && ratio < 0.75);
}

/// Such a number only has to be huge or tiny, and in float16 would turn into an infinity or a zero.
bool is_mask_or_epsilon(Node node, double meant) {
  if (node.is("Div")) return false;
  if (node.is("Mul")) return meant < -1e4 || meant >= 1e8;
  return meant < -1e4 || meant > largest_half || std::abs(meant) < 1;
}

/// Whether only Casts lie between the value and the outputs that it reaches.
bool is_final(Value value) {
  return std::ranges::all_of(value.uses(), [](const Use& use) {
    return use.node.is("Cast") && use.node.output().uses().empty();
  });
}

/// The factors and divisors that may have been clamped, by what they do to their operand.
struct Scalings {
  struct Kind {
    bool exists = false;
    /// Whether each can be restored in float16, with no later node to meet an overflow.
    bool is_harmless = true;
  };
  Kind growing;
  Kind shrinking;

  explicit Scalings(const Model& model) {
    for (const Graph graph : model.graphs()) {
      for (const Node node : graph.nodes()) {
        if ((node.is("Mul") || node.is("Div")) && node.output().dtype() == DType::float16)
          add(node);
      }
    }
  }

  void add(Node node) {
    const double stored = node.input(1).uniform().value_or(node.input(0).uniform().value_or(0));
    if (!is_upper_limit(stored) && !is_lower_limit(stored)) return;
    const auto call = torch::recorded_call(node);
    const auto meant = call ? call->arg(1).number() : std::nullopt;
    if (meant && !is_clamped(stored, *meant)) return;
    const bool grows = node.is("Mul") == (stored > 1);
    Kind& kind = grows ? growing : shrinking;
    kind.exists = true;
    kind.is_harmless &= meant && fits(*meant) && (!grows || is_final(node.output()));
  }

  [[nodiscard]] bool may_cancel() const {
    return growing.exists && shrinking.exists && !(growing.is_harmless && shrinking.is_harmless);
  }
};

/// Why the true number may give a worse result than the clamped one. Empty if it cannot.
std::string_view doubt_about(Node node, double meant) {
  if (!node.is("Mul") && !node.is("Div")) return {};
  if (node.graph().model().analysis<Scalings>().may_cancel())
    return "another clamped number may cancel it, and float16 may not hold the values between";
  const bool grows = node.is("Mul") == (std::abs(meant) > 1);
  return grows && !fits(meant) && !is_final(node.output())
             ? "the true result may overflow, where later nodes need only a large one"
             : "";
}

Outcome repair(Node node, Rewriter& rw) {
  const Value constant = node.input(1);
  if (constant.dtype() != DType::float16 || node.input(0).dtype() != DType::float16) {
    return no_match("its operands are not float16");
  }
  const auto call = torch::recorded_call(node, node.is("Add")   ? "aten.add"
                                               : node.is("Sub") ? "aten.sub"
                                               : node.is("Mul") ? "aten.mul"
                                                                : "aten.div");
  if (!call || !node.is_as_exported() || call->args.size() != 2 || !call->kwargs.empty()) {
    return no_match("not a plain call of that operator");
  }
  const auto meant = call->arg(1).number();
  const auto stored = constant.uniform();
  if (!meant || !stored || constant.rank() != 0 || !is_clamped(*stored, *meant)) {
    return no_match("its second operand is not a clamped number");
  }
  if (is_mask_or_epsilon(node, *meant)) return no_match("a mask or an epsilon is better clamped");

  const DType dtype = fits(*meant) ? DType::float16 : DType::float32;
  const Value result = rw.copy(node, {rw.cast(node.input(0), dtype), rw.scalar(*meant, dtype)});
  rw.replace_node(node, {rw.cast(result, DType::float16)}, result.producer());
  const std::string_view doubt = doubt_about(node, *meant);
  if (doubt.empty())
    return fixed("the conversion to float16 clamped {:g} to {:g}", *meant, *stored);
  return fixed("the conversion to float16 clamped {:g} to {:g}, but {}", *meant, *stored, doubt)
      .hint("add --test-data, so that values which leave float16's range are widened")
      .unsafe();
}

}  // namespace

Rule rule() {
  return {.name = "constant-float16-clamped",
          .summary = "A conversion to float16 clamped a factor, a divisor or a term",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Add", "Div", "Mul", "Sub"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::constant_float16_clamped
