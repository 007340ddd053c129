#pragma once

#include <array>
#include <string>
#include <vector>

#include "lib/platform/child_process.h"
#include "lib/platform/windows/system.h"

namespace onnx_fix::platform {

/// The one line from which a program's C library gets these words back.
std::wstring command_line_of(const std::vector<std::string>& words);

/// A copy of a handle that a child inherits. Null if there is no such handle.
HANDLE inheritable(HANDLE handle);

/// Starts a program with these three standard streams. `line` takes the place of all its words but
/// the first. Throws std::system_error.
PROCESS_INFORMATION start_process(const Program& program, std::wstring line,
                                  const std::array<HANDLE, 3>& streams, DWORD flags);

}  // namespace onnx_fix::platform
