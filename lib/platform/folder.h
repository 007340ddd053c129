#pragma once

#include <optional>
#include <string>
#include <vector>

namespace onnx_fix::platform {

struct FolderEntry {
  std::string name;
  /// A link to a folder counts.
  bool is_folder = false;
};

/// In no order. Nothing if the folder cannot be read, and errno says why. Use this and not
/// std::filesystem, which with MinGW lists the working folder in place of one with a long path.
std::optional<std::vector<FolderEntry>> entries_of(const std::string& folder);

/// The paths of those entries, sorted. Empty if the folder cannot be read.
std::vector<std::string> paths_in(const std::string& folder);

bool is_folder(const std::string& path);

}  // namespace onnx_fix::platform
