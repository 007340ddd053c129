#include "lib/platform/environment.h"

#include <fcntl.h>
#include <io.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "lib/platform/windows/system.h"

namespace onnx_fix::platform {
namespace {

HANDLE handle_of(std::FILE* stream) {
  const int descriptor = ::_fileno(stream);
  return descriptor < 0 ? INVALID_HANDLE_VALUE : as_handle(::_get_osfhandle(descriptor));
}

}  // namespace

void set_environment_variable(const char* name, const std::string& value) {
  ::_putenv_s(name, value.c_str());
}

bool is_terminal(std::FILE* stream) {
  DWORD mode = 0;
  return ::GetConsoleMode(handle_of(stream), &mode) != FALSE;
}

bool is_capable_terminal(std::FILE* stream) {
  DWORD mode = 0;
  return environment_variable("TERM") != "dumb" && ::GetConsoleMode(handle_of(stream), &mode) &&
         ::SetConsoleMode(handle_of(stream), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

void prepare_standard_streams() {
  // A crash must end the process, and not wait behind a dialog or a debugger.
  ::SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
  ::SetUnhandledExceptionFilter([](EXCEPTION_POINTERS* fault) -> LONG {
    return ::TerminateProcess(::GetCurrentProcess(), fault->ExceptionRecord->ExceptionCode);
  });
  for (std::FILE* stream : {stdout, stderr}) {
    if (::_fileno(stream) >= 0) ::_setmode(::_fileno(stream), _O_BINARY);
  }
  // The code page belongs to the console, and would outlast this process.
  static const UINT code_page = ::GetConsoleOutputCP();
  if (code_page == CP_UTF8 || !::SetConsoleOutputCP(CP_UTF8)) return;
  static_cast<void>(std::atexit([] { ::SetConsoleOutputCP(code_page); }));
}

// Such a write only fails here.
void survive_broken_pipes() {}

// One wait watches at most that many workers.
int usable_cores() {
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, MAXIMUM_WAIT_OBJECTS);
}

std::string executable_path() {
  constexpr DWORD longest_path = 32768;
  std::wstring path(longest_path, L'\0');
  path.resize(::GetModuleFileNameW(nullptr, path.data(), longest_path));
  return real_path(to_utf8(path)).value_or("");
}

}  // namespace onnx_fix::platform
