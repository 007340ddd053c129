#pragma once

#include <string>

#include "lib/data/interface.h"
#include "lib/graph/model.h"
#include "lib/io/model_file.h"

namespace onnx_fix::verify {

/// An index, and the file that holds its proto and its weights.
struct ModelView {
  const Model& model;
  io::ModelFile& file;
};

/// A model file that is to be run. Throws Error.
class OpenModel {
 public:
  explicit OpenModel(const std::string& path);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] Graph graph() const { return model_.main_graph(); }
  [[nodiscard]] ModelView view() const { return {model_, file_}; }
  [[nodiscard]] const Interface& interface() const { return interface_; }
  [[nodiscard]] bool computes_in_float16() const { return computes_in_float16_; }

 private:
  std::string path_;
  mutable io::ModelFile file_;
  Model model_;
  Interface interface_;
  bool computes_in_float16_ = false;
};

}  // namespace onnx_fix::verify
