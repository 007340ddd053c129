#include "lib/graph/corrections.h"

#include "lib/graph/detail/data.h"

namespace onnx_fix {

bool corrects_results(Node node) { return node && node.data()->corrects_results; }

}  // namespace onnx_fix
