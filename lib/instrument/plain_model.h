#pragma once

#include <string>
#include <string_view>

#include "lib/data/array.h"
#include "lib/platform/temporary.h"

namespace onnx_fix::verify {

/// A temporary model of one node from "x" to "y", which any runtime that works at all can run.
class PlainModel {
 public:
  /// `op` is Add, Sub, Mul or Relu. Throws Error.
  PlainModel(std::string_view op, int opset, int ir_version);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const DataSet& data() const { return data_; }

 private:
  platform::Temporaries temporaries_;
  std::string path_;
  DataSet data_;
};

}  // namespace onnx_fix::verify
