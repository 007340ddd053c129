#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

namespace onnx_fix::verify {

/// The value of a dimension's name where exporters write it as an expression: "2*s0 + 1",
/// "past + length", "(s1//2)". Nothing for any other text.
std::optional<std::int64_t> evaluate_size(
    std::string_view expression, const std::function<std::int64_t(std::string_view)>& size_of_name);

}  // namespace onnx_fix::verify
