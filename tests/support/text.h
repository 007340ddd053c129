#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace onnx_fix::testing {

std::string_view trim(std::string_view text);
/// The trimmed text before and after the first `separator`. Without one, all of it is before.
std::pair<std::string_view, std::string_view> cut(std::string_view text,
                                                  std::string_view separator);
/// The trimmed pieces that are not empty.
std::vector<std::string> split(std::string_view text, std::string_view separator);
/// Every line as it stands, without its line break.
std::vector<std::string> lines(std::string_view text);

}  // namespace onnx_fix::testing
