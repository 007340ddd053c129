#include <catch2/generators/catch_generators.hpp>

#include "lib/verify/verify.h"
#include "tests/cli/workspace.h"

// No rule makes a bad repair on request, so these give the verifier two models of their own.

namespace onnx_fix::testing {
namespace {

using VerdictStatus = report::Verification::Status;

report::Verification verdict_on(const std::string& before, const std::string& after,
                                const std::vector<std::string>& corrected = {}) {
  const Workspace here;
  here.add_graph("before.onnx", before);
  here.add_graph("after.onnx", after);
  return verify::verify_repair({.original_path = here / "before.onnx",
                                .repaired_path = here / "after.onnx",
                                .changed = true,
                                .corrected_values = {corrected.begin(), corrected.end()}},
                               {.runtime = {.library = ONNX_FIX_TEST_ONNXRUNTIME}})
      .verification;
}

}  // namespace

TEST_CASE("only a corrected output may differ from the original's") {
  const std::string type = GENERATE("float", "double", "float16", "int32");
  const auto graph = [&](const std::string& body) {
    return "g (" + type + "[N] x) => (" + type + "[N] kept, " + type + "[N] y) { kept = Abs(x) " +
           body + " }";
  };
  const std::string before = graph("y = Identity(x)");
  const std::string after = graph("y = Add(x, x)");

  const auto unexpected = verdict_on(before, after);
  const auto meant = verdict_on(before, after, {"y"});

  CHECK(unexpected.status == VerdictStatus::failed);
  CHECK_THAT(unexpected.details.at(0), has("no repair should have changed \"y\""));
  CHECK(meant.status == VerdictStatus::passed);
  CHECK(meant.details.at(meant.details.size() - 2) == "kept: agrees with the original");
  CHECK_THAT(meant.details.back(), has("y: the original differs by up to"));
  CHECK(verdict_on(before, after, {"kept"}).status == VerdictStatus::failed);
}

TEST_CASE("a difference of any kind is seen") {
  const auto [before, after, seen] = GENERATE(table<std::string, std::string, std::string>({
      {"(float[N] y) { y = Abs(x) }", "(double[N] y) { a = Abs(x) y = Cast <to = 11> (a) }",
       "instead of float64["},
      {"(float[M] y) { y = Abs(x) }", "(float[M] y) { y = Concat <axis = 0> (x, x) }",
       "instead of float32["},
      {"(float[N] y) { y = Sqrt(x) }", "(float[N] y) { a = Abs(x) y = Sqrt(a) }",
       "NaN or infinity"},
      {"(int64 y) { y = Constant <value_int = 9007199254740993> () }",
       "(int64 y) { y = Constant <value_int = 9007199254740992> () }",
       "is 9007199254740993 instead of"},
      {"(string y) { y = Constant <value_string = \"a\"> () }",
       "(string y) { y = Constant <value_string = \"b\"> () }", "other string elements"},
      {"(float[N] y) { y = Abs(x) }", "(float[N] y) <int64[1] to = {77}> { y = Reshape(x, to) }",
       "the original runs, and the repaired model does not"},
  }));

  const auto verdict = verdict_on("g (float[N] x) => " + before, "g (float[N] x) => " + after);

  CHECK(verdict.status == VerdictStatus::failed);
  CHECK_THAT(verdict.details.at(0), has(seen));
}

TEST_CASE("an output that is all NaN does not pass in silence") {
  const std::string graph =
      "g (float[N] x) => (float[N] y) { zero = Sub(x, x) y = Div(zero, zero) }";

  CHECK_THAT(verdict_on(graph, graph).details.at(1), has("all NaN"));
}

TEST_CASE("NaN equals NaN, and random numbers are not compared") {
  const std::string head = "g (float[N] x) => (float[N] root, float[N] noisy) { root = Sqrt(x) ";

  const auto verdict =
      verdict_on(head + "r = RandomNormalLike <seed = 1.0> (x) noisy = Add(x, r) }",
                 head + "r = RandomNormalLike <seed = 2.0> (x) noisy = Add(x, r) }");

  CHECK(verdict.status == VerdictStatus::passed);
  CHECK(verdict.details.at(1) == "root: agrees with the original");
  CHECK_THAT(verdict.details.at(2), has("noisy: not compared"));
}

}  // namespace onnx_fix::testing
