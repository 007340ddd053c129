#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "tests/cli/workspace.h"

namespace onnx_fix::testing {
namespace {

/// Runs onnx-fix on a terminal, which gets both streams.
std::string run_on_terminal(const Workspace& here, std::vector<std::string> arguments,
                            ProcessOptions options = {}) {
  const int screen = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  REQUIRE(screen >= 0);
  REQUIRE((grantpt(screen) == 0 && unlockpt(screen) == 0));
  const int terminal = open(ptsname(screen), O_RDWR | O_NOCTTY | O_CLOEXEC);
  options.before_start = [=] {
    dup2(terminal, STDOUT_FILENO);
    dup2(terminal, STDERR_FILENO);
  };
  arguments.insert(arguments.begin(), onnx_fix_path());
  Process process(arguments, here.inside(std::move(options)));
  close(terminal);
  std::string shown;
  std::array<char, 4096> buffer{};
  while (true) {
    const ssize_t count = ::read(screen, buffer.data(), buffer.size());
    if (count <= 0) break;
    shown.append(buffer.data(), static_cast<std::size_t>(count));
  }
  process.wait();
  close(screen);
  return shown;
}

}  // namespace

TEST_CASE("a terminal shows the path once, and a finding's source line and evidence below it") {
  const Workspace here;
  here.write("m.onnx", repairable_model());

  const std::string shown = run_on_terminal(here, {"m.onnx", "-o", "fixed.onnx", "--color=never"});

  CHECK(shown.starts_with("m.onnx\r\n  fixed: ScatterElements \"node_scatter_reduce\": "));
  CHECK(occurrences(shown, "m.onnx") == 1);
  CHECK_THAT(shown, has(" [scatter-mean-dropped]\r\n    mean_pooling.py:10  return pooled.") &&
                        has("\n    evidence: the recorded call\r\n") &&
                        has("Fixed 1 error. Wrote fixed.onnx."));
}

TEST_CASE("colour follows the terminal, NO_COLOR and --color") {
  const Workspace here;
  here.write("m.onnx", repairable_model());
  const ProcessOptions no_color{.environment = {{"NO_COLOR", "1"}}};

  CHECK_THAT(here.run({"check", "m.onnx"}).out, !has("\x1b"));
  CHECK_THAT(run_on_terminal(here, {"check", "m.onnx"}), has("\x1b[31merror"));
  CHECK_THAT(run_on_terminal(here, {"check", "m.onnx"}, no_color), !has("\x1b"));
  CHECK_THAT(run_on_terminal(here, {"check", "absent.onnx"}, no_color), !has("\x1b"));
  CHECK_THAT(run_on_terminal(here, {"check", "m.onnx", "--color", "never"}), !has("\x1b"));
  CHECK_THAT(here.run({"check", "m.onnx", "--color", "always"}, no_color).out, has("\x1b[31m"));
}

TEST_CASE("progress shows on a terminal only") {
  const Workspace here;
  here.write("a.onnx", clean_model());
  here.write("b.onnx", clean_model());

  CHECK_THAT(run_on_terminal(here, {"check", "."}), has("] 0/2 models") && has("\r\x1b[K"));
  CHECK(run_on_terminal(here, {"check", ".", "-q"}).empty());
  CHECK(here.run({"check", "."}).err.empty());
}

}  // namespace onnx_fix::testing
