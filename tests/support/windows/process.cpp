#include "tests/support/process.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <filesystem>

#include "lib/platform/windows/start_process.h"

// It needs windows.h first.
#include <tlhelp32.h>

namespace onnx_fix::testing {
namespace {

using platform::as_handle;

std::vector<PROCESSENTRY32W> all_processes() {
  std::vector<PROCESSENTRY32W> all;
  HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
  PROCESSENTRY32W entry{.dwSize = sizeof entry};
  for (BOOL more = Process32FirstW(snapshot, &entry); more; more = Process32NextW(snapshot, &entry))
    all.push_back(entry);
  CloseHandle(snapshot);
  return all;
}

}  // namespace

Process::Process(const std::vector<std::string>& command, const ProcessOptions& options) {
  const std::array streams{platform::open_shared("NUL", GENERIC_READ),
                           platform::open_shared(streams_ / "out", GENERIC_WRITE, CREATE_NEW),
                           platform::open_shared(streams_ / "err", GENERIC_WRITE, CREATE_NEW)};
  const PROCESS_INFORMATION process = platform::start_process(
      {.command = command,
       .environment = {options.environment.begin(), options.environment.end()},
       .folder = options.folder},
      platform::command_line_of(command), streams, 0);
  for (HANDLE stream : streams) CloseHandle(stream);
  CloseHandle(process.hThread);
  id_ = static_cast<int>(process.dwProcessId);
  handle_ = platform::as_number(process.hProcess);
}

Process::~Process() {
  kill();
  WaitForSingleObject(as_handle(handle_), INFINITE);
  CloseHandle(as_handle(handle_));
}

// A console starts this thread in each of its processes.
void Process::interrupt() const {
  auto* routine =
      reinterpret_cast<void*>(GetProcAddress(GetModuleHandleW(L"kernelbase"), "CtrlRoutine"));
  CloseHandle(CreateRemoteThread(as_handle(handle_), nullptr, 0,
                                 reinterpret_cast<LPTHREAD_START_ROUTINE>(routine), nullptr, 0,
                                 nullptr));
}

void Process::kill() const { TerminateProcess(as_handle(handle_), 1); }

ProcessResult Process::wait() {
  // A hang fails its test rather than stalling the run.
  constexpr DWORD milliseconds_allowed = 300'000;
  DWORD status = 0;
  WaitForSingleObject(as_handle(handle_), milliseconds_allowed);
  GetExitCodeProcess(as_handle(handle_), &status);
  return {.exit = static_cast<int>(status),
          .out = read_file(streams_ / "out"),
          .err = read_file(streams_ / "err")};
}

std::vector<int> children_of(int id) {
  std::vector<int> children;
  for (const PROCESSENTRY32W& entry : all_processes()) {
    const bool is_console = std::wstring_view(entry.szExeFile) == L"conhost.exe";
    if (static_cast<int>(entry.th32ParentProcessID) == id && !is_console)
      children.push_back(static_cast<int>(entry.th32ProcessID));
  }
  return children;
}

bool is_running(int id) {
  HANDLE process = OpenProcess(SYNCHRONIZE, FALSE, id);
  const bool runs = WaitForSingleObject(process, 0) == WAIT_TIMEOUT;
  CloseHandle(process);
  return runs;
}

std::string crash(int id) {
  HANDLE process = OpenProcess(PROCESS_TERMINATE, FALSE, id);
  TerminateProcess(process, STATUS_ACCESS_VIOLATION);
  CloseHandle(process);
  return "access violation";
}

void link_or_skip(const std::string& target, const std::string& link) {
  std::wstring leads_to = platform::to_wide(target);
  std::ranges::replace(leads_to, L'/', L'\\');
  const bool is_folder = is_directory(std::filesystem::path(link).parent_path() / target);
  CreateSymbolicLinkW(platform::wide_path(link).c_str(), leads_to.c_str(),
                      SYMBOLIC_LINK_FLAG_ALLOW_UNPRIVILEGED_CREATE |
                          (is_folder ? SYMBOLIC_LINK_FLAG_DIRECTORY : 0));
  if (!platform::is_link(link)) SKIP("this system lets the tests make no symbolic link");
}

}  // namespace onnx_fix::testing
