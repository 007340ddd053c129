#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Paths are in UTF-8. Windows takes either separator, and what is built here has only "/".

namespace onnx_fix::platform {

#ifdef _WIN32
inline constexpr std::string_view separators = "/\\";
#else
inline constexpr std::string_view separators = "/";
#endif

struct FileStatus {
  enum class Kind : std::uint8_t { regular, folder, other };
  Kind kind = Kind::other;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  std::int64_t modified_seconds = 0;
  std::int64_t modified_nanoseconds = 0;
  unsigned permissions = 0;
  unsigned owner = 0;
  unsigned group = 0;
  bool has_holes = false;

  [[nodiscard]] bool same_file(const FileStatus& other) const;
  /// The same file, and not written to in between.
  [[nodiscard]] bool same_version(const FileStatus& other) const;
};

/// Follows links. Nothing if the path cannot be reached.
std::optional<FileStatus> file_status(const std::string& path);
/// A junction of Windows counts.
bool is_link(const std::string& path);
/// Absolute and free of links. Nothing if the path cannot be reached, and errno says why.
std::optional<std::string> real_path(const std::string& path);

/// "." for a bare name.
std::string folder_of(const std::string& path);
std::string name_of(const std::string& path);
std::string join_path(std::string_view folder, std::string_view relative);
/// Without `.`, doubled slashes, or a `..` that follows a name. Looks at no file.
std::string normal_path(const std::string& path);
/// Whether it starts at a root, a drive or a server.
bool has_root(const std::string& path);
/// Absolute, and free of links as far as it exists.
std::string resolved_path(const std::string& path);
/// Equal for two real paths that the system's usual file system takes for one.
std::string comparable_path(std::string path);
/// Whether `path` is under `folder`; both are real paths.
bool is_within(std::string_view path, std::string_view folder);

/// The system's message for errno.
std::string last_failure();
/// Throws an Error that describes errno, with advice that fits the cause.
[[noreturn]] void fail_to_write(const std::string& path);

/// These throw Error.
void create_folders(const std::string& path);
/// Creates one folder. A failure is reported as a failure to write `label`.
void create_folder(const std::string& path, const std::string& label);
void rename_over(const std::string& from, const std::string& to);
/// Returns false, without renaming, if `to` exists.
bool rename_unless_taken(const std::string& from, const std::string& to);
/// Makes a rename within the folder survive a power cut, where the file system can.
void sync_folder(const std::string& path);

}  // namespace onnx_fix::platform
