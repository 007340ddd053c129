#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tests/support/files.h"

namespace onnx_fix::testing {

struct ProcessOptions {
  /// The working directory; empty for the test's own.
  std::string folder;
  /// Added to the test's environment.
  std::map<std::string, std::string> environment;
  /// Runs in the child before the program starts: the place to set a resource limit. Windows has
  /// no such moment, and passes over it.
  std::function<void()> before_start;
};

struct ProcessResult {
  /// As a shell gives it: 128 plus the signal's number if one ended the process. On Windows, its
  /// status.
  int exit = 0;
  std::string out;
  std::string err;
};

/// A child process, which is killed if it is still running when this goes.
class Process {
 public:
  explicit Process(const std::vector<std::string>& command, const ProcessOptions& options = {});
  /// Runs `job` in a copy of this process, and exits with what it returns. Not on Windows.
  explicit Process(const std::function<int()>& job);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] int id() const { return id_; }
  /// As Ctrl-C does, but to this process alone.
  void interrupt() const;
  void kill() const;
  ProcessResult wait();

 private:
  TempDir streams_;
  int id_ = 0;
  [[maybe_unused]] std::intptr_t handle_ = 0;
};

/// The processes that a running one has started.
std::vector<int> children_of(int id);
bool is_running(int id);
/// Ends a process that the test has started, or a child of one, as a crash does. Returns the words
/// that onnx-fix has for that.
std::string crash(int id);

ProcessResult run_program(const std::vector<std::string>& command,
                          const ProcessOptions& options = {});
/// Runs the real binary.
ProcessResult run_onnx_fix(std::vector<std::string> arguments, const ProcessOptions& options = {});

}  // namespace onnx_fix::testing
