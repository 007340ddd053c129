#pragma once

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "lib/graph/infer/infer.h"
#include "lib/sizes/sizes.h"
#include "tests/support/model_text.h"

namespace onnx_fix::testing {

/// A model in memory, with its sizes.
class Inferred {
 public:
  explicit Inferred(onnx::ModelProto given) : proto(std::move(given)), model(proto) {
    infer::load(model);
  }
  /// From the text of a graph and its functions.
  explicit Inferred(std::string_view text)
      : Inferred(parse_model(
            fmt::format("<ir_version: 10, opset_import: [\"\" : 20, \"local\" : 1]>\n{}", text))) {}

  [[nodiscard]] const sizes::Sizes& sizes() const { return sizes::of(model); }
  [[nodiscard]] sizes::Size symbol(std::string_view name) const {
    return size_of(std::ranges::find(sizes().input_sizes(), name, [](const auto& size) {
                     return std::string_view(size.symbol->name);
                   })->symbol);
  }
  [[nodiscard]] Value value(std::string_view name) const { return model.main_graph().find(name); }
  [[nodiscard]] std::string shape(std::string_view name) const {
    const auto& dims = sizes().dims(value(name));
    return dims ? dims_text(*dims) : "?";
  }

  onnx::ModelProto proto;
  Model model;
};

}  // namespace onnx_fix::testing
