#pragma once

#include <cstddef>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "lib/graph/model.h"

namespace onnx_fix {

/// The graphs by the operators that they hold, as a `Model::analysis`. A model may have thousands
/// of small subgraphs, and most rules have nothing to see in them.
class GraphIndex {
 public:
  explicit GraphIndex(const Model& model);

  /// In the order of `Model::graphs`, and always with the main graph. No operators select all.
  [[nodiscard]] std::vector<Graph> holding(const std::vector<std::string_view>& ops) const;

 private:
  std::vector<Graph> graphs_;
  std::unordered_map<std::string_view, std::vector<std::size_t>> positions_;
};

}  // namespace onnx_fix
