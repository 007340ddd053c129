#include <nlohmann/json.hpp>

#include "tests/cli/workspace.h"
#include "tests/support/model_listing.h"
#include "tests/support/model_text.h"

namespace onnx_fix::testing {
namespace {

constexpr std::string_view softmax_graph =
    "g (float[N, 3] x) => (float[N, 3] y) { [soft] y = Softmax(x) }";

}  // namespace

TEST_CASE("a profile of one's own decides the opset and the operators") {
  const Workspace here;
  here.add_graph("in.onnx", softmax_graph);
  here.write("chip.toml",
             "name = \"chip\"\nopset = 13\noperators = [\"Div\", \"Exp\", \"ReduceMax\", "
             "\"ReduceSum\", \"Sub\"]\n");

  CHECK(here.run({"check", "in.onnx", "--target", "chip.toml"}).exit == 1);
  const auto result = here.run({"in.onnx", "-o", "out.onnx", "--target", "chip.toml"});
  CHECK(result.exit == 0);
  CHECK_THAT(result.out, has("chip has no Softmax") && !has("ONNX Runtime has"));
  // Its list has no Constant, so the axes are initializers.
  CHECK_THAT(list_model(here.read("out.onnx")), has("Exp") && !has("Softmax") && !has("Constant"));
  CHECK(here.run({"check", "out.onnx", "--target", "chip.toml"}).exit == 0);
}

TEST_CASE("a node with no way to the target is reported with the operators that were lacking") {
  const Workspace here;
  here.add_graph("in.onnx", softmax_graph);
  here.write("chip.toml", "extends = \"tensorrt\"\nwithout = [\"Softmax\", \"Exp\"]\n");
  const auto result = here.run({"in.onnx", "-o", "out.onnx", "--target", "chip.toml"});
  CHECK(result.exit == 1);
  CHECK_THAT(
      result.out,
      has("chip has no Softmax; writing it in other operators needs Exp [kernel-unavailable]"));
}

TEST_CASE("a limit of one's own refuses a type or an attribute") {
  const Workspace here;
  here.add_graph("in.onnx", R"(g (float16[4] x) => (float16[6] y) <int64[2] p = {1, 1}> {
    a = Exp(x)
    y = Pad <mode = "edge"> (a, p)
  })");
  here.write("chip.toml",
             "[[limit]]\noperators = [\"Exp\"]\ntypes = [\"float16\"]\n[[limit]]\noperators = "
             "[\"Pad\"]\nattributes = { mode = [\"edge\"] }\n");
  const auto result = here.run({"in.onnx", "-o", "out.onnx", "--target", "chip.toml"});
  CHECK(result.exit == 0);
  CHECK_THAT(result.out, has("no kernel for float16 Exp; computed 1 node in float32") &&
                             has("no kernel for Pad with mode=edge"));
}

TEST_CASE("a configuration file finds a profile beside itself") {
  const Workspace here;
  here.add_graph("models/in.onnx", softmax_graph);
  here.write("chip.toml", "\xEF\xBB\xBFwithout = [\"Softmax\"]\r\n");
  here.write("onnx-fix.toml", "target = \"chip.toml\"\n");
  CHECK_THAT(here.run({"check", "in.onnx"}, {.folder = "models"}).out, has("chip has no Softmax"));
}

