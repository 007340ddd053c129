#include "lib/platform/ending.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/syscall.h>
#endif

#include <array>
#include <csignal>
#include <string_view>

#include "lib/platform/temporary.h"

namespace onnx_fix::platform {
namespace {

constexpr std::array ending_signals{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXCPU};

void remove_tree(int parent, const char* name);

void remove_entry(int folder, const char* name) {
  const std::string_view text = name;
  if (text != "." && text != "..") remove_tree(folder, name);
}

/// Follows no link. On Linux it allocates nothing, so that a signal handler can always call it.
void remove_tree(int parent, const char* name) {
  if (::unlinkat(parent, name, 0) == 0) return;
  const int folder = ::openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (folder < 0) return;
#ifdef __linux__
  alignas(dirent64) std::array<char, 2048> buffer{};
  for (ssize_t size = 0;
       (size = ::syscall(SYS_getdents64, folder, buffer.data(), buffer.size())) > 0;) {
    for (ssize_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer.data() + at);
      remove_entry(folder, static_cast<const char*>(entry->d_name));
      at += entry->d_reclen;
    }
  }
#else
  if (DIR* listing = ::fdopendir(::dup(folder))) {
    while (const dirent* entry = ::readdir(listing)) remove_entry(folder, entry->d_name);
    ::closedir(listing);
  }
#endif
  ::close(folder);
  ::unlinkat(parent, name, AT_REMOVEDIR);
}

// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): as the signal mask is
int holds = 0;
sigset_t mask_before_holds;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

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

void clean_up_on_signal() {
  for (const int signal : ending_signals) handle_unless_taken(signal, remove_temporaries_and_end);
  // With this signal ignored, a limit on file size fails the write and does not end the process.
  handle_unless_taken(SIGXFSZ, SIG_IGN);
}

std::intptr_t process_id() { return ::getpid(); }

bool create_private_folder(const std::string& path) { return ::mkdir(path.c_str(), S_IRWXU) == 0; }

void remove_path(const std::string& path, bool with_content) {
  if (with_content) return remove_tree(AT_FDCWD, path.c_str());
  if (::unlink(path.c_str()) != 0) ::rmdir(path.c_str());
}

Uninterrupted::Uninterrupted() {
  sigset_t held;
  sigemptyset(&held);
  for (const int signal : ending_signals) sigaddset(&held, signal);
  ::pthread_sigmask(SIG_BLOCK, &held, holds == 0 ? &mask_before_holds : nullptr);
  ++holds;
}

Uninterrupted::~Uninterrupted() {
  if (--holds == 0) ::pthread_sigmask(SIG_SETMASK, &mask_before_holds, nullptr);
}

}  // namespace onnx_fix::platform
