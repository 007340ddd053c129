#include "lib/platform/temporary.h"

#include <fmt/format.h>

#include <filesystem>
#include <random>
#include <ranges>
#include <vector>

#include "lib/platform/ending.h"
#include "lib/platform/error.h"
#include "lib/platform/path.h"

namespace onnx_fix::platform {
namespace {

struct TemporaryEntry {
  const Temporaries* owner;
  std::intptr_t process;
  std::string path;
  bool is_tree = false;

  void remove() const {
    if (process == process_id()) remove_path(path, is_tree);
  }
};

// The list is changed only while signals are blocked. It is never destroyed, since a signal may
// arrive during exit.
std::vector<TemporaryEntry>* const temporary_entries = new std::vector<TemporaryEntry>;

}  // namespace

Temporaries::~Temporaries() {
  const Uninterrupted hold;
  for (const TemporaryEntry& entry : std::views::reverse(*temporary_entries)) {
    if (entry.owner == this) entry.remove();
  }
  std::erase_if(*temporary_entries, [&](const auto& entry) { return entry.owner == this; });
}

std::string Temporaries::new_name(const std::string& folder) {
  std::random_device random;
  std::string path =
      join_path(folder, fmt::format(".onnx-fix-{:08x}{:08x}.tmp", random(), random()));
  add(path);
  return path;
}

std::string Temporaries::new_folder() {
  const Uninterrupted hold;
  std::error_code error;
  const std::filesystem::path parent = std::filesystem::temp_directory_path(error);
  std::string path = error ? "" : new_name(std::filesystem::absolute(parent).generic_string());
  if (error || !create_private_folder(path))
    throw Error(fmt::format("a temporary folder cannot be made. Point {} at a folder with room",
                            temporary_variable));
  temporary_entries->back().is_tree = true;
  return path;
}

void Temporaries::add(const std::string& path) {
  const Uninterrupted hold;
  clean_up_on_signal();
  temporary_entries->push_back({this, process_id(), path});
}

void remove_temporaries() {
  for (const TemporaryEntry& entry : std::views::reverse(*temporary_entries)) entry.remove();
}

}  // namespace onnx_fix::platform
