#include "lib/platform/environment.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstdlib>

namespace onnx_fix::platform {

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here sets one
  return value == nullptr ? "" : value;
}

std::vector<std::string> folders_in_variable(const char* name) {
  const std::string value = environment_variable(name);
  std::vector<std::string> folders;
  for (std::size_t start = 0; start < value.size();) {
    const std::size_t end = std::min(value.find(':', start), value.size());
    if (end > start) folders.push_back(value.substr(start, end - start));
    start = end + 1;
  }
  return folders;
}

bool is_terminal(std::FILE* stream) { return ::isatty(::fileno(stream)) == 1; }

bool is_capable_terminal(std::FILE* stream) {
  return is_terminal(stream) && environment_variable("TERM") != "dumb";
}

void occupy_closed_streams() {
  // open gives the lowest number that is free.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDONLY);
  }
}

void survive_broken_pipes() { static_cast<void>(std::signal(SIGPIPE, SIG_IGN)); }

int usable_cores() {
  cpu_set_t cores;
  if (::sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::max(1, static_cast<int>(::sysconf(_SC_NPROCESSORS_ONLN)));
}

std::string executable_path() {
  std::array<char, PATH_MAX> path{};
  const ssize_t length = ::readlink("/proc/self/exe", path.data(), path.size());
  return length <= 0 ? "" : std::string(path.data(), static_cast<std::size_t>(length));
}

}  // namespace onnx_fix::platform
