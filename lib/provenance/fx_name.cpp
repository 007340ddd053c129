#include "lib/provenance/fx_name.h"

#include <cstddef>

namespace onnx_fix::torch {

std::string_view name_stem(std::string_view name) {
  const std::size_t last = name.find_last_not_of("0123456789");
  const bool numbered =
      last != std::string_view::npos && last + 1 < name.size() && name[last] == '_';
  return numbered ? name.substr(0, last) : name;
}

bool names_conversion(std::string_view name) {
  // By prefix, since a branch's outputs have the branch's name appended.
  return name.starts_with("_to_copy") || name.starts_with("convert_element_type") ||
         name.starts_with("type_as") || name_stem(name) == "to";
}

bool names_promotion(std::string_view name) {
  return name_stem(name) == "convert_element_type_default";
}

}  // namespace onnx_fix::torch
