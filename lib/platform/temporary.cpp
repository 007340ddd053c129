#include "lib/platform/temporary.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <random>
#include <ranges>
#include <vector>

#include "lib/platform/child_process.h"
#include "lib/platform/error.h"
#include "lib/platform/path.h"

namespace onnx_fix::platform {
namespace {

constexpr std::array ending_signals{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXCPU};

/// Follows no link. It allocates nothing, so that a signal handler can call it.
void remove_tree(int parent, const char* name) {
  if (::unlinkat(parent, name, 0) == 0) return;
  const int folder = ::openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (folder < 0) return;
  alignas(dirent64) std::array<char, 2048> buffer{};
  for (ssize_t size = 0;
       (size = ::syscall(SYS_getdents64, folder, buffer.data(), buffer.size())) > 0;) {
    for (ssize_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer.data() + at);
      const std::string_view inner = static_cast<const char*>(entry->d_name);
      if (inner != "." && inner != "..")
        remove_tree(folder, static_cast<const char*>(entry->d_name));
      at += entry->d_reclen;
    }
  }
  ::close(folder);
  ::unlinkat(parent, name, AT_REMOVEDIR);
}

struct TemporaryEntry {
  const Temporaries* owner;
  pid_t process;
  std::string path;
  bool is_tree = false;

  void remove() const {
    if (process != ::getpid()) return;
    if (is_tree) return remove_tree(AT_FDCWD, path.c_str());
    if (::unlink(path.c_str()) != 0) ::rmdir(path.c_str());
  }
};

// The list is changed only while signals are blocked. It is never destroyed, since a signal may
// arrive during exit.
std::vector<TemporaryEntry>* const temporary_entries = new std::vector<TemporaryEntry>;

void remove_temporaries_and_end(int signal) {
  kill_programs();
  remove_temporaries();
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
}

// A signal that is ignored (nohup) or has a handler stays that way.
void handle_unless_taken(int signal, void (*handler)(int)) {
  struct sigaction action{};
  if (::sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_handler = handler;
  sigfillset(&action.sa_mask);
  ::sigaction(signal, &action, nullptr);
}

}  // namespace

Temporaries::~Temporaries() {
  const Uninterrupted hold;
  for (const TemporaryEntry& entry : std::views::reverse(*temporary_entries)) {
    if (entry.owner == this) entry.remove();
  }
  std::erase_if(*temporary_entries, [&](const auto& entry) { return entry.owner == this; });
}

std::string Temporaries::new_name(const std::string& folder) {
  std::random_device random;
  std::string path =
      join_path(folder, fmt::format(".onnx-fix-{:08x}{:08x}.tmp", random(), random()));
  add(path);
  return path;
}

std::string Temporaries::new_folder() {
  const Uninterrupted hold;
  std::error_code error;
  const std::filesystem::path parent = std::filesystem::temp_directory_path(error);
  std::string path = error ? "" : new_name(std::filesystem::absolute(parent).string());
  if (error || ::mkdir(path.c_str(), S_IRWXU) != 0)
    throw Error("a temporary folder cannot be made. Point TMPDIR at a folder with room");
  temporary_entries->back().is_tree = true;
  return path;
}

void Temporaries::add(const std::string& path) {
  const Uninterrupted hold;
  for (const int signal : ending_signals) handle_unless_taken(signal, remove_temporaries_and_end);
  // With this signal ignored, a limit on file size fails the write and does not end the process.
  handle_unless_taken(SIGXFSZ, SIG_IGN);
  temporary_entries->push_back({this, ::getpid(), path});
}

void remove_temporaries() {
  for (const TemporaryEntry& entry : std::views::reverse(*temporary_entries)) entry.remove();
}

Uninterrupted::Uninterrupted() {
  sigset_t held;
  sigemptyset(&held);
  for (const int signal : ending_signals) sigaddset(&held, signal);
  ::pthread_sigmask(SIG_BLOCK, &held, &before_);
}

Uninterrupted::~Uninterrupted() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

}  // namespace onnx_fix::platform
