#include "lib/platform/ending.h"

#include <mutex>

#include "lib/platform/folder.h"
#include "lib/platform/temporary.h"
#include "lib/platform/windows/system.h"

// Windows handles Ctrl-C on a thread of its own. That thread takes the lock of Uninterrupted for
// good, so the main one stops at its next use of a file or of a child.

namespace onnx_fix::platform {
namespace {

// Never destroyed, since Ctrl-C may come during exit.
std::recursive_mutex& ending_lock() {
  static auto* const lock = new std::recursive_mutex;
  return *lock;
}

BOOL WINAPI on_console_event(DWORD /*event*/) { clean_up_and_end(); }

}  // namespace

std::set<HANDLE>& open_files() {
  static auto* const files = new std::set<HANDLE>;
  return *files;
}

void clean_up_and_end() {
  ending_lock().lock();
  kill_programs();
  stop_copies();
  for (HANDLE file : open_files()) ::CloseHandle(file);
  remove_temporaries();
  ::ExitProcess(STATUS_CONTROL_C_EXIT);
}

void clean_up_on_signal() {
  [[maybe_unused]] static const BOOL once = ::SetConsoleCtrlHandler(on_console_event, TRUE);
}

std::intptr_t process_id() { return ::GetCurrentProcessId(); }

// Each user has a folder of their own for temporary files.
bool create_private_folder(const std::string& path) {
  return ::CreateDirectoryW(wide_path(path).c_str(), nullptr) != FALSE;
}

void remove_path(const std::string& path, bool with_content) {
  if (::DeleteFileW(wide_path(path).c_str())) return;
  if (with_content && !is_link(path)) {
    for (const std::string& inner : paths_in(path)) remove_path(inner, true);
  }
  ::RemoveDirectoryW(wide_path(path).c_str());
}

Uninterrupted::Uninterrupted() { ending_lock().lock(); }

Uninterrupted::~Uninterrupted() { ending_lock().unlock(); }

}  // namespace onnx_fix::platform
