#include "lib/platform/native_file.h"

#include "lib/platform/temporary.h"
#include "lib/platform/windows/system.h"

// It needs windows.h first.
#include <aclapi.h>

#include <algorithm>

namespace onnx_fix::platform {
namespace {

OVERLAPPED position(std::uint64_t offset) {
  OVERLAPPED at{};
  at.Offset = static_cast<DWORD>(offset);
  at.OffsetHigh = static_cast<DWORD>(offset >> 32U);
  return at;
}

DWORD at_most_a_gigabyte(std::size_t size) {
  return static_cast<DWORD>(std::min<std::size_t>(size, 1U << 30U));
}

std::intptr_t open_and_list(const std::string& path, DWORD access, DWORD disposition) {
  const Uninterrupted hold;
  HANDLE file = open_shared(path, access, disposition);
  if (file != INVALID_HANDLE_VALUE) open_files().insert(file);
  return as_number(file);
}

bool delete_on_close(std::intptr_t file, bool deletes) {
  FILE_DISPOSITION_INFO disposition{deletes};
  return succeeded(::SetFileInformationByHandle(as_handle(file), FileDispositionInfo, &disposition,
                                                sizeof disposition));
}

}  // namespace

bool NativeFile::open(const std::string& path) {
  handle_ = open_and_list(path, GENERIC_READ, OPEN_EXISTING);
  return handle_ != -1;
}

// A new file takes its access from its folder, as it does when it is copied.
bool NativeFile::create(const std::string& path, unsigned /*permissions*/) {
  const Uninterrupted hold;
  constexpr DWORD access = GENERIC_READ | GENERIC_WRITE | DELETE;
  handle_ = open_and_list(path, access | WRITE_DAC, CREATE_NEW);
  // A network share may not let its users change access.
  if (handle_ == -1) handle_ = open_and_list(path, access, CREATE_NEW);
  vanishes_ = handle_ != -1 && delete_on_close(handle_, true);
  return handle_ != -1;
}

bool NativeFile::keep(const std::string& /*path*/, bool sync) {
  const Uninterrupted hold;
  if (vanishes_ && !delete_on_close(handle_, false)) return false;
  return (!sync || succeeded(::FlushFileBuffers(as_handle(handle_)))) && close();
}

bool NativeFile::close() {
  if (handle_ == -1) return true;
  const Uninterrupted hold;
  open_files().erase(as_handle(handle_));
  return succeeded(::CloseHandle(as_handle(std::exchange(handle_, -1))));
}

FileStatus NativeFile::status() const {
  const Uninterrupted hold;
  return handle_ == -1 ? FileStatus{} : status_of(as_handle(handle_));
}

std::optional<std::size_t> NativeFile::read(std::uint64_t offset, std::span<char> into) const {
  const Uninterrupted hold;
  OVERLAPPED at = position(offset);
  DWORD count = 0;
  const BOOL is_read =
      ::ReadFile(as_handle(handle_), into.data(), at_most_a_gigabyte(into.size()), &count, &at);
  if (!succeeded(is_read || ::GetLastError() == ERROR_HANDLE_EOF)) return std::nullopt;
  return count;
}

std::optional<std::size_t> NativeFile::write(std::uint64_t offset, std::string_view bytes) const {
  const Uninterrupted hold;
  OVERLAPPED at = position(offset);
  DWORD count = 0;
  if (!succeeded(::WriteFile(as_handle(handle_), bytes.data(), at_most_a_gigabyte(bytes.size()),
                             &count, &at))) {
    return std::nullopt;
  }
  return count;
}

bool NativeFile::resize(std::uint64_t size) const {
  const Uninterrupted hold;
  FILE_END_OF_FILE_INFO end{};
  end.EndOfFile.QuadPart = static_cast<LONGLONG>(size);
  return succeeded(
      ::SetFileInformationByHandle(as_handle(handle_), FileEndOfFileInfo, &end, sizeof end));
}

bool NativeFile::clone(const NativeFile& /*from*/) const { return false; }

std::pair<std::uint64_t, std::uint64_t> NativeFile::next_data(std::uint64_t offset,
                                                              std::uint64_t end) const {
  return {offset, end};
}

bool NativeFile::inherit(const std::string& path, const FileStatus& /*replaced*/) const {
  const Uninterrupted hold;
  PACL list = nullptr;
  PSECURITY_DESCRIPTOR descriptor = nullptr;
  DWORD failure =
      ::GetNamedSecurityInfoW(wide_path(path).c_str(), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION,
                              nullptr, nullptr, &list, nullptr, &descriptor);
  if (failure == ERROR_SUCCESS) {
    SECURITY_DESCRIPTOR_CONTROL control = 0;
    DWORD revision = 0;
    ::GetSecurityDescriptorControl(descriptor, &control, &revision);
    const bool is_protected = (control & SE_DACL_PROTECTED) != 0;
    // What the old file has from its folder, the new one has too. Own entries come first.
    ACE_HEADER* first = nullptr;
    const bool has_own_entries = list != nullptr &&
                                 ::GetAce(list, 0, reinterpret_cast<void**>(&first)) &&
                                 (first->AceFlags & INHERITED_ACE) == 0;
    if (is_protected || has_own_entries) {
      failure = ::SetSecurityInfo(
          as_handle(handle_), SE_FILE_OBJECT,
          DACL_SECURITY_INFORMATION | (is_protected ? PROTECTED_DACL_SECURITY_INFORMATION
                                                    : UNPROTECTED_DACL_SECURITY_INFORMATION),
          nullptr, nullptr, list, nullptr);
    }
    ::LocalFree(descriptor);
  }
  ::SetLastError(failure);
  return succeeded(failure == ERROR_SUCCESS || failure == ERROR_NOT_SUPPORTED);
}

}  // namespace onnx_fix::platform
