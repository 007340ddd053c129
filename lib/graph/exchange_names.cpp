#include "lib/graph/exchange_names.h"

#include "lib/graph/internal.h"

namespace onnx_fix::edit {

void exchange_names(Node a, Node b) {
  a.data()->proto->mutable_name()->swap(*b.data()->proto->mutable_name());
}

}  // namespace onnx_fix::edit
