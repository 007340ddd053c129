#include "tests/cli/workspace.h"

#include <fmt/format.h>

#include "tests/support/model_text.h"

namespace onnx_fix::testing {
namespace {

std::string opset_18_model(std::string_view graph) {
  return model_bytes(fmt::format("<ir_version: 10, opset_import: [\"\" : 18]>\n{}", graph));
}

}  // namespace

std::size_t occurrences(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

ProcessOptions Workspace::inside(ProcessOptions options) const {
  options.folder = *this / options.folder;
  // Whatever the tests themselves run under.
  options.environment.insert({{"GITHUB_WORKSPACE", ""},
                              {"NO_COLOR", ""},
                              {"ONNX_FIX_NO_FORK", ""},
                              {"ONNX_FIX_ONNXRUNTIME", onnxruntime_path()},
                              {"TERM", "xterm"}});
  return options;
}

ProcessResult Workspace::run(std::vector<std::string> arguments, ProcessOptions options) const {
  return run_onnx_fix(std::move(arguments), inside(std::move(options)));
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
