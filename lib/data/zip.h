#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace onnx_fix::verify {

struct ZipMember {
  std::string name;
  std::string bytes;
};

/// Stored and deflated members, with or without ZIP64. Throws Error.
std::vector<ZipMember> read_zip(std::string_view archive);

}  // namespace onnx_fix::verify
