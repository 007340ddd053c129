#include "lib/platform/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cctype>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <system_error>
#include <utility>
#include <vector>

namespace onnx_fix::platform {
namespace {

constexpr std::array signals_that_stop_children{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};

// The table has a fixed size, since a signal handler reads it. 0 marks a free slot.
// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables)
std::array<std::atomic<pid_t>, 1024> running_children;

void replace_running_child(pid_t from, pid_t to) {
  const auto place = std::ranges::find(running_children, from, [](auto& id) { return id.load(); });
  if (place != running_children.end()) *place = to;
}

int wait_for_exit(pid_t id) {
  int status = 0;
  while (::waitpid(id, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

void stop_children_and_die(int signal) {
  for (const pid_t id : running_children) {
    if (id != 0) ::kill(id, SIGTERM);
  }
  for (const pid_t id : running_children) {
    if (id != 0) wait_for_exit(id);
  }
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
}

/// A signal that was ignored, as under nohup, stays ignored.
void handle_unless_ignored(int signal, void (*handler)(int)) {
  struct sigaction action{};
  ::sigaction(signal, nullptr, &action);
  if (action.sa_handler != SIG_IGN) static_cast<void>(std::signal(signal, handler));
}

[[noreturn]] void run_as_child(const std::function<void(const Channel&)>& body, int descriptor,
                               pid_t parent, const sigset_t& mask) noexcept {
  // The child drops the parent's handlers, which would clean up the parent's files and children.
  for (auto& id : running_children) id = 0;
  for (const int signal : signals_that_stop_children) handle_unless_ignored(signal, SIG_DFL);
  static_cast<void>(std::signal(SIGTERM, SIG_DFL));
  ::pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (::getppid() == parent) body(Channel(descriptor));
  ::_exit(0);
}

constexpr int channel_descriptor = 3;

[[noreturn]] void become(const Program& program, int channel) {
  // A group of its own, so that one signal reaches whatever it starts.
  ::setpgid(0, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  ::dup2(channel, channel_descriptor);
  ::fcntl(channel_descriptor, F_SETFD, 0);
  const int nowhere = ::open("/dev/null", O_RDWR | O_CLOEXEC);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(nowhere, stream);
  for (const auto& [name, value] : program.environment)
    ::setenv(name.c_str(), value.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): one thread
  std::vector<std::string> words = program.command;
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  if (program.folder.empty() || ::chdir(program.folder.c_str()) == 0)
    ::execv(arguments.front(), arguments.data());
  constexpr int not_found = 127;
  ::_exit(not_found);
}

/// Calls `step` with what is left of a buffer until all of it is done. False if it stops short.
template <class Byte, class Step>
bool transfer_all(std::span<Byte> bytes, Step step) {
  while (!bytes.empty()) {
    const ssize_t done = step(bytes);
    if (done == 0 || (done < 0 && errno != EINTR)) return false;
    if (done > 0) bytes = bytes.subspan(static_cast<std::size_t>(done));
  }
  return true;
}

}  // namespace

void Channel::send(std::string_view message) const {
  const std::uint64_t length = message.size();
  std::string packet(sizeof length, '\0');
  std::memcpy(packet.data(), &length, sizeof length);
  packet += message;
  transfer_all(std::span<const char>(packet), [&](std::span<const char> rest) {
    return ::send(descriptor_, rest.data(), rest.size(), MSG_NOSIGNAL);
  });
}

std::optional<std::string> Channel::receive() const {
  const auto read = [&](auto rest) { return ::read(descriptor_, rest.data(), rest.size()); };
  std::uint64_t length = 0;
  if (!transfer_all<std::byte>(std::as_writable_bytes(std::span(&length, 1)), read)) return {};
  std::string message(length, '\0');
  if (!transfer_all(std::span<char>(message), read)) return {};
  return message;
}

ChildProcess::ChildProcess(const std::function<void(const Channel&)>& body) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start a process");
  }
  // No handler may run until each process knows whether it is the parent or the child.
  sigset_t all;
  sigset_t mask;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &mask);
  const pid_t parent = ::getpid();
  id_ = ::fork();
  const int cause = errno;
  if (id_ == 0) {
    ::close(ends[0]);
    run_as_child(body, ends[1], parent, mask);
  }
  if (id_ > 0) replace_running_child(0, id_);
  ::pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  ::close(ends[1]);
  if (id_ < 0) {
    ::close(ends[0]);
    throw std::system_error(cause, std::generic_category(), "cannot start a process");
  }
  channel_ = Channel(ends[0]);
}

ChildProcess::ChildProcess(const Program& program)
    : ChildProcess([&](const Channel& parent) { become(program, parent.descriptor()); }) {}

Channel channel_to_parent() { return Channel(channel_descriptor); }

ChildProcess::~ChildProcess() {
  if (id_ != 0) {
    ::kill(id_, SIGTERM);
    finish();
  }
  ::close(channel_.descriptor());
}

std::string ChildProcess::finish() {
  if (id_ == 0) return {};
  // close() would not be enough, since children that were forked later hold copies of this end.
  ::shutdown(channel_.descriptor(), SHUT_RDWR);
  // Only a Program leads a group.
  ::kill(-id_, SIGKILL);
  const int status = wait_for_exit(id_);
  replace_running_child(std::exchange(id_, 0), 0);
  if (!WIFSIGNALED(status)) return "exit status " + std::to_string(WEXITSTATUS(status));
  if (WTERMSIG(status) == SIGKILL) return "killed, perhaps for lack of memory";
  std::string name = ::strsignal(WTERMSIG(status));  // NOLINT(concurrency-mt-unsafe): one thread
  name.front() = static_cast<char>(std::tolower(name.front()));
  return name;
}

void ChildProcess::kill() {
  if (id_ != 0) ::kill(id_, SIGKILL);
  finish();
}

std::optional<std::size_t> wait_for_any(std::span<const ChildProcess* const> children,
                                        std::optional<std::chrono::milliseconds> limit) {
  std::vector<pollfd> watched;
  watched.reserve(children.size());
  for (const ChildProcess* child : children) {
    watched.push_back({.fd = child->channel().descriptor(), .events = POLLIN, .revents = 0});
  }
  const int wait =
      limit ? static_cast<int>(std::clamp<std::int64_t>(limit->count(), 0, INT_MAX)) : -1;
  while (::poll(watched.data(), watched.size(), wait) < 0) {
    if (errno != EINTR) throw std::system_error(errno, std::generic_category(), "poll");
  }
  const auto ready = std::ranges::find_if(watched, [](const pollfd& p) { return p.revents != 0; });
  if (ready == watched.end()) return std::nullopt;
  return ready - watched.begin();
}

void stop_children_on_signal() {
  for (const int signal : signals_that_stop_children) {
    handle_unless_ignored(signal, stop_children_and_die);
  }
}

void kill_programs() {
  for (const pid_t id : running_children) {
    if (id != 0 && ::kill(-id, SIGKILL) == 0) wait_for_exit(id);
  }
}

}  // namespace onnx_fix::platform
