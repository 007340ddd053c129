#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lib/graph/model.h"

// Opset imports and the IR version. `root` is the main graph or a function, which each have their
// own imports. After an edit, the caller must infer the types again.

namespace onnx_fix {

struct Import {
  std::string domain;  // empty for ONNX's own, however the file spells it
  std::int64_t version = 0;
};

std::vector<Import> imports(Graph root);

/// While this object lives, nodes are built for another opset of ONNX's own domain. The graph must
/// import that domain. Existing nodes keep their schemas and types.
class OpsetPreview {
 public:
  OpsetPreview(Graph root, int opset);
  OpsetPreview(const OpsetPreview&) = delete;
  OpsetPreview& operator=(const OpsetPreview&) = delete;
  ~OpsetPreview();

 private:
  Graph root_;
  std::vector<Import> original_;
};

/// Whether the type is known to be `optional(…)`.
bool is_optional(Value value);

/// The element type of a tensor, or of the tensors inside a sequence or an optional.
DType innermost_dtype(Value value);

/// The release of ONNX that this build knows, such as "1.24.0".
std::string_view onnx_release();
std::int64_t newest_ir_version();
/// The IR version that was current when an opset of ONNX's own domain came out.
std::int64_t ir_version_of_opset(int opset);

struct IrNeed {
  /// Above `newest_ir_version()` for content that ONNX does not define.
  std::int64_t version = 3;
  std::string content = "its opset import";
};
/// The oldest IR version whose readers understand the model. Metadata does not count, since a
/// reader may skip it.
IrNeed needed_ir_version(const Model& model);

namespace edit {
/// Adds the import if there is none.
void set_import(Graph root, std::string_view domain, int version);
void remove_import(Graph root, std::string_view domain);
void set_ir_version(Model& model, std::int64_t version);
}  // namespace edit

}  // namespace onnx_fix
