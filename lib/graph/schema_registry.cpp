#include "lib/graph/schema_registry.h"

#include <onnx/defs/schema.h>

namespace onnx_fix {

const onnx::ISchemaRegistry& schema_registry() { return *onnx::OpSchemaRegistry::Instance(); }

}  // namespace onnx_fix
