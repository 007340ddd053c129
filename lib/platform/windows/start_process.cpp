#include "lib/platform/windows/start_process.h"

#include <algorithm>
#include <map>
#include <system_error>

namespace onnx_fix::platform {
namespace {

/// This process's variables and the program's, sorted without regard to case, as Windows wants.
std::wstring environment_block(const Program& program) {
  std::map<std::string, std::wstring> entries;
  const auto add = [&](const std::wstring& entry) {
    entries[comparable_path(to_utf8(entry.substr(0, entry.find(L'=', 1))))] = entry;
  };
  wchar_t* const own = ::GetEnvironmentStringsW();
  for (const wchar_t* entry = own; *entry != 0; entry += ::wcslen(entry) + 1) add(entry);
  ::FreeEnvironmentStringsW(own);
  for (const auto& [name, value] : program.environment) add(to_wide(name + '=' + value));
  std::wstring block;
  for (const auto& [name, entry] : entries) block += entry + L'\0';
  return block;
}

std::wstring with_backslashes(std::string path) {
  std::ranges::replace(path, '/', '\\');
  return to_wide(path);
}

}  // namespace

std::wstring command_line_of(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) {
    line += line.empty() ? "\"" : " \"";
    // Backslashes are doubled only before a quote.
    std::size_t backslashes = 0;
    for (const char c : word) {
      if (c == '"') line.append(backslashes + 1, '\\');
      backslashes = c == '\\' ? backslashes + 1 : 0;
      line += c;
    }
    line.append(backslashes, '\\') += '"';
  }
  return to_wide(line);
}

HANDLE inheritable(HANDLE handle) {
  HANDLE self = ::GetCurrentProcess();
  HANDLE copy = nullptr;
  if (handle != INVALID_HANDLE_VALUE)
    ::DuplicateHandle(self, handle, self, &copy, 0, TRUE, DUPLICATE_SAME_ACCESS);
  return copy;
}

PROCESS_INFORMATION start_process(const Program& program, std::wstring line,
                                  const std::array<HANDLE, 3>& streams, DWORD flags) {
  std::wstring environment = environment_block(program);
  const std::wstring folder = with_backslashes(program.folder);
  STARTUPINFOW start{.cb = sizeof start,
                     .dwFlags = STARTF_USESTDHANDLES,
                     .hStdInput = inheritable(streams[0]),
                     .hStdOutput = inheritable(streams[1]),
                     .hStdError = inheritable(streams[2])};
  PROCESS_INFORMATION process{};
  const BOOL has_started =
      ::CreateProcessW(with_backslashes(program.command.front()).c_str(), line.data(), nullptr,
                       nullptr, TRUE, flags | CREATE_UNICODE_ENVIRONMENT, environment.data(),
                       folder.empty() ? nullptr : folder.c_str(), &start, &process);
  const auto cause = static_cast<int>(::GetLastError());
  for (HANDLE copy : {start.hStdInput, start.hStdOutput, start.hStdError}) ::CloseHandle(copy);
  if (!has_started)
    throw std::system_error(cause, std::system_category(), "cannot start a process");
  return process;
}

}  // namespace onnx_fix::platform
