#include "lib/platform/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#elif defined(__APPLE__)
#include <sys/event.h>
#endif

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
#include <thread>
#include <utility>
#include <vector>

#include "lib/platform/ending.h"
#include "lib/platform/environment.h"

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

int socket_of(const Channel& channel) { return static_cast<int>(channel.handle()); }

/// Call it with all signals blocked, so that the watching thread of macOS never handles one.
void signal_when_orphaned([[maybe_unused]] int signal, [[maybe_unused]] pid_t parent) {
#ifdef __linux__
  ::prctl(PR_SET_PDEATHSIG, signal);
#elif defined(__APPLE__)
  std::thread([=] {
    struct kevent event{};
    EV_SET(&event, parent, EVFILT_PROC, EV_ADD, NOTE_EXIT, 0, nullptr);
    if (::kevent(::kqueue(), &event, 1, &event, 1, nullptr) > 0) ::kill(::getpid(), signal);
  }).detach();
#endif
}

[[noreturn]] void run_as_child(const ChildBody& body, int descriptor, pid_t parent,
                               const sigset_t& mask) noexcept {
  // The child drops the parent's handlers, which would clean up the parent's files and children.
  for (auto& id : running_children) id = 0;
  for (const int signal : signals_that_stop_children) handle_unless_ignored(signal, SIG_DFL);
  static_cast<void>(std::signal(SIGTERM, SIG_DFL));
  signal_when_orphaned(SIGTERM, parent);
  ::pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  if (::getppid() == parent) body(Channel(descriptor));
  ::_exit(0);
}

constexpr int channel_descriptor = 3;

[[noreturn]] void become(const Program& program, int channel) {
  // A group of its own, so that one signal reaches whatever it starts.
  ::setpgid(0, 0);
#ifdef __linux__
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  ::dup2(channel, channel_descriptor);
  ::fcntl(channel_descriptor, F_SETFD, 0);
  const int nowhere = ::open("/dev/null", O_RDWR | O_CLOEXEC);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(nowhere, stream);
  set_environment_variable(channel_variable, std::to_string(channel_descriptor));
  for (const auto& [name, value] : program.environment)
    set_environment_variable(name.c_str(), value);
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

}  // namespace

std::size_t Channel::write_some(std::string_view bytes) const {
  while (true) {
    const ssize_t done = ::send(socket_of(*this), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (done >= 0 || errno != EINTR) return std::max<ssize_t>(done, 0);
  }
}

std::size_t Channel::read_some(std::span<char> into) const {
  while (true) {
    const ssize_t done = ::read(socket_of(*this), into.data(), into.size());
    if (done >= 0 || errno != EINTR) return std::max<ssize_t>(done, 0);
  }
}

void continue_if_copy(const ChildBody& /*body*/) {}

ChildProcess::ChildProcess(const ChildBody& body) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start a process");
  }
  for (const int end : ends) ::fcntl(end, F_SETFD, FD_CLOEXEC);
  // No handler may run until each process knows whether it is the parent or the child.
  sigset_t all;
  sigset_t mask;
  sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &mask);
  const pid_t parent = ::getpid();
  const pid_t id = ::fork();
  const int cause = errno;
  if (id == 0) {
    ::close(ends[0]);
    run_as_child(body, ends[1], parent, mask);
  }
  if (id > 0) replace_running_child(0, id);
  ::pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  ::close(ends[1]);
  if (id < 0) {
    ::close(ends[0]);
    throw std::system_error(cause, std::generic_category(), "cannot start a process");
  }
  id_ = id;
  channel_ = Channel(ends[0]);
}

ChildProcess::ChildProcess(const Program& program)
    : ChildProcess([&](const Channel& parent) { become(program, socket_of(parent)); }) {}

Channel channel_to_parent() { return Channel(channel_descriptor); }

ChildProcess::~ChildProcess() {
  if (id_ != 0) {
    ::kill(static_cast<pid_t>(id_), SIGTERM);
    finish();
  }
  ::close(socket_of(channel_));
}

std::string ChildProcess::finish() {
  if (id_ == 0) return {};
  // close() would not be enough, since children that were forked later hold copies of this end.
  ::shutdown(socket_of(channel_), SHUT_RDWR);
  const auto id = static_cast<pid_t>(std::exchange(id_, 0));
  // Only a Program leads a group.
  ::kill(-id, SIGKILL);
  const int status = wait_for_exit(id);
  replace_running_child(id, 0);
  if (!WIFSIGNALED(status)) return "exit status " + std::to_string(WEXITSTATUS(status));
  if (WTERMSIG(status) == SIGKILL) return "killed, perhaps for lack of memory";
  std::string name = ::strsignal(WTERMSIG(status));  // NOLINT(concurrency-mt-unsafe): one thread
  name.front() = static_cast<char>(std::tolower(name.front()));
  return name;
}

void ChildProcess::kill() {
  if (id_ != 0) ::kill(static_cast<pid_t>(id_), SIGKILL);
  finish();
}

std::optional<std::size_t> wait_for_any(std::span<const ChildProcess* const> children,
                                        std::optional<std::chrono::milliseconds> limit) {
  std::vector<pollfd> watched;
  watched.reserve(children.size());
  for (const ChildProcess* child : children) {
    watched.push_back({.fd = socket_of(child->channel()), .events = POLLIN, .revents = 0});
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
