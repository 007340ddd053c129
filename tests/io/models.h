#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lib/io/model_file.h"
#include "tests/support/files.h"

namespace onnx_fix::testing {

using Catch::Matchers::ContainsSubstring;
using Names = std::vector<std::string>;

/// Bytes with no short period, so that a range in the wrong place shows.
std::string weights(std::size_t size);

/// A model with one uint8 initializer, which is its output, and a negative axis to repair.
std::string inline_model(const std::string& raw);

struct ExternalWeight {
  std::string location;
  std::string offset;
  std::int64_t size = 64;
  std::string length;
};
/// The same with an external initializer for each entry.
std::string external_model(const std::vector<ExternalWeight>& tensors);

/// What the file's store gives for the initializer at `index`.
std::string streamed(io::ModelFile& file, int index = 0);
/// Changes the model as a repair would.
void edit_model(io::ModelFile& file);

/// The tag and length of a protobuf field, and the whole field.
std::string field_head(unsigned number, std::uint64_t length);
std::string wire_field(unsigned number, std::string_view body);

}  // namespace onnx_fix::testing
