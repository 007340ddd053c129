#include "lib/provenance/source_line.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <system_error>
#include <utility>

#include "lib/graph/graph.h"

namespace onnx_fix {
namespace {

constexpr std::string_view stack_trace_key = "pkg.torch.onnx.stack_trace";

/// Whose code a frame is, from the least telling to the most.
enum class FrameOwner : std::uint8_t { torch, package, user };

FrameOwner frame_owner(std::string_view file) {
  std::string path = "/" + std::string(file);
  std::ranges::replace(path, '\\', '/');
  const auto holds = [&](std::string_view part) { return path.find(part) != std::string::npos; };
  // A source build of PyTorch is not under site-packages, and FX's generated code has no file.
  if (holds("-packages/torch/") || holds("/torch/nn/") || holds("/torch/_") ||
      holds("/torch/fx/") || holds("/torch/export/") || holds("<eval_with_key>")) {
    return FrameOwner::torch;
  }
  return holds("/site-packages/") || holds("/dist-packages/") ? FrameOwner::package
                                                              : FrameOwner::user;
}

/// Takes the first line off `text`, and returns it without the blanks around it.
std::string_view take_trimmed_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(text.size(), line.size() + 1));
  const std::size_t first = line.find_first_not_of(" \t\r");
  if (first == std::string_view::npos) return {};
  return line.substr(first, line.find_last_not_of(" \t\r") - first + 1);
}

/// Reads `File "model.py", line 42, in forward`.
std::optional<SourceLine> parse_frame_heading(std::string_view line) {
  constexpr std::string_view opener = "File \"";
  constexpr std::string_view closer = "\", line ";
  if (!line.starts_with(opener)) return std::nullopt;
  line.remove_prefix(opener.size());
  const std::size_t end = line.rfind(closer);
  if (end == std::string_view::npos) return std::nullopt;

  SourceLine frame;
  frame.file = line.substr(0, end);
  line.remove_prefix(end + closer.size());
  const auto parsed = std::from_chars(line.data(), line.data() + line.size(), frame.line);
  if (parsed.ec != std::errc{} || frame.line < 0) return std::nullopt;
  return frame;
}

/// Takes the outermost frame off a stack trace.
std::optional<SourceLine> take_frame(std::string_view& stack_trace) {
  while (!stack_trace.empty()) {
    auto frame = parse_frame_heading(take_trimmed_line(stack_trace));
    if (!frame) continue;
    // Python leaves out the code where it could not read the file.
    std::string_view following = stack_trace;
    const std::string_view code = take_trimmed_line(following);
    if (!parse_frame_heading(code)) frame->code = code;
    return frame;
  }
  return std::nullopt;
}

}  // namespace

std::optional<SourceLine> users_frame(std::string_view stack_trace) {
  std::optional<SourceLine> best;
  FrameOwner best_owner = FrameOwner::package;
  while (auto frame = take_frame(stack_trace)) {
    const FrameOwner owner = frame_owner(frame->file);
    if (owner < best_owner) continue;
    best = std::move(frame);
    best_owner = owner;
  }
  return best;
}

std::optional<SourceLine> innermost_source_line(Node node) {
  std::string_view stack_trace = node.metadata(stack_trace_key);
  std::optional<SourceLine> innermost;
  while (auto frame = take_frame(stack_trace)) {
    if (frame_owner(frame->file) != FrameOwner::torch) innermost = std::move(frame);
  }
  return innermost;
}

std::string innermost_code(Node node) {
  std::string_view stack_trace = node.metadata(stack_trace_key);
  std::string code;
  while (auto frame = take_frame(stack_trace)) code = std::move(frame->code);
  return code;
}

std::optional<SourceLine> source_line(Node node) {
  return users_frame(node.metadata(stack_trace_key));
}

}  // namespace onnx_fix
