#include "lib/platform/child_process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <io.h>

#include <cstdio>
#include <map>
#include <random>
#include <system_error>
#include <thread>

#include "lib/platform/ending.h"
#include "lib/platform/environment.h"
#include "lib/platform/temporary.h"
#include "lib/platform/windows/start_process.h"

namespace onnx_fix::platform {
namespace {

// Each holds the number of a handle that a copy of this process has inherited.
constexpr const char* lifeline_variable = "ONNX_FIX_LIFELINE";
constexpr const char* log_variable = "ONNX_FIX_LOG";

/// The system closes what a dead process held, so these also end the child when the parent dies.
struct Leash {
  /// For a Program, a job that ends all its processes once it is closed.
  HANDLE job = nullptr;
  /// For a copy, a pipe whose other end it watches. It cleans up before it ends.
  HANDLE lifeline = nullptr;
};

/// By the handle of each running child. Use it only under an Uninterrupted.
std::map<HANDLE, Leash>& leashes() {
  static auto* const all = new std::map<HANDLE, Leash>;
  return *all;
}

/// Takes a handle from the parent, and keeps it from this process's own children.
HANDLE inherited(const char* variable) {
  const std::string number = environment_variable(variable);
  if (number.empty()) return nullptr;
  set_environment_variable(variable, "");
  HANDLE handle = as_handle(std::stoll(number));
  ::SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0);
  return handle;
}

/// Starts the child with a channel, and hands it the handles in `gifts`, which are then closed.
std::pair<PROCESS_INFORMATION, Channel> start_child(Program program, std::wstring line, DWORD flags,
                                                    std::map<const char*, HANDLE> gifts) {
  constexpr DWORD buffer_size = 1U << 16U;
  std::random_device random;
  const std::wstring name =
      to_wide(fmt::format(R"(\\.\pipe\onnx-fix-{:08x}{:08x})", random(), random()));
  HANDLE ours = ::CreateNamedPipeW(
      name.c_str(), PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
      PIPE_REJECT_REMOTE_CLIENTS, 1, buffer_size, buffer_size, 0, nullptr);
  gifts[channel_variable] = ::CreateFileW(name.c_str(), GENERIC_READ | GENERIC_WRITE, 0, nullptr,
                                          OPEN_EXISTING, 0, nullptr);
  const auto cause = static_cast<int>(::GetLastError());
  HANDLE nowhere = open_shared("NUL", GENERIC_READ | GENERIC_WRITE);
  const auto close_theirs = [&] {
    for (const auto& [variable, handle] : gifts) ::CloseHandle(handle);
    ::CloseHandle(nowhere);
  };
  try {
    if (gifts[channel_variable] == INVALID_HANDLE_VALUE)
      throw std::system_error(cause, std::system_category(), "cannot start a process");
    for (const auto& [variable, handle] : gifts) {
      ::SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
      program.environment.emplace_back(variable, std::to_string(as_number(handle)));
    }
    const PROCESS_INFORMATION process =
        start_process(program, std::move(line), {nowhere, nowhere, nowhere}, flags);
    close_theirs();
    return {process, Channel(as_number(ours))};
  } catch (const std::system_error&) {
    close_theirs();
    ::CloseHandle(ours);
    throw;
  }
}

std::string how_it_ended(DWORD status) {
  switch (status) {
    case STATUS_ACCESS_VIOLATION:
      return "access violation";
    case STATUS_STACK_OVERFLOW:
      return "stack overflow";
    case STATUS_INTEGER_DIVIDE_BY_ZERO:
      return "division by zero";
    case STATUS_STACK_BUFFER_OVERRUN:
      return "aborted";
    default:
      return status > 0xFFFF ? fmt::format("status {:#X}", status)
                             : fmt::format("exit status {}", status);
  }
}

void wait_for_exit(HANDLE process) { ::WaitForSingleObject(process, INFINITE); }

/// A Python launcher's child may outlast it for a moment, and hold files that are to be removed.
void end_job(HANDLE job) {
  ::TerminateJobObject(job, 1);
  JOBOBJECT_BASIC_ACCOUNTING_INFORMATION state{};
  for (int waits = 0; waits < 1000; ++waits) {
    ::QueryInformationJobObject(job, JobObjectBasicAccountingInformation, &state, sizeof state,
                                nullptr);
    if (state.ActiveProcesses == 0) return;
    ::Sleep(1);
  }
}

}  // namespace

