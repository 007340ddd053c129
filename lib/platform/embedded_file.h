#pragma once

// The files that cmake/Embed.cmake writes are rebuilt whenever a text changes, so this includes
// nothing.

namespace onnx_fix {

/// A text file in the binary. A list of them ends at an entry without a name.
struct EmbeddedFile {
  /// Without the folder and the extension.
  const char* name;
  const char* text;
};

}  // namespace onnx_fix
