#include "lib/io/strip_source.h"

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>

namespace onnx_fix::io {
namespace {

struct TraceFrame {
  std::string path;
  std::string_view line;
};

/// The digits after `opener`, which follows the path and is followed by them and by `closer`.
std::optional<TraceFrame> split_frame(std::string_view text, std::string_view opener,
                                      std::string_view closer) {
  for (auto at = text.find(opener); at != std::string_view::npos; at = text.find(opener, at + 1)) {
    const std::string_view rest = text.substr(at + opener.size());
    const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789"));
    if (digits.empty() || !rest.substr(digits.size()).starts_with(closer)) continue;
    TraceFrame frame{std::string(text.substr(0, at)), digits};
    std::ranges::replace(frame.path, '\\', '/');
    return frame;
  }
  return std::nullopt;
}

/// Reads `File "/a/model.py", line 42, in forward`.
std::optional<TraceFrame> python_frame(std::string_view text) {
  constexpr std::string_view opener = "File \"";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(' ')));
  if (!text.starts_with(opener)) return std::nullopt;
  return split_frame(text.substr(opener.size()), "\", line ", "");
}

/// Reads `/a/model.py(42): forward`, as the TorchScript exporter writes it when it is verbose.
std::optional<TraceFrame> traced_frame(std::string_view text) {
  if (auto frame = python_frame(text)) return frame;
  return split_frame(text, "(", "): ");
}

/// Without its folder, a file of PyTorch would pass for the user's.
bool is_in_pytorch(const std::string& path) {
  const auto holds = [&](std::string_view part) { return ("/" + path).find(part) != path.npos; };
  return holds("-packages/torch/") || holds("/torch/nn/") || holds("/torch/_") ||
         holds("/torch/fx/") || holds("/torch/export/") || holds("<eval_with_key>");
}

/// Nothing if the text has no frame.
std::optional<std::string> stripped_trace(std::string_view trace, auto read_frame) {
  std::optional<std::string> kept;
  for (const auto line : std::views::split(trace, '\n')) {
    const auto frame = read_frame(std::string_view(line.begin(), line.end()));
    if (!frame) continue;
    if (!kept) kept.emplace();
    if (is_in_pytorch(frame->path)) continue;
    *kept += fmt::format("File \"{}\", line {}\n", frame->path.substr(frame->path.rfind('/') + 1),
                         frame->line);
  }
  return kept;
}

bool replace_text(std::string& text, const std::string& stripped) {
  return std::exchange(text, stripped) != stripped;
}

int strip_nodes(google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes) {
  int count = 0;
  for (onnx::NodeProto& node : nodes) {
    bool changed = false;
    for (onnx::StringStringEntryProto& entry : *node.mutable_metadata_props()) {
      if (entry.key() != "pkg.torch.onnx.stack_trace") continue;
      changed |= replace_text(*entry.mutable_value(),
                              stripped_trace(entry.value(), python_frame).value_or(""));
    }
    if (const auto trace = stripped_trace(node.doc_string(), traced_frame)) {
      changed |= replace_text(*node.mutable_doc_string(), *trace);
    }
    count += changed ? 1 : 0;
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) count += strip_nodes(*attribute.mutable_g()->mutable_node());
      for (onnx::GraphProto& graph : *attribute.mutable_graphs()) {
        count += strip_nodes(*graph.mutable_node());
      }
    }
  }
  return count;
}

}  // namespace

int strip_source(onnx::ModelProto& model) {
  int count = strip_nodes(*model.mutable_graph()->mutable_node());
  for (onnx::FunctionProto& function : *model.mutable_functions()) {
    count += strip_nodes(*function.mutable_node());
  }
  return count;
}

}  // namespace onnx_fix::io
