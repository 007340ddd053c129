#include "lib/platform/windows/system.h"

#include <cerrno>
#include <system_error>

namespace onnx_fix::platform {

std::wstring to_wide(std::string_view text) {
  std::wstring wide(text.size(), L'\0');
  const auto size = static_cast<int>(text.size());
  wide.resize(::MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  return wide;
}

std::string to_utf8(std::wstring_view text) {
  std::string bytes(3 * text.size(), '\0');
  bytes.resize(::WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()),
                                     bytes.data(), static_cast<int>(bytes.size()), nullptr,
                                     nullptr));
  return bytes;
}

std::wstring wide_path(const std::string& path) {
  const std::wstring given = to_wide(path);
  std::wstring full(::GetFullPathNameW(given.c_str(), 0, nullptr, nullptr), L'\0');
  full.resize(
      ::GetFullPathNameW(given.c_str(), static_cast<DWORD>(full.size()), full.data(), nullptr));
  if (full.empty() || full.starts_with(LR"(\\?\)") || full.starts_with(LR"(\\.\)")) return full;
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

bool succeeded(BOOL result) {
  if (result != FALSE) return true;
  const DWORD code = ::GetLastError();
  const auto condition = std::system_category().default_error_condition(static_cast<int>(code));
  errno = condition.category() == std::generic_category() ? condition.value() : EIO;
  if (code == ERROR_SHARING_VIOLATION) errno = EBUSY;
  return false;
}

HANDLE open_shared(const std::string& path, DWORD access, DWORD disposition) {
  HANDLE file = ::CreateFileW(wide_path(path).c_str(), access,
                              FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                              disposition, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  succeeded(file != INVALID_HANDLE_VALUE);
  return file;
}

FileStatus status_of(HANDLE file) {
  BY_HANDLE_FILE_INFORMATION raw{};
  if (::GetFileType(file) != FILE_TYPE_DISK || !::GetFileInformationByHandle(file, &raw)) return {};
  const auto joined = [](DWORD high, DWORD low) { return (std::uint64_t{high} << 32U) | low; };
  constexpr std::int64_t ticks_a_second = 10'000'000;
  const auto ticks = static_cast<std::int64_t>(
      joined(raw.ftLastWriteTime.dwHighDateTime, raw.ftLastWriteTime.dwLowDateTime));
  const bool is_folder = (raw.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
  return {.kind = is_folder ? FileStatus::Kind::folder : FileStatus::Kind::regular,
          .device = raw.dwVolumeSerialNumber,
          .inode = joined(raw.nFileIndexHigh, raw.nFileIndexLow),
          .size = joined(raw.nFileSizeHigh, raw.nFileSizeLow),
          .modified_seconds = ticks / ticks_a_second,
          .modified_nanoseconds = ticks % ticks_a_second * 100};
}

}  // namespace onnx_fix::platform
