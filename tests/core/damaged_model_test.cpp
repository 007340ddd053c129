// Models of the kinds that the pipeline's fuzzer makes: a rule's pattern, with something else
// wrong.

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "lib/graph/edit.h"
#include "lib/graph/infer/infer.h"
#include "lib/graph/infer/specialize.h"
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

TEST_CASE("a repair that needs floats where the opset takes none is reported") {
  const Loaded loaded("g (float[2] x) => (bool[2] y) { y = Less(x, x) }", 9);
  const Rule comparing{
      .name = "toy-comparing", .ops = {"Less"}, .on_node = [](Node node, Rewriter& rw) {
        rw.replace(node.output(), rw.op("Equal", node.inputs()));
        return fixed("ordered");
      }};
  const RunResult result = loaded.run({comparing});
  CHECK_FALSE(result.changed);
  CHECK_THAT(result.findings.at(0).message, ContainsSubstring("does not take float32"));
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
        if (!node.is_as_exported()) return no_match();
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

TEST_CASE("a node on which ONNX's inference would crash is reported") {
  const auto [node, words] = GENERATE(table<std::string, std::string>({
      {"y = Attention <q_num_heads = 1, kv_num_heads = 0> (cube, cube, cube)", "kv_num_heads is 0"},
      {"y = DepthToSpace <blocksize = 4294967296> (image)", "too large"},
      {"y = SpaceToDepth <blocksize = 4294967296> (image)", "too large"},
      {R"(y = Einsum <equation = "...ij,...jk->...ik"> (square, cube))", "0 dimensions and for 1"},
      {R"(y = Einsum <equation = "...->i"> (square))", "no operand has"},
      {"y = GatherND <batch_dims = -4> (cube, index)", "batch_dims of -4"},
      {"y, mean = LayerNormalization <axis = 2147483648> (cube, square)", "out of range"},
      {"parts = SplitToSequence (cube, zero)\n y = SequenceAt (parts, zero)", "size 0"},
  }));
  const Loaded loaded(fmt::format(R"(
  g (float[2, 2] square, float[2, 2, 2] cube, float[1, 4, 2, 2] image, int64[2, 1] index)
    => (float[?] y) <int64 zero = {{0}}> {{ {} }})",
                                  node),
                      23);
  const auto findings = loaded.run().findings;
  REQUIRE(findings.size() == 1);
  CHECK_THAT(findings[0].message, ContainsSubstring(words));
}

TEST_CASE("the guards also hold where only an annotation gives the shape") {
  const Loaded loaded(R"(g (float[2] x) => (float[?, ?, ?, ?] y) <float[1, 4, 2, 2] image> {
    shape = Cast <to = 7> (x)
    some = NonZero (shape)
    sizes = Squeeze (some)
    image = Reshape (x, sizes)
    y = DepthToSpace <blocksize = 4294967296> (image)
  })");
  CHECK_THAT(loaded.run().findings.at(0).message, ContainsSubstring("too large"));
}

TEST_CASE("the head counts of an Attention in four dimensions may be 0") {
  const Loaded loaded(R"(g (float[1, 2, 3, 4] x) => (float[1, 2, 3, 4] y) {
    y = Attention <q_num_heads = 0, kv_num_heads = 0> (x, x, x)
  })",
                      23);
  CHECK(loaded.run().findings.empty());
}

TEST_CASE("a subgraph that wants inputs which its node does not give is reported") {
  const Loaded loaded(fmt::format(
      "g (float[1] x, int64 n, bool c) => (float[1] y) {{ {} }}",
      GENERATE(
          R"(y = If (c) <then_branch = t (float[1] a) => (float[1] p) { p = Neg (a) },
                              else_branch = e () => (float[1] q) { q = Neg (x) }>)",
          R"(y = Loop (n, c, "") <body = b (int64 i, bool go, float[1] a) => (bool on, float[1] p) {
                    on = Identity (go)
                    p = Neg (a)
                  }>)")));
  CHECK_THAT(loaded.run().findings.at(0).message, ContainsSubstring("does not have the inputs"));
}

TEST_CASE("of two imports of a domain the last counts") {
  const Loaded loaded(R"(g (float[2] x) => (float[2] y) { y = local.f(x) }
  <domain: "local", opset_import: ["" : 13, "" : 18, "ai.onnx" : 11]>
  f (v) => (w) { w = Neg(v) })");
  CHECK(loaded.value("w").graph().opset() == 18);
}

TEST_CASE("an input that is declared otherwise as an output is the model's fault") {
  const Loaded loaded(R"(g (float[2] x) => (bool[2] x, float[2] y) {
    same = Cast <to = 1> (x)
    y = Neg (same)
  })");
  const Rule skipping{
      .name = "toy-skipping", .ops = {"Neg"}, .on_node = [](Node node, Rewriter& rw) {
        if (node.input(0).is_graph_input()) return no_match();
        rw.set_input(node, 0, node.graph().find("x"));
        return fixed("cast for nothing");
      }};
  CHECK(loaded.run({skipping}).findings.back().rule == validator_rule);
}

TEST_CASE("an annotation goes from a subgraph that does not read the value too") {
  const Loaded loaded(R"(g (float[2] x, bool c) => (float[2] y, float[2] z) {
    outer = Neg (x)
    z = Cast <to = 1> (outer)
    y = If (c) <then_branch = t () => (float[2] p) <double[2] outer> { p = Abs (x) },
                else_branch = e () => (float[2] q) { q = Abs (x) }>
  })");
  REQUIRE_THAT(loaded.listing(), ContainsSubstring("double"));
  edit::drop_annotation(loaded.value("outer"));
  edit::sync_proto(loaded.model());
  CHECK_THAT(loaded.listing(), !ContainsSubstring("double"));
}

TEST_CASE("a function that calls itself is not cloned") {
  const Loaded loaded(R"(g (float[2] x, int64[2] n) => (float[2] y, int64[2] m) {
    y = local.f(x)
    m = local.f(n)
  }
  <domain: "local", opset_import: ["" : 18, "local" : 1]>
  f (v) => (w) { w = Neg(v)
    again = local.f(v) })");
  CHECK_FALSE(infer::specialize_functions(loaded.model()));
}

TEST_CASE("an early rule gets another turn once a late one has mended its types") {
  const Loaded loaded("g (int32[2] x) => (float[2] y) { a = Sqrt(x)\n [early] y = Neg(a) }");
  const Rule early{.name = "toy-early", .ops = {"Neg"}, .on_node = [](Node node, Rewriter& rw) {
                     if (node.input(0).dtype() != DType::float32) return cannot_fix("no float");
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
  CHECK(findings[0].node == "early");
}

}  // namespace onnx_fix::testing