TEST_CASE("a mistake in a profile is named with its line and a suggestion") {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"name = \"chip\"\noperaters = [\"Add\"]",
       "chip.toml:2: operaters: unknown key. Did you mean \"operators\"?"},
      {"operators = [\n\"Add\",\n\"Matmul\"]",
       "chip.toml:3: operators: ONNX has no operator \"Matmul\". Did you mean \"MatMul\"?"},
      {"opset = \"13\"", "chip.toml:1: opset: expected a whole number, without quotes."},
      {"\nextends = \"tensorRT\"", "chip.toml:2: extends: \"tensorRT\" is not one of"},
      {"extends = \"chip.toml\"", "extend each other in a circle"},
      {"types = [\"flaot32\"]", "Did you mean \"float32\"?"},
      {"[[limit]]\noperators = [\"Pad\"]\nattributes = { mod = [\"edge\"] }",
       "chip.toml:3: mod: Pad has no \"mod\". Did you mean \"mode\"?"},
      {"[[limit]]\nreason = \"slow\"", "chip.toml:1: limit: a limit needs"},
      {"operators = [Add]", "chip.toml:1: not valid TOML"},
      {"operators = []", "the list is empty"},
      {"", "chip.toml: is empty"},
  };
  for (const auto& [profile, advice] : mistakes) {
    const Workspace here;
    here.add_graph("in.onnx", softmax_graph);
    here.write("chip.toml", profile);
    const auto result = here.run({"in.onnx", "-o", "out.onnx", "--target", "chip.toml"});
    CAPTURE(profile);
    CHECK(result.exit == 2);
    CHECK_THAT(result.err, has(advice));
  }
  CHECK_THAT(Workspace().run({"check", ".", "--target", "gone.toml"}).err,
             has("gone.toml: cannot be read"));
}

TEST_CASE("a runtime's own operator is valid under its target alone") {
  const Workspace here;
  here.add_graph("in.onnx",
                 "g (float[2] x) => (float[2] y) { y = SimplifiedLayerNormalization(x, x) }");
  CHECK(here.run({"check", "in.onnx", "--target", "onnxruntime"}).exit == 0);
  CHECK(here.run({"check", "in.onnx"}).exit == 1);
}

TEST_CASE("--explain says what each rule made of a node") {
  const Workspace here;
  here.add_graph("in.onnx",
                 "g (float[2] x) => (float[2] y) { s = Sigmoid(x)\n [last] y = Log(s) }");
  const auto result = here.run(
      {"check", "in.onnx", "--explain", "la*", "--explain", "pool", "--ignore", "logaddexp-*"});
  CHECK(result.exit == 0);
  CHECK_THAT(result.out, has("Log \"last\": log-sigmoid-underflow does not match: "));
  CHECK_THAT(result.out, has("Log \"last\": logaddexp-overflow is not selected"));
  CHECK_THAT(result.out, has("--explain \"pool\" matches no node") && !has("Sigmoid \"s\""));

  here.write("mean.onnx", repairable_model());
  CHECK_THAT(here.run({"check", "mean.onnx", "--explain", "*"}).out,
             has("scatter-mean-dropped repairs it: a mean was"));
}

TEST_CASE("the faults that remain after a repair are those that a check of its output finds") {
  const Workspace here;
  // The second Conv reads integers until the promotion before it is repaired.
  here.write("in.onnx", model_bytes(R"(<ir_version: 10, opset_import: ["" : 18]>
    g (double[1, 1, 2] x, int32[1, 1, 2] n) => (double[1, 1, 1] y, double[1, 1, 1] z) <double[1, 1, 2] sum> {
      y = Conv(x, x)
      sum = Add(n, x)
      z = Conv(sum, sum)
    })"));
  const auto left_by = [&](std::vector<std::string> arguments) {
    arguments.insert(arguments.end(), {"--target", "onnxruntime", "--output-format", "json"});
    std::vector<std::string> left;
    const auto report = nlohmann::json::parse(here.run(arguments).out);
    for (const auto& finding : report["files"][0]["findings"]) {
      if (!finding["fixed"]) left.push_back(finding["message"]);
    }
    return left;
  };
  const auto remaining = left_by({"in.onnx", "-o", "out.onnx"});
  REQUIRE(remaining.size() == 1);
  CHECK_THAT(remaining.front(), has("2 nodes"));
  CHECK(remaining == left_by({"check", "out.onnx"}));
}

}  // namespace onnx_fix::testing
