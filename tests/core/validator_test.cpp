#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/core/loaded.h"

namespace onnx_fix::testing {

using Catch::Matchers::ContainsSubstring;

namespace {

Rule lowering() {
  return {.name = "toy-lowering", .ops = {"Op"}, .on_node = [](Node node, Rewriter& rw) {
            rw.replace(node.output(), rw.op("Relu", node.inputs()));
            return fixed("not standard");
          }};
}

}  // namespace

TEST_CASE("the validator finds what ONNX's checker lets pass") {
  const auto [node, words] = GENERATE(table<std::string, std::string>({
      {R"(ScatterElements <reduction = "median"> (x, index, x))", "median"},
      {R"(ScatterElements <reduction = "max"> (x, index, x))", "opset 18"},
      {"ScatterElements <axis = 2> (x, index, x)", "out of range"},
      {"ScatterElements(x, flat, x)", "one rank"},
      {"ReduceMean <axes = [1, -1]> (x)", "twice"},
      {"Mod(x, x)", "fmod=1"},
  }));
  const Loaded loaded(fmt::format("g (float[2, 3] x, int64[2, 3] index, int64[6] flat) => "
                                  "(float[?, ?] y) {{ [bad] y = {} }}",
                                  node),
                      16);
  const auto findings = loaded.run().findings;
  REQUIRE(findings.size() == 1);
  CHECK(findings[0].node == "bad");
  CHECK_THAT(findings[0].message, ContainsSubstring(words));
}

TEST_CASE("a second input that the operator has is not taken for its axes") {
  const Loaded loaded(R"(g (float[20, 10] x) => (float[10, 8] y) <int64[2] shape = {10, 8}> {
    y = CenterCropPad(x, shape)
  })");
  CHECK(loaded.run().findings.empty());
}

TEST_CASE("an opset from the future is a fault") {
  const auto findings = Loaded("g (float[2] x) => (float[2] y) { y = Relu(x) }", 99).run().findings;
  REQUIRE(findings.size() == 1);
  CHECK_THAT(findings[0].message, ContainsSubstring("opset 99"));
}

TEST_CASE("a custom operator is no fault, and hides none") {
  const Loaded loaded(R"(g (float[2] x, float[3] z) => (float[2] a, float[2] b, float[2] c) {
    a = custom.Op(x)
    [shapes] b = Add(x, z)
    whole = Cast <to = 7> (a)
    [types] c = Add(x, whole)
  })");
  const auto findings = loaded.run().findings;
  REQUIRE(findings.size() == 2);
  CHECK(findings[0].node == "shapes");
  CHECK(findings[1].node == "types");
}

TEST_CASE("a fault that a repair brings in is our bug, and names the rule") {
  const Loaded loaded("g (float[2] x) => (float[2] y) { a = Relu(x)\n y = Add(a, x) }");
  const Rule careless{
      .name = "toy-careless", .ops = {"Relu"}, .on_node = [](Node node, Rewriter& rw) {
        if (node.output().only_consumer().is("Cast")) return no_match();
        rw.replace(node.output(), rw.cast(node.output(), DType::float64));
        return fixed("too narrow");
      }};
  CHECK_THROWS_WITH(loaded.run({careless}), ContainsSubstring("the rule toy-careless made"));
}

TEST_CASE("a fault that a repair uncovers is the model's") {
  const Loaded loaded(R"(g (float[2] x, float[3] z) => (float[?] y) {
    a = custom.Op(x)
    [later] y = Add(a, z)
  })");
  const auto findings = loaded.run({lowering()}).findings;
  REQUIRE(findings.size() == 2);
  CHECK(findings[1].rule == validator_rule);
  CHECK(findings[1].node == "later");
}

TEST_CASE("a fault that a custom operator hid from ONNX is the model's") {
  const Loaded loaded("g (float[2] x) => (float[3] y) { y = custom.Op(x) }");
  CHECK_THAT(loaded.run({lowering()}).findings.back().message,
             ContainsSubstring("declared as float32[3]"));
}

TEST_CASE("a shape fault in a branch that never runs is none") {
  const Loaded loaded(R"(g (float[2, 3] x) => (float[?, ?] y) {
    shape = Shape(x)
    rank = Size(shape)
    one = Constant <value_int = 1> ()
    is_vector = Equal(rank, one)
    same = Reshape(x, shape)
    y = If(is_vector) <then_branch = t () => (float[] a) { a = MatMul(same, same) },
                       else_branch = e () => (float[] b) { b = Identity(same) }>
  })");
  CHECK(loaded.run().findings.empty());
}

TEST_CASE("a function that calls itself is reported") {
  const Loaded loaded(R"(g (float[2] x) => (float[2] y) { y = local.f(x) }
  <domain: "local", opset_import: ["" : 18, "local" : 1]>
  f (v) => (w) { w = local.f(v) })");
  const auto findings = loaded.run().findings;
  REQUIRE_FALSE(findings.empty());
  CHECK_THAT(findings[0].message, ContainsSubstring("ycle"));
}

}  // namespace onnx_fix::testing
