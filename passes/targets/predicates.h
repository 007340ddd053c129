#pragma once

#include <map>
#include <string_view>

#include "lib/legalize/limit.h"

namespace onnx_fix::passes {

/// The conditions that a limit can name with `when`, for what its other keys cannot say.
std::map<std::string_view, Predicate> limit_predicates();
/// The names in stored profiles that stand for other keys, with the text of those.
std::map<std::string_view, std::string_view> limit_shorthands();

}  // namespace onnx_fix::passes
