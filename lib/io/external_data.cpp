#include "lib/io/external_data.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "lib/platform/error.h"

namespace onnx_fix::io {
namespace {

std::uint64_t parse_byte_count(const ExternalTensor& tensor, std::string_view key,
                               std::string_view text) {
  if (text.empty()) return 0;
  std::int64_t count = -1;
  const char* const stop = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
  if (stop == std::to_address(text.end()) && count >= 0) return count;
  throw Error(fmt::format(
      R"(tensor "{}" has the {} "{}" in {}, which is not a number of bytes. Export the model again)",
      tensor.name, key, text, data_label(tensor.location)));
}

/// As in ONNX Runtime, a length that is absent or 0 follows from the shape.
Range claimed_range(const ExternalTensor& tensor) {
  const std::uint64_t offset = parse_byte_count(tensor, "offset", tensor.offset);
  const std::uint64_t length = parse_byte_count(tensor, "length", tensor.length);
  if (length != 0 && tensor.raw_bytes && length != *tensor.raw_bytes) {
    throw Error(fmt::format(
        "tensor \"{}\" has the length {} in {}, but its type and shape take {} bytes. Export the "
        "model again",
        tensor.name, length, data_label(tensor.location), *tensor.raw_bytes));
  }
  return {offset, offset + tensor.raw_bytes.value_or(length)};
}

void require_relative_location(const ExternalTensor& tensor, const std::string& normal) {
  if (tensor.location.empty() || tensor.location.find('\0') != std::string_view::npos) {
    throw Error(fmt::format("tensor \"{}\" is external, but names no file. Export the model again",
                            tensor.name));
  }
  const bool absolute =
      platform::has_root(normal) || platform::has_root(std::string(tensor.location));
  if (!absolute && normal != ".." && !normal.starts_with("../")) return;
  throw Error(fmt::format(
      "{} {}, so it was not read. Save the model with its data in or under its own folder",
      data_label(tensor.location),
      absolute ? "has an absolute path" : "is outside the model's folder"));
}

/// A download that fetched a pointer file in place of the data is a likelier cause than a damaged
/// file.
bool is_lfs_pointer(const platform::InputFile& file) {
  constexpr std::string_view start = "version https://git-lfs";
  Source source(file);
  return source.peek({0, source.size()}, start.size()).starts_with(start);
}

}  // namespace

std::string data_label(std::string_view location) {
  return fmt::format("data file \"{}\"", location);
}

ExternalData::ExternalData(const std::string& model_path, bool follow_links)
    : model_path_(model_path), follow_links_(follow_links) {}

FoundFile ExternalData::find(const ExternalTensor& tensor) const {
  const std::string location = platform::normal_path(std::string(tensor.location));
  require_relative_location(tensor, location);
  const std::string label = data_label(tensor.location);
  const std::string folder = platform::folder_of(model_path_);
  const std::string expected = platform::join_path(folder, location);
  const auto path = platform::real_path(expected);
  if (!path && location.find('\\') != std::string::npos) {
    throw Error(fmt::format(
        "{} has a backslash in its location, which separates folders only on Windows. Save the "
        "model again with \"/\" there, or with its data file beside it",
        label));
  }
  if (!path) {
    throw Error(fmt::format(
        "{} is missing ({}: {}). It holds the model's weights: copy or download it along with the "
        "model",
        label, expected, platform::last_failure()));
  }

  // In a Hugging Face cache, the model and its data are both links into one folder of blobs.
  const auto own_folder = platform::real_path(folder);
  const auto model = platform::real_path(model_path_);
  if (!follow_links_ && !(own_folder && platform::is_within(*path, *own_folder)) &&
      !(model && platform::is_within(*path, platform::folder_of(*model)))) {
    throw Error(fmt::format(
        "{} is a link that leads outside the model's folder, to {}, so it was not read. If you "
        "trust it, pass --follow-data-links",
        label, *path));
  }
  return {*path, platform::InputFile(*path, label).status()};
}

void ExternalData::add(const ExternalTensor& tensor) {
  auto file = files_.find(tensor.location);
  if (file == files_.end()) file = files_.emplace(tensor.location, find(tensor)).first;
  const std::uint64_t size = file->second.status.size;
  const Range range = claimed_range(tensor);
  if (range.end <= size) return;
  if (is_lfs_pointer(*open(tensor.location))) {
    throw Error(fmt::format("{} is a Git LFS pointer. Fetch the weights with `git lfs pull`",
                            data_label(tensor.location)));
  }
  throw Error(fmt::format(
      "{} is too short: it has {} bytes, and tensor \"{}\" ends at {}. It is truncated or belongs "
      "to another model: download or copy it again",
      data_label(tensor.location), fmt::group_digits(size), tensor.name,
      fmt::group_digits(range.end)));
}

std::unique_ptr<platform::InputFile> ExternalData::open(std::string_view location) const {
  const auto found = files_.find(location);
  if (found == files_.end()) throw InternalError("a tensor names a data file that is new");
  auto file = std::make_unique<platform::InputFile>(found->second.path, data_label(location));
  file->require_version(found->second.status);
  return file;
}

bool ExternalData::stream(const ExternalTensor& tensor, const TensorStore::Sink& sink) const {
  if (!tensor.raw_bytes) return false;
  const auto file = open(tensor.location);
  Source source(*file);
  stream_raw(source, claimed_range(tensor), sink);
  return true;
}

}  // namespace onnx_fix::io
