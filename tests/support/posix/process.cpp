#include "tests/support/process.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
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

struct ProcessState {
  int id = 0;
  char letter = 0;
  int parent = 0;
};

ProcessState state_in(const std::filesystem::path& folder) {
  std::ifstream stat(folder / "stat");
  ProcessState state;
  std::string name;
  stat >> state.id >> name >> state.letter >> state.parent;
  return state;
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
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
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
  kill();
  waitpid(id_, nullptr, 0);
}

void Process::interrupt() const {
  if (id_ > 0) ::kill(id_, SIGINT);
}

void Process::kill() const {
  if (id_ > 0) ::kill(id_, SIGKILL);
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

std::vector<int> children_of(int id) {
  std::vector<int> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    if (const auto state = state_in(entry.path()); state.parent == id) children.push_back(state.id);
  }
  return children;
}

bool is_running(int id) {
  const ProcessState state = state_in("/proc/" + std::to_string(id));
  return state.id != 0 && state.letter != 'Z';
}

std::string crash(int id) {
  ::kill(id, SIGABRT);
  return "aborted";
}

void link_or_skip(const std::string& target, const std::string& link) {
  std::filesystem::create_symlink(target, link);
}

}  // namespace onnx_fix::testing
