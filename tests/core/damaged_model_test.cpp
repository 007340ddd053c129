// Models of the kinds that the pipeline's fuzzer makes: a rule's pattern, with something else
// wrong.

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/core/loaded.h"

namespace onnx_fix::testing {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("no rule is shown a miswired node") {
  const Loaded loaded(
      fmt::format("g (float[2] x) => (float[2] y) {{ {} }}",
                  GENERATE("y = Neg(y)", "y = Neg(nothing)", R"("" = Neg(x))", "y, z = Neg(x)")));
  const Rule eager{.name = "toy-eager", .on_node = [](Node, Rewriter&) { return fixed("seen"); }};
  const RunResult result = loaded.run({eager});
  CHECK_FALSE(result.changed);
  REQUIRE_FALSE(result.findings.empty());
  CHECK(result.findings[0].rule == validator_rule);
}

TEST_CASE("a repair that would not be valid is reported, and not applied") {
  const auto [type, opset, words] = GENERATE(table<std::string, int, std::string>({
      {"float[2]", 8, "no such operator"},
      {"float[3]", 18, "Incompatible dimensions"},
      {"complex64[2]", 18, "complex64"},
  }));
  const Loaded loaded(fmt::format("g ({0} x, bool[2] mask) => ({0} y) {{ y = Identity(x) }}", type),
                      opset);
  const Rule masking{
      .name = "toy-masking", .ops = {"Identity"}, .on_node = [](Node node, Rewriter& rw) {
        const Value zero = rw.scalar(0, node.input(0).dtype());
        rw.replace(node.output(), rw.op("Where", {node.graph().find("mask"), node.input(0), zero}));
        return fixed("not masked");
      }};
  const RunResult result = loaded.run({masking});
  CHECK_FALSE(result.changed);
  REQUIRE(result.findings.size() == 1);
  CHECK_FALSE(result.findings[0].fixed);
  CHECK_THAT(result.findings[0].message,
             ContainsSubstring("not masked") && ContainsSubstring(words));
}

TEST_CASE("a false declaration that a repair lets ONNX see is the model's") {
  const Loaded loaded(R"(g (float[2, 3] x) => (float[3] y) <int64[1] minus = {-1}> {
    axes = Neg(minus)
    y = ReduceMean <keepdims = 0> (x, axes)
  })");
  const Rule folding{.name = "toy-folding", .ops = {"Neg"}, .on_node = [](Node node, Rewriter& rw) {
                       rw.replace(node.output(), rw.ints({1}));
                       return fixed("computed");
                     }};
  CHECK_THAT(loaded.run({folding}).findings.back().message,
             ContainsSubstring("declared as float32[3]"));
}

TEST_CASE("a fault that shows once a function is cloned is the model's") {
  const Loaded loaded(R"(g (float[2, 3] x) => (float[?, ?] a, float[?, ?] b) {
    a = local.total <over = [7]> (x)
    b = local.total <over = [1]> (x)
  }
  <domain: "local", opset_import: ["" : 13]>
  total <over> (v) => (w) { w = ReduceMean <axes : ints = @over> (v) })",
                      13);
  const Rule copying{
      .name = "toy-copying", .ops = {"ReduceMean"}, .on_node = [](Node node, Rewriter& rw) {
        if (node.made_by()) return no_match();
        const Ints axes = node.axes().value_or(Ints{});
        rw.replace(node.output(), rw.reduce("ReduceMax", node.input(0), axes, true));
        return fixed("a mean");
      }};
  CHECK(loaded.run({copying}).findings.back().rule == validator_rule);
}

TEST_CASE("a declared size of -1 is an unknown one") {
  CHECK(Loaded("g (float[-1] x, float[3] z) => (float[3] y) { y = Add(x, z) }")
            .run()
            .findings.empty());
}

TEST_CASE("an input whose initializer has another shape is reported") {
  const auto findings =
      Loaded("g (float[3] x) => (float[2] x) <float[2] x = {1, 2}> {}").run().findings;
  REQUIRE(findings.size() == 1);
  CHECK_THAT(findings[0].message, ContainsSubstring("its initializer is float32[2]"));
}

TEST_CASE("an early rule gets another turn once a late one has mended its types") {
  const Loaded loaded("g (int32[2] x) => (float[2] y) { a = Sqrt(x)\n [early] y = Neg(a) }");
  const Rule early{.name = "toy-early", .ops = {"Neg"}, .on_node = [](Node node, Rewriter& rw) {
                     if (node.input(0).dtype() != DType::float32) return needs_types("no float");
                     rw.replace(node.output(), rw.op("Abs", node.inputs()));
                     return fixed("negated");
                   }};
  const Rule late{.name = "toy-late", .ops = {"Sqrt"}, .on_node = [](Node node, Rewriter& rw) {
                    if (node.fault() == nullptr) return no_match();
                    rw.set_input(node, 0, rw.cast(node.input(0), DType::float32));
                    return fixed("an integer");
                  }};
  const auto findings = loaded.run({early, late}).findings;
  REQUIRE(findings.size() == 2);
  CHECK(std::ranges::all_of(findings, &Finding::fixed));
  CHECK(findings[1].node == "early");
}

}  // namespace onnx_fix::testing
