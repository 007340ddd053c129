#include <catch2/generators/catch_generators.hpp>

#include "lib/compare/verdicts/verifier.h"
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
  verify::Verifier verifier(
      {.onnxruntime = verify::find_onnxruntime(onnxruntime_path(), onnx_fix_path())});
  return verifier
      .verify_repair({.original_path = here / "before.onnx",
                      .repaired_path = here / "after.onnx",
                      .changed = true,
                      .corrected_values = {corrected.begin(), corrected.end()}})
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

TEST_CASE("an output that is all NaN verifies nothing") {
  const std::string body = "{ zero = Sub(x, x) nan = Div(zero, zero) y = Neg(nan) z = Abs(x) }";
  const std::string only = "g (float[N] x) => (float[N] y) " + body;
  const std::string beside = "g (float[N] x) => (float[N] y, float[N] z) " + body;

  const auto nothing = verdict_on(only, only);
  const auto something = verdict_on(beside, beside);

  CHECK(nothing.status == VerdictStatus::failed);
  CHECK_THAT(nothing.details.at(0), has("at Div \"nan\"") && has("[run-all-nan]"));
  CHECK(something.status == VerdictStatus::passed);
  CHECK(something.details.at(1) == "y: not verified, since it is all NaN");
}

TEST_CASE("the tolerance follows the output's scale, down to the noise of rounding") {
  const auto graph = [](const std::string& body) {
    return "g (float[64] x) => (float[64] y) <float tiny = {1e-9}, float three = {3}> {" + body +
           "}";
  };
  // Each is zero, but for rounding.
  const std::string noise = graph("a = Div(x, three) b = Mul(a, three) y = Sub(b, x)");
  const std::string other_noise = graph("a = Mul(x, three) b = Div(a, three) y = Sub(b, x)");

  CHECK(verdict_on(graph("y = Mul(x, tiny)"), graph("a = Tanh(x) y = Mul(a, tiny)")).status ==
        VerdictStatus::failed);
  CHECK(verdict_on(noise, other_noise).status == VerdictStatus::passed);
}

TEST_CASE("generated masks hold 0 and 1, whatever they are called") {
  const std::string graph = R"(g (float[N, 8] x, int64[N, 8] keep) => (float[N, 8] y)
    <float one = {1}, float lowest = {-3.4028234e38}> {
      m = Cast <to = 1> (keep)
      hidden = Sub(one, m)
      bias = Mul(hidden, lowest)
      scores = Add(x, bias)
      y = Softmax <axis = 1> (scores)
    })";
  // With a 2 in the mask, these two differ.
  std::string squared = graph;
  squared.replace(squared.find("m = Cast <to = 1> (keep)"), 24,
                  "k = Mul(keep, keep) m = Cast <to = 1> (k)");

  CHECK(verdict_on(graph, squared).details.at(1) == "y: agrees with the original");
}

TEST_CASE("a repair of sizes is compared at the sizes that the original was frozen to") {
  const std::string frozen =
      "g (float[N] x) => (float[N] y) <int64[1] n = {23}> { a = Reshape(x, n) y = Abs(a) }";

  CHECK(verdict_on(frozen, "g (float[N] x) => (float[N] y) { y = Abs(x) }").status ==
        VerdictStatus::passed);
  CHECK(verdict_on(frozen, "g (float[N] x) => (float[N] y) { y = Neg(x) }").status ==
        VerdictStatus::failed);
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
