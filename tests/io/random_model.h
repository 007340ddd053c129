#pragma once

#include <cstddef>
#include <random>
#include <string>

namespace onnx_fix::testing {

struct RandomModel {
  std::string bytes;
  std::size_t tensors = 0;
};

/// Valid protobuf, though no valid model, with sound tensors of every type and encoding in every
/// place that onnx.proto has for one.
RandomModel random_model(std::mt19937& random);

/// The model as another writer might have put it, or nearly: fields shuffled, repeated, split,
/// unpacked and padded, with unknown ones between them. Protobuf still parses it.
std::string scrambled(const std::string& model, std::mt19937& random);

std::string as_protobuf_writes_it(const std::string& model);

}  // namespace onnx_fix::testing
