#include "tests/cli/workspace.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "tests/support/model_text.h"

namespace onnx_fix::testing {
namespace {

std::string opset_18_model(std::string_view graph) {
  return model_bytes(fmt::format("<ir_version: 10, opset_import: [\"\" : 18]>\n{}", graph));
}

ProcessOptions inside(const Workspace& workspace, ProcessOptions options) {
  options.folder = workspace / options.folder;
  // Whatever the tests themselves run under.
  options.environment.insert({{"GITHUB_WORKSPACE", ""},
                              {"NO_COLOR", ""},
                              {"ONNX_FIX_NO_FORK", ""},
                              {"ONNX_FIX_ONNXRUNTIME", ONNX_FIX_TEST_ONNXRUNTIME},
                              {"TERM", "xterm"}});
  return options;
}

}  // namespace

std::size_t occurrences(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

ProcessResult Workspace::run(std::vector<std::string> arguments, ProcessOptions options) const {
  return run_onnx_fix(std::move(arguments), inside(*this, std::move(options)));
}

std::string Workspace::run_on_terminal(std::vector<std::string> arguments,
                                       ProcessOptions options) const {
  const int screen = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  REQUIRE(screen >= 0);
  REQUIRE((grantpt(screen) == 0 && unlockpt(screen) == 0));
  const int terminal = open(ptsname(screen), O_RDWR | O_NOCTTY | O_CLOEXEC);
  options.before_start = [=] {
    dup2(terminal, STDOUT_FILENO);
    dup2(terminal, STDERR_FILENO);
  };
  arguments.insert(arguments.begin(), onnx_fix_path());
  Process process(arguments, inside(*this, std::move(options)));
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

void Workspace::add_graph(std::string_view name, std::string_view graph) const {
  write(name, opset_18_model(graph));
}

std::string clean_model() {
  return opset_18_model("g (float[2] x) => (float[2] y) { y = Relu(x) }");
}

std::string repairable_model() { return read_file(source_path("docs/examples/mean-pooling.onnx")); }

std::string invalid_model() {
  return opset_18_model("g (float[2] x) => (float[2] y) { y = Add(x, ghost) }");
}

std::string negative_axes_model(int count) {
  std::string nodes;
  for (int i = 0; i < count; ++i)
    nodes += fmt::format("v{} = Softmax <axis = -1> (v{})\n", i + 1, i);
  return opset_18_model(
      fmt::format("g (float[N, 3] v0) => (float[N, 3] v{}) {{\n{}}}", count, nodes));
}

std::string scatter_means_model(int count) {
  std::string nodes;
  for (int i = 0; i < count; ++i) {
    nodes +=
        fmt::format("v{} = ScatterElements <reduction = \"mean\"> (v{}, index, src)\n", i + 1, i);
  }
  return opset_18_model(fmt::format(
      "g (float[2] v0, int64[N] index, float[N] src) => (float[2] v{}) {{\n{}}}", count, nodes));
}

std::string endless_model() {
  return opset_18_model(R"(g (float[1] x) => (float[1] y) <bool yes = {1}> {
    y = Loop ("", yes, x) <body = body (int64 i, bool go, float[1] a) => (bool on, float[1] b) {
      on = Identity(go)
      b = Neg(a)
    }>
  })");
}

}  // namespace onnx_fix::testing
