#pragma once

namespace onnx {
class ISchemaRegistry;
}

namespace onnx_fix {

/// The registry for every lookup of a schema, including those by ONNX's checker and inference.
const onnx::ISchemaRegistry& schema_registry();

}  // namespace onnx_fix
