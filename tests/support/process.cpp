#include "tests/support/process.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

namespace onnx_fix::testing {
namespace {

constexpr int could_not_start = 127;
/// A hang fails its test rather than stalling the run.
constexpr unsigned seconds_allowed = 300;

void redirect(int stream, const std::string& path, int mode) {
  const int file = open(path.c_str(), mode, 0600);
  dup2(file, stream);
  close(file);
}

int start_program(std::vector<std::string> command, const ProcessOptions& options) {
  if (!options.folder.empty() && chdir(options.folder.c_str()) != 0) return could_not_start;
  for (const auto& [name, value] : options.environment) setenv(name.c_str(), value.c_str(), 1);
  if (options.before_start) options.before_start();
  std::vector<char*> arguments(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();
  execvp(command.front().c_str(), arguments.data());
  std::perror(command.front().c_str());
  return could_not_start;
}

}  // namespace

Process::Process(const std::vector<std::string>& command, const ProcessOptions& options)
    : Process([&] { return start_program(command, options); }) {}

Process::Process(const std::function<int()>& job) {
  write_file(streams_ / "out", "");
  write_file(streams_ / "err", "");
  std::fflush(nullptr);
  id_ = fork();
  if (id_ < 0) throw std::runtime_error("cannot start a process");
  if (id_ > 0) return;

  redirect(STDIN_FILENO, "/dev/null", O_RDONLY);
  redirect(STDOUT_FILENO, streams_ / "out", O_WRONLY);
  redirect(STDERR_FILENO, streams_ / "err", O_WRONLY);
  // Catch2's handlers would report the child's crash as the test's.
  for (const int number : {SIGINT, SIGILL, SIGFPE, SIGSEGV, SIGTERM, SIGABRT}) {
    std::signal(number, SIG_DFL);
  }
  alarm(seconds_allowed);
  int status = 1;
  try {
    status = job();
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
  }
  std::fflush(nullptr);
  _exit(status);
}

Process::~Process() {
  if (id_ <= 0) return;
  send_signal(SIGKILL);
  waitpid(id_, nullptr, 0);
}

void Process::send_signal(int number) const {
  if (id_ > 0) kill(id_, number);
}

ProcessResult Process::wait() {
  int status = 0;
  while (id_ > 0 && waitpid(id_, &status, 0) < 0 && errno == EINTR) {
  }
  id_ = 0;
  return {.exit = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
          .out = read_file(streams_ / "out"),
          .err = read_file(streams_ / "err")};
}

ProcessResult run_program(const std::vector<std::string>& command, const ProcessOptions& options) {
  return Process(command, options).wait();
}

ProcessResult run_onnx_fix(std::vector<std::string> arguments, const ProcessOptions& options) {
  arguments.insert(arguments.begin(), onnx_fix_path());
  return run_program(arguments, options);
}

}  // namespace onnx_fix::testing
