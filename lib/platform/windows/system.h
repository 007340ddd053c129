#pragma once

#include <windows.h>

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "lib/platform/path.h"

namespace onnx_fix::platform {

inline HANDLE as_handle(std::intptr_t number) { return reinterpret_cast<HANDLE>(number); }
inline std::intptr_t as_number(HANDLE handle) { return reinterpret_cast<std::intptr_t>(handle); }

std::wstring to_wide(std::string_view text);
std::string to_utf8(std::wstring_view text);
/// In the form that has no limit of 260 characters.
std::wstring wide_path(const std::string& path);

/// Returns `result`. If that is false, it sets errno from the system's last error.
bool succeeded(BOOL result);

/// Opens a file or a folder, and leaves others free to write, rename or delete it.
HANDLE open_shared(const std::string& path, DWORD access, DWORD disposition = OPEN_EXISTING);
FileStatus status_of(HANDLE file);

/// Windows removes no folder while a file in it is open, so Ctrl-C closes these first. Use them and
/// the set only under an Uninterrupted.
std::set<HANDLE>& open_files();

/// Cleans up and exits, as Ctrl-C does. Any thread may call it.
[[noreturn]] void clean_up_and_end();
/// Asks the copies of this process to stop, and waits until they have cleaned up.
void stop_copies();

}  // namespace onnx_fix::platform
