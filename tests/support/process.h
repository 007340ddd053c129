#pragma once

#include <sys/types.h>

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
  /// Runs in the child before the program starts: the place to set a resource limit.
  std::function<void()> before_start;
};

struct ProcessResult {
  /// As a shell gives it: 128 plus the signal's number if one ended the process.
  int exit = 0;
  std::string out;
  std::string err;
};

/// A child process, which is killed if it is still running when this goes.
class Process {
 public:
  explicit Process(const std::vector<std::string>& command, const ProcessOptions& options = {});
  /// Runs `job` in a copy of this process, and exits with what it returns.
  explicit Process(const std::function<int()>& job);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t id() const { return id_; }
  void send_signal(int number) const;
  ProcessResult wait();

 private:
  TempDir streams_;
  pid_t id_ = 0;
};

ProcessResult run_program(const std::vector<std::string>& command,
                          const ProcessOptions& options = {});
/// Runs the real binary.
ProcessResult run_onnx_fix(std::vector<std::string> arguments, const ProcessOptions& options = {});

}  // namespace onnx_fix::testing