Channel channel_to_parent() { return Channel(as_number(inherited(channel_variable))); }

void continue_if_copy(const ChildBody& body) {
  HANDLE lifeline = inherited(lifeline_variable);
  if (lifeline == nullptr) return;
  clean_up_on_signal();
  std::thread([lifeline] {
    char nothing = 0;
    DWORD count = 0;
    ::ReadFile(lifeline, &nothing, 1, &count, nullptr);
    clean_up_and_end();
  }).detach();
  if (HANDLE log = inherited(log_variable)) {
    ::_dup2(::_open_osfhandle(as_number(log), _O_WRONLY | _O_BINARY), ::_fileno(stderr));
    ::SetHandleInformation(::GetStdHandle(STD_ERROR_HANDLE), HANDLE_FLAG_INHERIT, 0);
  }
  body(channel_to_parent());
  const Uninterrupted hold;
  ::ExitProcess(0);
}

ChildProcess::ChildProcess(const ChildBody& /*body*/) {
  const Uninterrupted hold;
  HANDLE watched = nullptr;
  Leash leash;
  if (!::CreatePipe(&watched, &leash.lifeline, nullptr, 0)) {
    throw std::system_error(static_cast<int>(::GetLastError()), std::system_category(),
                            "cannot start a process");
  }
  const auto [process, channel] =
      start_child({.command = {executable_path()}}, ::GetCommandLineW(), 0,
                  {{lifeline_variable, watched},
                   {log_variable, inheritable(::GetStdHandle(STD_ERROR_HANDLE))}});
  ::CloseHandle(process.hThread);
  leashes()[process.hProcess] = leash;
  id_ = as_number(process.hProcess);
  channel_ = channel;
}

ChildProcess::ChildProcess(const Program& program) {
  const Uninterrupted hold;
  // In a group of its own it gets no Ctrl-C, which would look like a crash.
  const auto [process, channel] = start_child(program, command_line_of(program.command),
                                              CREATE_SUSPENDED | CREATE_NEW_PROCESS_GROUP, {});
  const Leash leash{.job = ::CreateJobObjectW(nullptr, nullptr)};
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.BasicLimitInformation.LimitFlags =
      JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
  ::SetInformationJobObject(leash.job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
  ::AssignProcessToJobObject(leash.job, process.hProcess);
  ::ResumeThread(process.hThread);
  ::CloseHandle(process.hThread);
  leashes()[process.hProcess] = leash;
  id_ = as_number(process.hProcess);
  channel_ = channel;
}

ChildProcess::~ChildProcess() { finish(); }

std::string ChildProcess::finish() {
  if (id_ == 0) return {};
  const Uninterrupted hold;
  HANDLE process = as_handle(std::exchange(id_, 0));
  const Leash leash = leashes().extract(process).mapped();
  ::CloseHandle(as_handle(std::exchange(channel_, Channel(-1)).handle()));
  if (leash.job != nullptr) {
    // A process that crashed closes its channel just before it has its status.
    constexpr DWORD moment = 1000;
    ::WaitForSingleObject(process, moment);
    end_job(leash.job);
  }
  ::CloseHandle(leash.job != nullptr ? leash.job : leash.lifeline);
  wait_for_exit(process);
  DWORD status = 0;
  ::GetExitCodeProcess(process, &status);
  ::CloseHandle(process);
  return how_it_ended(status);
}

void ChildProcess::kill() {
  if (id_ != 0) ::TerminateProcess(as_handle(id_), 1);
  finish();
}

void stop_children_on_signal() { clean_up_on_signal(); }

void kill_programs() {
  for (const auto& [process, leash] : leashes()) {
    if (leash.job != nullptr) end_job(leash.job);
  }
}

void stop_copies() {
  for (const auto& [process, leash] : leashes()) {
    if (leash.lifeline != nullptr) ::CloseHandle(leash.lifeline);
  }
  for (const auto& [process, leash] : leashes()) wait_for_exit(process);
}

}  // namespace onnx_fix::platform
