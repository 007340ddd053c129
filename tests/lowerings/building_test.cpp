// What building costs, and that its order leaves no trace.

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>

#include "lib/builder/expr.h"
#include "lib/graph/infer/infer.h"
#include "passes/lowerings/lowerings.h"
#include "passes/rules.h"
#include "passes/targets/profiles.h"
#include "tests/support/files.h"
#include "tests/support/model_text.h"

namespace onnx_fix::testing {
namespace {

constexpr const char* imports = R"(<ir_version: 10, opset_import: ["" : 18, "local" : 1]>)";

/// The model, after a rule that replaces its Relu by a formula.
std::string with_formula(Outcome (*repair)(Node, Rewriter&)) {
  onnx::ModelProto proto =
      parse_model(fmt::format("{} g (float[2] x) => (float[2] y) {{ y = Relu(x) }}", imports));
  Model model(proto);
  infer::load(model);
  const std::vector<Rule> rules{{.name = "toy-formula", .ops = {"Relu"}, .on_node = repair}};
  REQUIRE(run_passes(model, {rules, {}, passes::built_in_profile}, {}).changed);
  return proto.SerializeAsString();
}

}  // namespace

TEST_CASE("the order in which a rule builds its nodes does not show in the model") {
  const auto left_first = [](Node node, Rewriter& rw) {
    const Expr x(rw, node.input(0));
    const Expr left = Abs(x);
    const Expr right = Exp(x) * 2;
    rw.replace(node.output(), left + right);
    return fixed("replaced");
  };
  const auto right_first = [](Node node, Rewriter& rw) {
    const Expr x(rw, node.input(0));
    Tanh(x);  // which nothing reads
    const Expr right = Exp(x) * 2;
    const Expr left = Abs(x);
    rw.replace(node.output(), left + right);
    return fixed("replaced");
  };
  CHECK(with_formula(left_first) == with_formula(right_first));
}

TEST_CASE("nodes that are rolled back leave their memory to the next ones") {
  onnx::ModelProto proto =
      parse_model(fmt::format("{} g (float[2] x) => (float[2] y) {{ y = Relu(x) }}", imports));
  Model model(proto);
  infer::load(model);
  const Node relu = model.main_graph().nodes().front();
  Builder builder(relu.graph(), relu, "toy");
  const Node first = builder.op("Abs", {relu.input(0)}).producer();
  builder.roll_back(0);

  CHECK(proto.graph().node_size() == 1);
  CHECK(builder.op("Neg", {relu.input(0)}).producer() == first);
}

TEST_CASE("one item of a long sequence takes only its own nodes") {
  onnx::ModelProto proto =
      parse_model(fmt::format("{} g (float[5000, 2] x) => (float[2] y) <int64 i = {{4000}}> {{"
                              " s = SplitToSequence <keepdims = 0> (x)\n y = SequenceAt(s, i) }}",
                              imports));
  Model model(proto);
  infer::load(model);
  const Node item = model.main_graph().nodes().back();
  Builder builder(item.graph(), item, "toy");
  Site site(item, item.inputs(), builder);
  passes::lowerings::sequence_item(site);

  CHECK(builder.built().size() < 10);
}

TEST_CASE("calls are not inlined beyond the limit on nodes") {
  constexpr const char* header = R"(<domain: "local", opset_import: ["" : 18, "local" : 1]>)";
  std::string text = fmt::format(
      "{} g (float[2] x) => (float[2] y) {{ y = local.f25(x) }}\n{} f0 (a) => (b) {{ b = Relu(a) "
      "}}",
      imports, header);
  for (int k = 0; k < 25; ++k) {
    text += fmt::format("\n{0} f{1} (a) => (b) {{ c = local.f{2}(a)\n b = local.f{2}(c) }}", header,
                        k + 1, k);
  }
  onnx::ModelProto proto = parse_model(text);
  Model model(proto);
  infer::load(model);
  const TempDir folder;
  const auto target = passes::load_target(folder.write("chip.toml", "functions = false"));
  const RunResult result = run_passes(model, passes::pipeline(), {.target = target});

  CHECK(proto.functions_size() == 26);
  CHECK(std::ranges::any_of(result.findings, [](const Finding& finding) {
    return finding.message.ends_with("would have more than 2000000 nodes");
  }));
}

}  // namespace onnx_fix::testing
