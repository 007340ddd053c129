#include "lib/tensor/read_number.h"

#include <absl/strings/charconv.h>

namespace onnx_fix {

std::from_chars_result read_number(const char* first, const char* last, double& number) {
  const auto [end, error] = absl::from_chars(first, last, number);
  return {end, error};
}

}  // namespace onnx_fix
