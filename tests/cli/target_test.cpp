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

TEST_CASE("each condition of a limit picks the nodes that meet it") {
  const Workspace here;
  here.add_graph("in.onnx",
                 R"(g (float[N, 9] x, int64[1] fed) => (float[?, ?] a, float[?, ?] b, float[?, ?] c)
      <int64[1] five = {5}, float[3, 9] table = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}> {
    [stored] a, i = TopK <axis = 1> (x, five)
    s = Shape <end = 1> (x)
    [counted] b, j = TopK <axis = 0, largest = 0> (table, s)
    r = Relu (x)
    [given] c, k = TopK (r, fed)
  })");
  const std::vector<std::pair<std::string, std::string>> picks{
      {"operands.K.values.above = 4", "stored "},
      {"operands.K.values.above = 5", ""},
      {"operands.1.source = \"sizes\"", "counted "},
      {"operands.K.source.not = [\"constant\", \"sizes\"]", "given "},
      {"operands.0.dynamic_axes = [0]", "stored given "},
      {"operands.0.dynamic_axes.above = 0", ""},
      {"operands.X = { sizes = 3, type = \"float\" }", "counted "},
      {"operands.any.producer = \"Relu\"", "given "},
      {"attributes.axis.below = 0", "given "},
      {"attributes.axis.not = [-1, 0]", "stored "},
      {"attributes.largest.written = true", "counted "},
      {"outputs.above = 2", ""},
      // As release 0.1 wrote them.
      {"attributes = { largest = [\"1\"] }\nconstant = \"K\"", "given "},
      {"when = \"second-input-is-not-known\"", "counted given "},
      {"when = \"k-is-over-3840\"", ""},
  };
  for (const auto& [condition, nodes] : picks) {
    here.write("chip.toml", "[[limit]]\noperators = [\"TopK\"]\n" + condition);
    const auto result = here.run({"check", "in.onnx", "--target", "chip.toml", "--select",
                                  "kernel-*", "--output-format", "json"});
    std::string picked;
    const auto report = nlohmann::json::parse(result.out);
    for (const char* name : {"stored", "counted", "given"}) {
      const auto& findings = report["files"][0]["findings"];
      if (std::ranges::any_of(findings, [&](const auto& one) { return one["node"] == name; }))
        picked += std::string(name) + ' ';
    }
    CAPTURE(condition);
    CHECK(picked == nodes);
  }
}

TEST_CASE("a stored profile opens with every predicate that release 0.1 had") {
  std::string profile;
  for (const char* name : {"axes-are-known",
                           "axes-can-be-fed",
                           "becomes-quick-gelu",
                           "bfloat16",
                           "casts-bfloat16",
                           "casts-inner-uint8",
                           "casts-rare-integer",
                           "casts-to-bfloat16-and-back",
                           "casts-to-int64-output",
                           "condition-is-known",
                           "count-is-not-known",
                           "counts-up-to-size",
                           "dilated",
                           "empty-input",
                           "float16",
                           "float64",
                           "further-outputs",
                           "indices-are-longer",
                           "input-shares-register",
                           "k-is-over-3840",
                           "length-is-fed",
                           "mask-has-one-row",
                           "merges-into-clip",
                           "multiplies-by-size",
                           "nearest-is-misplaced",
                           "output-shape-is-written",
                           "pads-are-negative",
                           "peepholes",
                           "reads-sequence-map",
                           "reduction-is-written",
                           "result-is-scalar",
                           "scales-are-fractions",
                           "second-input-is-not-known",
                           "second-input-is-vector",
                           "several-sizes-are-dynamic",
                           "sizes-come-from-data",
                           "squeezes-dynamic-size",
                           "targets-may-repeat",
                           "types-differ",
                           "value-is-missing",
                           "window"})
    profile += std::string("[[limit]]\noperators = [\"Det\"]\nwhen = \"") + name + "\"\n";
  const Workspace here;
  here.add_graph("in.onnx", softmax_graph);
  here.write("chip.toml", profile + "[probed]\nreleases = [\"1.0\"]\noperators = [\"Softmax\"]\n");
  CHECK(here.run({"check", "in.onnx", "--target", "chip.toml"}).exit == 0);
}

TEST_CASE("--verify holds a profile's own lowering to the operator") {
  const Workspace here;
  here.add_graph("in.onnx", "g (float[N, 3] x) => (float[N, 3] y) { [turn] y = Asinh(x) }");
  const auto repair_with = [&](const std::string& sign) {
    here.write("chip.toml", R"(without = ["Asinh"]
      [[lowering]]
      function = """<opset_import: ["" : 13]> Asinh (x) => (y) {
        one = Constant <value_float = 1.0> ()
        square = Mul (x, x)
        sum = Add (square, one)
        root = Sqrt (sum)
        inner = )" + sign + R"( (root, x)
        y = Log (inner)
      }""")");
    return here.run({"in.onnx", "-o", sign + ".onnx", "--target", "chip.toml", "--verify"});
  };
  CHECK(repair_with("Add").exit == 0);
  CHECK_THAT(list_model(here.read("Add.onnx")), has("Log") && !has("Asinh("));
  const auto wrong = repair_with("Sub");
  CHECK(wrong.exit != 0);
  CHECK_THAT(wrong.out + wrong.err, has("the profile's lowering departs from its operator: \"y\""));
}

TEST_CASE("what stands in a target's way takes one line for each operator and reason") {
  const Workspace here;
  here.add_graph("in.onnx",
                 "g (float[2, 2, 2, 2, 2, 2] x) => (float y) { a = Det(x) b = Det(a) y = Det(b) }");
  CHECK_THAT(here.run({"check", "in.onnx", "--target", "tvm"}).out,
             has("(and at 2 more nodes)") && !has("Det \"b\""));
  CHECK_THAT(here.run({"check", "in.onnx", "--target", "tvm", "-v"}).out, has("Det \"b\""));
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
      {"[[limit]]\noperators = [\"TopK\"]\noperands.k.values.above = 9", "Did you mean \"K\"?"},
      {"[[limit]]\noperands.0.rnak = 1", "chip.toml:2: rnak: unknown key. Did you mean \"rank\"?"},
      {"[[limit]]\noperands.0.source = \"fed\"", "\"fed\" is not one of absent, constant"},
      {"[[limit]]\noperands.0.values.above = \"9\"", "above: expected a number"},
      {"[[limit]]\noperators = [\"Add\"]\neffect = \"falls-back\"",
       "List its operators in `on_device`"},
      {"[[lowering]]\nfunction = \"Abs (x) => (y) { y = }\"",
       "chip.toml:2: function: expected one function"},
      {"[[lowering]]\nfunction = \"Abs (x) => (y) { y = Neg (x) }\"",
       "the function needs its opset"},
      {"[[lowering]]\nfunction = '<opset_import: [\"\" : 18]> Abs (x) => (y) { y = Neg (w) }'",
       "the function is invalid"},
      {"[[lowering]]\nfunction = '<opset_import: [\"\" : 18]> Abss (x) => (y) { y = Neg (x) }'",
       "Did you mean \"Abs\"?"},
      {"extends = \"opencv:3\"", "no version of opencv that is known. Write it as in opencv:5."},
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
