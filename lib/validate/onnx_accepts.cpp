#include "lib/validate/onnx_accepts.h"

#include "lib/graph/detail/data.h"
#include "lib/graph/edit.h"
#include "lib/validate/checks.h"

namespace onnx_fix {

bool onnx_accepts(Model& model) {
  edit::sync_proto(model);
  return run_onnx_checks(*model.data().proto, model).ran_inference;
}

}  // namespace onnx_fix
