#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace onnx_fix {

class Node;

/// A line of the user's Python.
struct SourceLine {
  std::string file;
  int line = 0;
  std::string code;
  bool operator==(const SourceLine&) const = default;
};

/// The innermost frame of a Python stack trace that is the user's own. Failing that, the innermost
/// of an installed package other than PyTorch.
std::optional<SourceLine> users_frame(std::string_view stack_trace);
/// `users_frame` of the stack trace that the exporter recorded on the node.
std::optional<SourceLine> source_line(Node node);
/// The innermost frame of that stack trace outside PyTorch, whether the user's or a package's.
std::optional<SourceLine> innermost_source_line(Node node);
/// The code in the innermost frame of that stack trace, whoever wrote it; empty if none is
/// recorded.
std::string innermost_code(Node node);

}  // namespace onnx_fix
