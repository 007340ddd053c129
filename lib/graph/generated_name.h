#pragma once

#include <string_view>

namespace onnx_fix {

/// A new name ends in this marker and a number above any in the file, so it is unique without a
/// lookup.
inline constexpr std::string_view name_marker = "_fix_";

/// Whether a repair made up this name. Unlike metadata, names survive optimizers.
inline bool is_generated_name(std::string_view name) {
  const auto marker = name.rfind(name_marker);
  return marker != std::string_view::npos &&
         name.find_first_not_of("0123456789", marker + name_marker.size()) ==
             std::string_view::npos;
}

}  // namespace onnx_fix
