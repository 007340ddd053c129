#pragma once

namespace onnx {
class ISchemaRegistry;
}

namespace onnx_fix {

/// Where every lookup of an ONNX schema goes, ONNX's checker and inference included.
const onnx::ISchemaRegistry& schema_registry();

}  // namespace onnx_fix
