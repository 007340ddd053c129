#include "lib/platform/path.h"

#include <algorithm>
#include <cerrno>

#include "lib/platform/folder.h"
#include "lib/platform/temporary.h"
#include "lib/platform/windows/system.h"

namespace onnx_fix::platform {
namespace {

/// A virus scanner or an indexer holds a new file for a moment, and no open file can be replaced.
bool move_patiently(const std::string& from, const std::string& to, DWORD flags) {
  constexpr DWORD longest_pause = 512;
  for (DWORD pause = 1;; pause *= 2) {
    if (succeeded(::MoveFileExW(wide_path(from).c_str(), wide_path(to).c_str(),
                                flags | MOVEFILE_WRITE_THROUGH))) {
      return true;
    }
    if (errno != EACCES && errno != EBUSY) return false;
    if (pause > longest_pause) break;
    ::Sleep(pause);
  }
  // The system says "access denied" both for a file that is open and for one that is read-only.
  const bool is_read_only =
      (::GetFileAttributesW(wide_path(to).c_str()) & FILE_ATTRIBUTE_READONLY) != 0;
  errno = is_read_only ? EACCES : EBUSY;
  return false;
}

}  // namespace

std::optional<FileStatus> file_status(const std::string& path) {
  HANDLE file = open_shared(path, FILE_READ_ATTRIBUTES);
  if (file == INVALID_HANDLE_VALUE) return std::nullopt;
  const FileStatus status = status_of(file);
  ::CloseHandle(file);
  return status;
}

bool is_link(const std::string& path) {
  WIN32_FIND_DATAW entry{};
  HANDLE search = ::FindFirstFileW(wide_path(path).c_str(), &entry);
  if (search == INVALID_HANDLE_VALUE) return false;
  ::FindClose(search);
  // A file in OneDrive is a reparse point too, but names no other file.
  return (entry.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 &&
         IsReparseTagNameSurrogate(entry.dwReserved0);
}

std::optional<std::string> real_path(const std::string& path) {
  HANDLE file = open_shared(path, FILE_READ_ATTRIBUTES);
  if (file == INVALID_HANDLE_VALUE) return std::nullopt;
  std::wstring wide(::GetFinalPathNameByHandleW(file, nullptr, 0, 0), L'\0');
  wide.resize(::GetFinalPathNameByHandleW(file, wide.data(), static_cast<DWORD>(wide.size()), 0));
  ::CloseHandle(file);
  // Some virtual drives do not say, and have no links either.
  std::string real = to_utf8(wide.empty() ? wide_path(path) : wide);
  std::ranges::replace(real, '\\', '/');
  if (real.starts_with("//?/UNC/")) return "/" + real.substr(7);
  return real.starts_with("//?/") ? real.substr(4) : real;
}

std::string comparable_path(std::string path) {
  std::ranges::replace(path, '\\', '/');
  std::wstring wide = to_wide(path);
  ::CharUpperBuffW(wide.data(), static_cast<DWORD>(wide.size()));
  return to_utf8(wide);
}

std::optional<std::vector<FolderEntry>> entries_of(const std::string& folder) {
  WIN32_FIND_DATAW entry{};
  HANDLE search = ::FindFirstFileW(wide_path(join_path(folder, "*")).c_str(), &entry);
  if (!succeeded(search != INVALID_HANDLE_VALUE)) return std::nullopt;
  std::vector<FolderEntry> entries;
  do {
    std::string name = to_utf8(entry.cFileName);
    if (name != "." && name != "..")
      entries.push_back(
          {std::move(name), (entry.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0});
  } while (::FindNextFileW(search, &entry));
  const bool is_whole = succeeded(::GetLastError() == ERROR_NO_MORE_FILES);
  ::FindClose(search);
  return is_whole ? std::optional(std::move(entries)) : std::nullopt;
}

void create_folder(const std::string& path, const std::string& label) {
  const Uninterrupted hold;
  if (!succeeded(::CreateDirectoryW(wide_path(path).c_str(), nullptr))) fail_to_write(label);
}

void rename_over(const std::string& from, const std::string& to) {
  const Uninterrupted hold;
  if (!move_patiently(from, to, MOVEFILE_REPLACE_EXISTING)) fail_to_write(to);
}

bool rename_unless_taken(const std::string& from, const std::string& to) {
  if (move_patiently(from, to, 0)) return true;
  if (errno == EEXIST) return false;
  fail_to_write(to);
}

// The moves above write through.
void sync_folder(const std::string& /*path*/) {}

}  // namespace onnx_fix::platform
