#include <fmt/format.h>
#ifndef _WIN32
#include <sys/resource.h>
#endif

#include "lib/io/limits.h"
#include "lib/provenance/recorded_call.h"
#include "tests/io/models.h"
#include "tests/support/model_text.h"
#include "tests/support/process.h"

namespace onnx_fix::testing {
namespace {

#ifdef ONNX_FIX_SANITIZE
constexpr bool sanitized = true;
#else
constexpr bool sanitized = false;
#endif

constexpr std::string_view limits_header =
    R"(<ir_version: 10, opset_import: ["" : 18, "local" : 1], producer_name: "pytorch">)";

/// Repairs with a stack of 1 MB and, except under ASan, which reserves terabytes, 256 MB of memory.
/// Windows has no such caps.
ProcessResult repair_under_caps(const std::string& bytes) {
  const TempDir dir;
  const auto set_caps = [] {
#ifndef _WIN32
    constexpr rlim_t megabyte = 1 << 20;
    const rlimit stack{(sanitized ? 8 : 1) * megabyte, 8 * megabyte};
    const rlimit memory{256 * megabyte, 256 * megabyte};
    setrlimit(RLIMIT_STACK, &stack);
    if (!sanitized) setrlimit(RLIMIT_AS, &memory);
#endif
  };
  const ProcessResult result = run_onnx_fix({dir.write("m.onnx", bytes), "-o", dir / "out.onnx"},
                                            {.before_start = set_caps});
  CHECK(file_exists(dir / "out.onnx") == (result.exit < 2));
  return {result.exit, result.out + result.err};
}

std::string repeated(std::string_view text, std::size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

std::string nested_ifs(int depth) {
  std::string body = "y0 = Softmax <axis = -1> (x)";
  for (int i = 0; i < depth; ++i) {
    body = fmt::format(
        "y{1} = If (c) <then_branch = a () => (float[2] y{0}) {{ {2} }}, "
        "else_branch = b () => (float[2] z{0}) {{ z{0} = Neg(x) }}>",
        i, i + 1, body);
  }
  return model_bytes(fmt::format("{} g (bool c, float[2] x) => (float[2] y{}) {{ {} }}",
                                 limits_header, depth, body));
}

/// Each function calls the next `calls` times, and the last has a negative axis.
std::string call_chain(int functions, int calls) {
  std::string text =
      fmt::format("{} g (float[2] x) => (float[2] y) {{ y = local.f0(x) }}\n", limits_header);
  for (int i = 0; i < functions; ++i) {
    std::string body;
    for (int k = 0; k < calls; ++k) body += fmt::format("v{} = local.f{}(v{}) ", k + 1, i + 1, k);
    if (i == functions - 1) body = fmt::format("v{} = Softmax <axis = -1> (v0)", calls);
    text += fmt::format(
        "<domain: \"local\", opset_import: [\"\" : 18, \"local\" : 1]> f{} (v0) => (v{}) {{ {} "
        "}}\n",
        i, calls, body);
  }
  return model_bytes(text);
}

}  // namespace

TEST_CASE("subgraphs nest as deep as protobuf allows, and deeper ones name the limit") {
  CHECK(repair_under_caps(nested_ifs(io::limits::graph_depth)).exit == 0);
  std::string graph;
  for (int i = 0; i < 5000; ++i) graph = wire_field(1, wire_field(5, wire_field(6, graph)));
  for (const std::string& bytes : {nested_ifs(io::limits::graph_depth + 1), wire_field(7, graph)}) {
    const ProcessResult result = repair_under_caps(bytes);
    CHECK(result.exit == 2);
    CHECK_THAT(result.out, ContainsSubstring("limit of 31 levels"));
  }
}

TEST_CASE("a type that nests too deep names the limit") {
  std::string type;
  for (int i = 0; i < 60; ++i) type = wire_field(4, wire_field(1, type));
  const ProcessResult result =
      repair_under_caps(wire_field(7, wire_field(11, wire_field(2, type))));
  CHECK(result.exit == 2);
  CHECK_THAT(result.out, ContainsSubstring("limit of 100"));
}

TEST_CASE("too many nodes are refused before they take memory") {
  const ProcessResult result =
      repair_under_caps(wire_field(7, repeated(wire_field(1, ""), io::limits::nodes + 1)));
  CHECK(result.exit == 2);
  CHECK_THAT(result.out, ContainsSubstring("limit of 2,000,000 nodes"));
}

TEST_CASE("a recorded call that is too long or too deep names the limit") {
  const std::size_t depth = torch::max_call_nesting + 1;
  for (const std::string& dims : {"[" + repeated("0, ", torch::max_call_bytes / 3) + "0]",
                                  repeated("[", depth) + repeated("]", depth)}) {
    const ProcessResult result = repair_under_caps(model_bytes(fmt::format(
        "{}\ng (float16[2] x) => (float16[1] y) {{\n"
        "@call mean = aten.mean.dim(%x, {}) {{dtype: torch.float32}}\ny = ReduceMean(x) }}",
        limits_header, dims)));
    CHECK(result.exit == 2);
    CHECK_THAT(result.out, ContainsSubstring("limit"));
  }
}

TEST_CASE("a shape of billions of dimensions is reported before it takes memory") {
  const ProcessResult result = repair_under_caps(model_bytes(fmt::format(
      "{} g (float[2] x, int64[4294967296] shape) => (float[2] y) {{ y = Reshape(x, shape) }}",
      limits_header)));
  CHECK(result.exit == 1);
  CHECK_THAT(result.out, ContainsSubstring("limit of 1024"));
}

TEST_CASE("a long chain of nodes cannot overflow the stack") {
  // Backwards, so that it must be sorted, and constant, so that it is evaluated for the axis.
  constexpr int length = sanitized ? 2000 : 20'000;
  std::string body = fmt::format("y = ReduceSum <keepdims = 1> (x, v{})\n", length);
  for (int i = length; i > 0; --i) body += fmt::format("v{} = Neg(v{})\n", i, i - 1);
  const ProcessResult result = repair_under_caps(model_bytes(fmt::format(
      "{} g (float[2] x) => (float[1] y) <int64[1] v0 = {{-1}}> {{ {} }}", limits_header, body)));
  CAPTURE(result.out);
  CHECK(result.exit == 0);
}

TEST_CASE("a long chain of function calls cannot overflow the stack") {
  CHECK(repair_under_caps(call_chain(20, 1)).exit == 0);
  const ProcessResult result = repair_under_caps(call_chain(sanitized ? 500 : 5000, 1));
  CAPTURE(result.out);
  CHECK(result.exit <= 2);
  if (result.exit != 0) CHECK_THAT(result.out, ContainsSubstring("limit"));
}

TEST_CASE("functions that call each other many times over are not expanded") {
  // Expanded, this would be 10^19 nodes.
  const ProcessResult result = repair_under_caps(call_chain(20, 10));
  CAPTURE(result.out);
  CHECK(result.exit == 0);
}

}  // namespace onnx_fix::testing
