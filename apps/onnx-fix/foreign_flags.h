#pragma once

#include <string_view>

// Words that other tools take and onnx-fix does not.

namespace onnx_fix::cli {

/// What to type in place of such a flag or command, as a sentence; empty for any other word.
std::string_view advice_on_foreign_flag(std::string_view word);

}  // namespace onnx_fix::cli
