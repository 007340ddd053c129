#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/core/loaded.h"

namespace onnx_fix::testing {
namespace {

constexpr std::string_view two_steps = R"(g (float[2] x) => (float[2] y, float[2] z) <float[2] a> {
  [first] a = Relu(x)
  y = Neg(a)
  z = Abs(x)
})";

Rule rule_on_relu(Outcome (*repair)(Node, Rewriter&)) {
  return {.name = "toy-rule", .changes_results = true, .ops = {"Relu"}, .on_node = repair};
}

Outcome widen_relu(Node node, Rewriter& rw) {
  rw.replace(node.output(), rw.copy(node, {rw.cast(node.input(0), DType::float64)}));
  return fixed("too narrow");
}

}  // namespace

TEST_CASE("a replacement takes over the names, and its type reaches the outputs") {
  const Loaded loaded(two_steps);
  const auto result = loaded.run({rule_on_relu(widen_relu)});
  REQUIRE(result.findings.size() == 1);
  CHECK(result.findings[0].node == "first");
  CHECK(result.findings[0].message == "too narrow; the output \"y\" is now float64[2]");
  CHECK(result.corrected_outputs == std::vector<std::string>{"y"});
  CHECK(loaded.value("a").producer().name() == "first");
  CHECK(loaded.value("a").producer().built_by("toy-rule"));
  CHECK_FALSE(loaded.value("a").declared_type());
}

TEST_CASE("a replacement may read the value that it replaces") {
  const Loaded loaded(two_steps);
  const auto result = loaded.run({rule_on_relu([](Node node, Rewriter& rw) {
    if (node.output().only_consumer().is("Sqrt")) return no_match();
    rw.replace(node.output(), rw.op("Sqrt", {node.output()}));
    return fixed("no root");
  })});
  CHECK(result.changed);
  CHECK(loaded.value("a").producer().is("Sqrt"));
  CHECK(loaded.value("a").producer().input(0).producer().is("Relu"));
}

TEST_CASE("a repair that is not allowed leaves no trace, and names its flags") {
  const Loaded loaded(two_steps);
  const auto before = loaded.listing();
  Rule workaround = rule_on_relu(
      [](Node node, Rewriter& rw) { return widen_relu(node, rw).unsafe().by(Evidence::runtime); });
  workaround.is_workaround = true;
  const auto result = loaded.run({workaround});
  REQUIRE(result.findings.size() == 1);
  CHECK_FALSE(result.changed);
  CHECK(result.findings[0].severity == Severity::warning);
  CHECK(result.findings[0].hint == "repair it with --target toy --unsafe-fixes");
  CHECK(loaded.listing() == before);
}

TEST_CASE("only what a repair orphans is removed") {
  const Loaded loaded(
      R"(g (float[2] x) => (float[2] y) <float[2] w = {1, 2}, float[2] spare = {3, 4}> {
    unused = Neg(x)
    sum = Add(x, w)
    y = Relu(sum)
  })");
  const auto result = loaded.run({rule_on_relu([](Node node, Rewriter& rw) {
    if (node.input(0).is_graph_input()) return no_match();
    rw.set_input(node, 0, node.graph().inputs().front());
    return fixed("wrong input");
  })});
  CHECK(result.changed);
  CHECK(loaded.model().main_graph().nodes().size() == 2);
  CHECK(loaded.model().main_graph().initializers() == Values{loaded.value("spare")});
}

TEST_CASE("a rule that never settles is an internal fault that names it") {
  const Loaded loaded(two_steps);
  const Rule endless = rule_on_relu([](Node node, Rewriter& rw) {
    rw.replace(node.output(), rw.op("Sqrt", {node.output()}));
    return fixed("no root");
  });
  CHECK_THROWS_WITH(loaded.run({endless}),
                    Catch::Matchers::ContainsSubstring("toy-rule repairs the same place"));
}

TEST_CASE("a fault stays on record when a lowering takes its evidence away") {
  const Loaded loaded(two_steps);
  const Rule lowering{.name = "toy-lowering",
                      .phase = Phase::target,
                      .ops = {"Relu"},
                      .on_node = [](Node node, Rewriter& rw) {
                        rw.replace(node.output(),
                                   rw.op("Max", {node.input(0), rw.scalar(0, DType::float32)}));
                        return fixed("not on the chip");
                      }};
  const auto findings =
      loaded
          .run({rule_on_relu([](Node, Rewriter&) { return cannot_fix("the slope is lost"); }),
                lowering})
          .findings;
  REQUIRE(findings.size() == 2);
  CHECK(findings[0].message == "the slope is lost");
  CHECK_FALSE(findings[0].fixed);
}

TEST_CASE("rules are chosen by globs, and --ignore wins") {
  const Rule usual{.name = "axis-negative"};
  const Rule opt_in{.name = "axis-extra", .opt_in = true};
  const auto target = std::make_shared<Profile>();
  target->workarounds = {"axis-extra"};
  CHECK(is_selected(usual, {}));
  CHECK_FALSE(is_selected(opt_in, {}));
  CHECK(is_selected(opt_in, {.target = target}));
  CHECK(is_selected(opt_in, {.extend_select = {"*-ex?ra"}}));
  CHECK_FALSE(is_selected(usual, {.select = {"scatter-*"}}));
  CHECK_FALSE(is_selected(usual, {.select = {"*"}, .ignore = {"axis-*"}}));
}

TEST_CASE("an assumption that matches nothing is a warning") {
  const Loaded loaded(two_steps);
  const auto result = loaded.run({}, {.assumptions = {{.glob = "fir*"}, {.glob = "pool"}}});
  REQUIRE(result.findings.size() == 1);
  CHECK(result.findings[0].severity == Severity::warning);
  CHECK_THAT(result.findings[0].message, Catch::Matchers::ContainsSubstring("pool"));
}

}  // namespace onnx_fix::testing
