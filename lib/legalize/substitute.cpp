#include "lib/legalize/substitute.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <utility>

#include "lib/graph/miswired.h"
#include "lib/graph/traits.h"
#include "lib/legalize/magnitude.h"

namespace onnx_fix {
namespace {

struct Candidate {
  DType dtype;
  bool exact;
};

/// In order of preference.
std::vector<Candidate> integer_candidates(Node node, const Binding& binding) {
  const DType from = binding.dtype;
  const Arithmetic kind = arithmetic_of(node);
  if (kind == Arithmetic::width_bound) return {};
  if (node.is("IsNaN") || node.is("IsInf")) return {{DType::float32, true}};
  // Fractions must not be cast back to integers, unless the specification itself truncates them.
  if (kind == Arithmetic::real && !binding.formal->allows(from) && node.output().dtype() == from) {
    return {};
  }
  if (from == DType::boolean && !is_exact(kind)) {
    // Only where "not zero" of the integer result is the logical one.
    const bool logical = node.is("Add") || node.is("Mul") || node.is("MatMul") ||
                         (node.op().starts_with("Bitwise") && !node.is("BitwiseNot"));
    if (!logical) return {};
  }

  std::vector<Candidate> found;
  if (from == DType::boolean && is_exact(kind)) found.push_back({DType::uint8, true});
  for (const DType wide : {DType::int32, DType::int64, DType::uint32}) {
    if (holds_exactly(wide, from)) found.push_back({wide, true});
  }
  // A Cast between the two keeps the bits, and these operators do not read the sign.
  if (from == DType::uint64 && (kind == Arithmetic::moves || kind == Arithmetic::wraps ||
                                node.is("Equal") || node.is("NonZero"))) {
    found.push_back({DType::int64, true});
  }
  if (from == DType::int64 && fits_in_int32(node, binding)) found.push_back({DType::int32, true});
  // On floats a Mod takes the sign of the other operand.
  if (node.is("Mod") && from == DType::int64) found.push_back({DType::int32, false});
  if (node.is("Mod")) return found;
  for (const DType real : {DType::float32, DType::float64}) {
    if (is_exact(kind) && holds_exactly(real, from)) found.push_back({real, true});
  }
  found.push_back({DType::float64, false});
  // A constant that does not fit, such as a mark for the end, is no risk but a certain loss.
  const auto overflows = [&](std::size_t at) {
    return node.input(at).constant() && !converts_exactly(node.input(at), DType::int32);
  };
  if (from == DType::int64 && std::ranges::any_of(binding.positions, overflows)) return found;
  if (from == DType::int64) found.push_back({DType::int32, false});
  found.push_back({DType::float32, false});
  return found;
}

std::vector<Candidate> candidate_types(Node node, const Binding& binding) {
  const DType from = binding.dtype;
  if (is_half(from)) return {{DType::float32, true}};
  if (from == DType::float64) return {{DType::float32, false}};
  if (is_integer(from) || from == DType::boolean) return integer_candidates(node, binding);
  return {};
}

/// An input of one fixed type that says how to compute, as the scales of a Resize do.
bool is_setting(Node node, const Binding& binding) {
  return binding.formal->dtypes.size() == 1 && !binding.positions.empty() &&
         !output_is_bound(node, 0, binding.parameter());
}

bool fits_as_setting(Node node, const Binding& binding, DType to) {
  return is_setting(node, binding) && std::ranges::all_of(binding.positions, [&](std::size_t at) {
           return converts_exactly(node.input(at), to);
         });
}

template <class Item>
void add_once(std::vector<Item>& items, const Item& item) {
  if (std::ranges::find(items, item) == items.end()) items.push_back(item);
}

}  // namespace

bool Substitution::is_plain_widening() const {
  return possible() && exact && std::ranges::all_of(changes, [](const Change& change) {
           return is_float(change.to) == is_float(change.binding.dtype);
         });
}

bool can_be_retyped(Node node) {
  if (node.op().starts_with("Cast") || node.is("BitCast") || node.has_attr("output_dtype")) {
    return false;
  }
  return node.subgraphs().empty() && std::ranges::all_of(node.outputs(), [](Value output) {
           return !output || output.type().kind != Type::Kind::other;
         });
}

std::optional<Substitution> find_substitution(Node node, const Accepts& accepts) {
  if (is_miswired(node)) return {};
  const auto bindings = bindings_of(node);
  const auto is_refused = [&](const Binding& b) { return !accepts(node, *b.formal, b.dtype); };
  const auto first = std::ranges::find_if(bindings, is_refused);
  if (first == bindings.end() || !std::ranges::all_of(bindings, &Binding::agrees)) return {};

  Substitution impossible{.node = node, .refused = first->dtype};
  const Schema* cast = find_schema("Cast", node.graph().opset().value_or(0));
  // Kernels take only a few combinations of OneHot's three types, so they cannot change one by one.
  if (cast == nullptr || !can_be_retyped(node) || node.is("OneHot")) return impossible;

  Substitution result = impossible;
  for (const Binding& binding : bindings) {
    const bool refused = is_refused(binding);
    // Kernels want their float parameters alike, so those follow the one that was refused.
    const bool follows =
        is_float(binding.dtype) && binding.dtype == first->dtype && !is_setting(node, *first);
    if (!refused && !follows) continue;
    const auto candidates = candidate_types(node, binding);
    const auto chosen = std::ranges::find_if(candidates, [&](const Candidate& candidate) {
      return binding.formal->allows(candidate.dtype) &&
             accepts(node, *binding.formal, candidate.dtype);
    });
    if (chosen != candidates.end() && cast->input(0)->allows(binding.dtype)) {
      result.changes.push_back({binding, chosen->dtype});
      result.exact =
          result.exact && (chosen->exact || fits_as_setting(node, binding, chosen->dtype));
    } else if (refused) {
      return impossible;
    }
  }
  return result;
}

std::string list_refused(const std::vector<Substitution>& substitutions) {
  std::vector<std::pair<DType, std::string_view>> kinds;
  for (const auto& one : substitutions) add_once(kinds, {one.refused, one.node.op()});
  constexpr std::size_t max_shown = 3;
  std::vector<std::string> shown;
  for (const auto& [dtype, op] : std::span(kinds).first(std::min(kinds.size(), max_shown))) {
    shown.push_back(fmt::format("{} {}", dtype, op));
  }
  if (substitutions.size() == 1) return shown.front();
  return fmt::format("{} nodes ({}{})", substitutions.size(), fmt::join(shown, ", "),
                     kinds.size() > max_shown ? " and others" : "");
}

std::string count_nodes(std::size_t count) {
  return fmt::format("{} node{}", count, count == 1 ? "" : "s");
}

std::string list_substitutes(const std::vector<Substitution>& substitutions) {
  std::vector<DType> dtypes;
  for (const auto& one : substitutions) {
    for (const auto& change : one.changes) add_once(dtypes, change.to);
  }
  return fmt::format("{}", fmt::join(dtypes, " and "));
}

}  // namespace onnx_fix
