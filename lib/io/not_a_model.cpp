#include "lib/io/not_a_model.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>

#include "lib/io/limits.h"

namespace onnx_fix::io {
namespace {

using namespace std::string_view_literals;

struct FileSignature {
  std::size_t offset;
  std::string_view magic;
  std::string_view explanation;
};

constexpr std::string_view compressed_file =
    "a compressed file or archive, not an ONNX model. Unpack it first";

constexpr std::array<FileSignature, 15> file_signatures{{
    {0, "version https://git-lfs",
     "a Git LFS pointer, not the model itself. Fetch the model with `git lfs pull`"},
    {0, "PK\x03\x04",
     "a zip archive, such as a PyTorch checkpoint, not an ONNX model. Export a checkpoint with "
     "torch.onnx.export, or unpack the archive"},
    {8, "{\"",
     "a safetensors file, which holds weights but no graph. Load them into the model and export "
     "it with torch.onnx.export"},
    {0, "\x80\x02\x8a\x0a",
     "a PyTorch checkpoint in the old pickle format, not an ONNX model. Load it and export the "
     "model with torch.onnx.export"},
    {0, "GGUF", "a GGUF model, not an ONNX model. Export the original model to ONNX"},
    {4, "ORTM", "a model in ONNX Runtime's own format. Repair the .onnx file that it came from"},
    {4, "TFL3", "a TensorFlow Lite model, not an ONNX model. Convert it to ONNX first"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model, not an ONNX model. Convert it first"},
    {0, "\x93NUMPY", "a NumPy array, not an ONNX model. Name the model's .onnx file"},
    {0, "\x1f\x8b", compressed_file},
    {0, "\x28\xb5\x2f\xfd", compressed_file},
    {0, "\xfd\x37zXZ", compressed_file},
    {0, "BZh", compressed_file},
    {257, "ustar", compressed_file},
    {0, "\0\0\0\0\0\0\0\0"sv,
     "not an ONNX model: it starts with zeros, as an unfinished download does. Download or copy "
     "it again"},
}};

bool is_plain_text(std::string_view head) {
  return std::ranges::all_of(head,
                             [](unsigned char c) { return c >= ' ' || std::isspace(c) != 0; });
}

std::string_view explain_text(std::string head) {
  std::ranges::transform(head, head.begin(), [](unsigned char c) { return std::tolower(c); });
  const auto holds = [&](std::string_view word) { return head.find(word) != std::string::npos; };
  if (holds("<!doctype") || holds("<html") || holds("<head") || holds("<?xml")) {
    return "a web page (HTML or XML), not an ONNX model. Download the file itself, from its raw "
           "or \"resolve\" link";
  }
  if (holds("ir_version") || holds("irversion")) {
    return "an ONNX model written as text. Convert it to the binary form with onnx.load and "
           "onnx.save";
  }
  return "text, not an ONNX model. If it was downloaded, it may hold the server's error message";
}

std::optional<std::string_view> explain_other_format(std::string_view head) {
  for (const auto& [offset, magic, explanation] : file_signatures) {
    if (offset < head.size() && head.substr(offset).starts_with(magic)) return explanation;
  }
  if (head.size() > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5) {
    return "a Python pickle, not an ONNX model. Load it and export the model to ONNX";
  }
  if (is_plain_text(head)) return explain_text(std::string(head));
  return std::nullopt;
}

/// Writers put the fields in order, so a model starts with ir_version, or failing that with its
/// producer or its graph.
bool starts_like_model(std::string_view head) {
  return "\x08\x12\x3a"sv.find(head.front()) != std::string_view::npos;
}

}  // namespace

std::string explain_not_a_model(Source& file, const Malformed* fault) {
  if (file.size() == 0) return "the file is empty. Export or download the model again";
  constexpr std::size_t head_bytes = 512;
  const std::string_view head = file.peek({0, file.size()}, head_bytes).substr(0, head_bytes);
  if (const auto other = explain_other_format(head)) return fmt::format("this is {}", *other);
  if (!starts_like_model(head)) {
    return "this is not an ONNX model. Name the model's .onnx file, not its data or a checkpoint";
  }
  if (fault == nullptr) {
    return "the file holds no graph: it is truncated, or is other protobuf data such as a single "
           "tensor. Export or download the model again";
  }
  if (fault->needed_end > file.size()) {
    return fmt::format(
        "the file is truncated: it has {} bytes and needs at least {}. Download or copy it again",
        fmt::group_digits(file.size()), fmt::group_digits(fault->needed_end));
  }
  if (fault->at < file.size()) {
    return fmt::format(
        "the file is damaged, or is not an ONNX model: {}. Download or copy it again, in binary "
        "mode",
        fault->what());
  }
  return fmt::format(
      "protobuf cannot parse the file: it is damaged, or its types and subgraphs are nested past "
      "the limit of {} messages. Export or download it again",
      limits::message_depth);
}

}  // namespace onnx_fix::io
