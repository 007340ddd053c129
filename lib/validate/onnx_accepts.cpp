#include "lib/validate/onnx_accepts.h"

#include "lib/graph/edit.h"
#include "lib/graph/internal.h"
#include "lib/validate/checks.h"

namespace onnx_fix {

bool onnx_accepts(Model& model) {
  edit::sync_proto(model);
  onnx::ModelProto copy = *model.data().proto;
  return run_onnx_checks(copy, model).ran_inference;
}

}  // namespace onnx_fix
