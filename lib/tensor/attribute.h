#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "lib/tensor/tensor.h"

namespace onnx_fix {

using AttrValue = std::variant<std::int64_t, float, std::string, Ints, std::vector<float>,
                               std::vector<std::string>, Tensor>;

struct Attr {
  std::string name;
  AttrValue value;
};
using Attrs = std::vector<Attr>;

}  // namespace onnx_fix
