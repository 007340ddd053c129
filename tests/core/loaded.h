#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lib/rewrite/pass_manager.h"

namespace onnx_fix::testing {

/// A model in memory, from the text of its graph and functions, at opset 18.
class Loaded {
 public:
  explicit Loaded(std::string_view text, int opset = 18);
  ~Loaded();

  [[nodiscard]] Model& model() const { return *model_; }
  /// By name, in any graph.
  [[nodiscard]] Value value(std::string_view name) const;
  [[nodiscard]] std::string type_of(std::string_view name) const;
  [[nodiscard]] std::string listing() const;
  [[nodiscard]] RunResult run(const std::vector<Rule>& rules = {},
                              const Settings& settings = {}) const;

 private:
  std::unique_ptr<onnx::ModelProto> proto_;
  std::unique_ptr<Model> model_;
};

}  // namespace onnx_fix::testing
