#include "lib/validate/onnx_accepts.h"

#include "lib/graph/edit.h"
#include "lib/graph/protos.h"
#include "lib/validate/checks.h"

namespace onnx_fix {

bool onnx_accepts(Model& model) {
  edit::sync_proto(model);
  return run_onnx_checks(proto_of(model), model).ran_inference;
}

}  // namespace onnx_fix
