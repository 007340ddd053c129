#pragma once

#include <optional>
#include <string>

namespace onnx_fix {

class Node;

/// A line of the user's Python.
struct SourceLine {
  std::string file;
  int line = 0;
  std::string code;
};

/// The innermost frame of the node's stack trace that is the user's own.
std::optional<SourceLine> source_line(Node node);

}  // namespace onnx_fix
