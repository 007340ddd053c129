#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string_view>

#include "lib/rewrite/pass_manager.h"

namespace onnx_fix::passes {

/// What a user sees of a fault. docs/rule-index.md has a section for each.
enum class Symptom : std::uint8_t {
  invalid,              ///< The checker rejects the model, or no runtime loads it.
  throws,               ///< It loads, and fails when it runs.
  other_sizes,          ///< It works only at some input sizes.
  wrong_values,         ///< It runs, and gives other values than were meant.
  not_finite,           ///< It overflows, or mishandles NaN or infinity.
  wrong_type_or_shape,  ///< A result has another type or shape than was meant.
  runtime_refuses,      ///< It is valid, and one runtime does not load or run it.
  runtime_miscomputes,  ///< It is valid, and one runtime computes it wrongly.
  portability,          ///< It works, in a form that not every runtime handles.
  requested,            ///< A flag asks for the change.
};

/// Every rule, in the order in which they run.
std::span<const Rule> all_rules();

/// The symptoms that the table gives a rule; empty if there is no such rule.
std::set<Symptom> symptoms_of(std::string_view rule_name);

/// The rules, the lowerings and the built-in profiles.
Pipeline pipeline();

}  // namespace onnx_fix::passes
