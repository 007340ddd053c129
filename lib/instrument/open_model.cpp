#include "lib/instrument/open_model.h"

#include "lib/graph/infer/infer.h"
#include "lib/instrument/float16.h"

namespace onnx_fix::verify {

// Links to external data were already checked against the user's setting when the model was read.
OpenModel::OpenModel(const std::string& path)
    : path_(path),
      file_(path, {.follow_data_links = true}),
      model_(file_.proto(), &file_),
      interface_(interface_of(file_.proto())) {
  infer::load(model_);
  computes_in_float16_ = !float16_values(model_).empty();
}

}  // namespace onnx_fix::verify
