#include <onnx/onnx_pb.h>

#include <fmt/format.h>
#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <nlohmann/json.hpp>

#include "tests/cli/workspace.h"
#include "tests/support/model_text.h"

// tests/python/test_report_schema.py reads the JSON and SARIF reports.

namespace onnx_fix::testing {
namespace {

/// A scatter mean whose node, input and source line have the given name.
std::string model_named(const std::string& name, const std::string& source_file = "net.py") {
  onnx::ModelProto model =
      parse_model(R"(<ir_version: 10, opset_import: ["" : 18], producer_name: "pytorch">
    g (float[2] x, int64[N] index, float[N] src) => (float[2] y) {
      y = ScatterElements <reduction = "mean"> (x, index, src)
    })");
  onnx::NodeProto& node = *model.mutable_graph()->mutable_node(0);
  node.set_name(name);
  node.set_input(0, name);
  model.mutable_graph()->mutable_input(0)->set_name(name);
  auto& trace = *node.add_metadata_props();
  trace.set_key("pkg.torch.onnx.stack_trace");
  trace.set_value("File \"" + source_file + "\", line 7, in forward\n    return " + name);
  return model.SerializeAsString();
}

/// A scatter mean in each layer of an installed package's network, which the user's code wraps.
std::string wrapped_layers_model(int layers) {
  std::string nodes;
  for (int layer = 0; layer < layers; ++layer) {
    nodes += fmt::format(R"(
      @meta pkg.torch.onnx.name_scopes ['', 'net', 'net.layers.{0}.pool2', 'scatter_{0}']
      @meta pkg.torch.onnx.stack_trace {2}
      v{1} = ScatterElements <reduction = "mean"> (v{0}, index, src))",
                         layer, layer + 1,
                         R"(File "wrap.py", line 3, in f\n  return self.net(x)\n)"
                         R"(File "site-packages/hub/net.py", line 80, in f\n  return pool(x)\n)"
                         R"(File "site-packages/torch/x.py", line 9, in f\n  return g(x))");
  }
  return model_bytes(fmt::format(R"(<ir_version: 10, opset_import: ["" : 18]>
    g (float[2] v0, int64[N] index, float[N] src) => (float[2] v{}) {{ {}
    }})",
                                 layers, nodes));
}

std::string report_on(const std::string& model, const std::string& format) {
  const Workspace here;
  here.write("m.onnx", model);
  return here.run({"m.onnx", "--diff", "--output-format", format}).out;
}

}  // namespace

TEST_CASE("a pipe gets one line a finding, from its path to its rule") {
  const Workspace here;
  here.write("m.onnx", repairable_model());

  const auto check = here.run({"check", "m.onnx"});

  CHECK(check.out.starts_with("m.onnx: error (fixable): ScatterElements"));
  CHECK_THAT(check.out, has("(at mean_pooling.py:10) [scatter-mean-dropped]\nFound 1 error.") &&
                            !has("fixed"));
  CHECK(check.err.empty());
}

TEST_CASE("faults come first, and normalisations are counted apart") {
  const Workspace here;
  here.add_graph("m.onnx",
                 R"(g (float[2] x, int64[N] i, float[N] s) => (float[2] y, bfloat16[2] z) {
    a = Softmax <axis = -1> (x)
    b = Softmax <axis = -1> (a)
    y = ScatterElements <reduction = "mean"> (b, i, s)
    h = Cast <to = 16> (x)
    z = Add(h, h)
  })");

  const std::string out = here.run({"m.onnx", "-o", "fixed.onnx"}).out;

  CHECK(out.find("fixed: ScatterElements") < out.find("warning: Add"));
  CHECK(out.find("warning: Add") < out.find("normalised: 2 negative axes"));
  CHECK_THAT(out, has("Fixed 1 error. 1 warning remains. Made 2 normalisations"));
  CHECK_THAT(here.run({"check", "m.onnx"}).out,
             has("Found 1 error and 1 warning.") && has("fix 1 error, and make 2 normalisations"));
}

TEST_CASE("a report ends with what was checked, what was not, and the next step") {
  const std::string format = GENERATE("text", "github", "markdown");
  const Workspace here;
  here.write("m.onnx", repairable_model());
  const auto report = [&](std::vector<std::string> flags) {
    flags.insert(flags.end(), {"m.onnx", "-o", "fixed.onnx", "--output-format", format});
    return here.run(flags).out;
  };

  CHECK_THAT(report({}), has("\nChecked: the ONNX specification, the recorded PyTorch calls") &&
                             has("\nNot checked: whether the model runs and whether its results") &&
                             has("\nNext: add --verify"));
  CHECK_THAT(report({"--verify", "--target", "tvm"}),
             has("the known limits of TVM and a run in ONNX Runtime") &&
                 has("Not checked: whether the model runs in TVM") && has("fix.compare("));
  CHECK_THAT(report({"--verify", "--target", "onnxruntime:1.18"}), !has("whether it runs"));
  CHECK_THAT(report({"--select", "axis-*"}),
             has("Not checked: the rules that --select") && !has("the recorded PyTorch calls"));
}

TEST_CASE("one fault in each layer of a package's model is one finding, with all its places") {
  const Workspace here;
  here.write("m.onnx", wrapped_layers_model(32));

  const std::string out = here.run({"check", "m.onnx"}).out;

  CHECK(occurrences(out, "ScatterElements") == 1);
  CHECK_THAT(out,
             has("(and at 31 more nodes) (in net.layers.*.pool2, at site-packages/hub/net.py:80, "
                 "called from wrap.py:3)") &&
                 has("Found 32 errors."));
  CHECK_THAT(here.run({"check", "m.onnx", "-v"}).out,
             has("\n  in net.layers.31.pool2\n  site-packages/hub/net.py:80  return pool(x)\n"
                 "  called from wrap.py:3  return self.net(x)\n"));
  const auto last = nlohmann::json::parse(here.run({"check", "m.onnx", "--output-format=json"}).out)
                        .at("/files/0/findings/31"_json_pointer);
  CHECK(last["module"] == "net.layers.31.pool2");
  CHECK(last["source"]["line"] == 3);
  CHECK(last["innermost_source"]["line"] == 80);
}

TEST_CASE("a TorchScript node's name gives its module") {
  CHECK_THAT(report_on(model_named("/layer1/layer1.0/pool/ScatterElements"), "json"),
             has(R"("module": "layer1.0.pool")"));
  CHECK_THAT(report_on(model_named("/ScatterElements"), "json"), has(R"("module": null)"));
}

TEST_CASE("many findings of a rule fold into a count, unless -v") {
  const std::string format = GENERATE("text", "github", "markdown");
  const Workspace here;
  here.write("axes.onnx", negative_axes_model(5));
  here.write("means.onnx", scatter_means_model(9));

  const std::string folded = here.run({"check", ".", "--output-format", format}).out;
  const auto full = here.run({"check", ".", "--output-format", format, "-v"});

  CHECK(occurrences(folded, "Softmax \"") == 0);
  CHECK(occurrences(folded, "ScatterElements \"") == 3);
  CHECK_THAT(folded, has("5 negative axes") && has("6 more of this kind"));
  CHECK(occurrences(full.out, "Softmax \"") == 5);
  CHECK(occurrences(full.out, "ScatterElements \"") == 9);
  CHECK_THAT(full.err, has(" ms  load"));
}

TEST_CASE("-q prints the errors that are left, and nothing else") {
  const Workspace here;
  here.write("mean.onnx", repairable_model());
  here.write("invalid.onnx", invalid_model());

  CHECK_THAT(here.run({"check", "mean.onnx", "-q"}).out,
             has("[scatter-mean-dropped]") && !has("Found"));
  CHECK_THAT(here.run({".", "--in-place", "-q"}).out,
             has("ghost") && !has("mean.onnx") && !has("models"));
}

TEST_CASE("lost metadata is mentioned once") {
  const Workspace here;
  const std::string bare =
      model_bytes(R"(<ir_version: 10, opset_import: ["" : 18], producer_name: "pytorch">
    g (float[2] x, int64[N] index, float[N] src) => (float[2] y) { y = ScatterElements(x, index, src) })");
  for (const char* name : {"a.onnx", "b.onnx", "c.onnx"}) here.write(name, bare);
  here.write("d.onnx", clean_model());

  const std::string out = here.run({"check", "."}).out;

  CHECK(occurrences(out, "faults that only recorded calls reveal") == 1);
  CHECK_THAT(out, has("leave none) for 3 models") && !has(".onnx"));
}

TEST_CASE("--diff shows the nodes removed and added") {
  CHECK_THAT(report_on(negative_axes_model(2), "text"),
             has("\n- v1 = Softmax<axis=-1>(v0)\n+ v1 = Softmax<axis=1>(v0)\n") &&
                 has("\n- v2 = Softmax<axis=-1>(v1)\n"));
}

TEST_CASE("an annotation is on the Python line if the checkout has it, else on the model") {
  const auto [recorded, place] = GENERATE(table<std::string, std::string>({
      {"/home/ann/project/src/net.py", "file=src/net.py,line=7,"},
      {"C:\\project\\src\\net.py", "file=src/net.py,line=7,"},
      {"/home/ann/project/src/gone.py", "file=models/m.onnx,"},
      {"/venv/site-packages/pkg/src/net.py", "file=models/m.onnx,"},
      {"../outside.py", "file=models/m.onnx,"},
  }));
  const Workspace here;
  here.write("outside.py", "");
  here.write("repo/.git/HEAD", "");
  here.write("repo/net.py", "");
  here.write("repo/src/net.py", "");
  here.write("repo/models/m.onnx", model_named("pool", recorded));

  const auto result =
      here.run({"check", "m.onnx", "--output-format", "github"}, {.folder = "repo/models"});

  CAPTURE(recorded, result.out);
  CHECK(result.out.starts_with("::error " + place + "title=onnx-fix (scatter-mean-"));
}

TEST_CASE("an annotation finds a script that lies beside the model") {
  const Workspace here;
  here.write(".git/HEAD", "");
  here.write("a/net.py", "");
  here.write("a/m.onnx", model_named("pool", "/app/net.py"));
  here.write("b/m.onnx", model_named("pool", "/app/net.py"));

  CHECK_THAT(here.run({"check", ".", "--output-format", "github"}).out,
             has("::error file=a/net.py,line=7,") && has("::error file=b/m.onnx,"));
}

TEST_CASE("markdown has a table, and one picture for each kind of repair") {
  const Workspace here;
  here.write("a.onnx", repairable_model());
  here.write("b.onnx", repairable_model());
  here.write("c.onnx", negative_axes_model(1));
  here.write("d.onnx", "");

  const std::string out = here.run({"check", ".", "--output-format", "markdown", "--select",
                                    "scatter-mean-dropped,axis-negative"})
                              .out;

  CHECK(occurrences(out, "| error (fixable) | `scatter-mean-dropped` |") == 2);
  CHECK(occurrences(out, "```mermaid\n") == 2);
  CHECK_THAT(out, has("[\"Softmax<br>axis=-1\"]:::beforeBox") &&
                      has("[\"Softmax<br>axis=1\"]:::afterBox") &&
                      has("### d.onnx\n\n**Failed:**"));
}

TEST_CASE("a long repair is drawn in outline") {
  const std::string out = report_on(repairable_model(), "markdown");

  CHECK_THAT(out, has("[\"Before\"]") && has("[\"After, in outline\"]"));
  CHECK(occurrences(out, "ScatterElements<br>reduction=#34;add#34;") == 2);
  CHECK(occurrences(out, ":::afterBox") <= 8);
  CHECK(occurrences(out, "([\"atoms\"])") == 2);
  CHECK(occurrences(out, "([\"pooled\"])") == 2);
}

TEST_CASE("markdown has an invisible character only where GitHub would make markup") {
  const auto [name, shown] = GENERATE(table<std::string, std::string>({
      {"onnx::Add:reduce=mean", "onnx::Add:reduce=mean"},
      {"a @ b # c", "a @ b \\# c"},
      {":tada:", ":&#8288;tada:"},
      {"#12 @ann", "\\#&#8288;12 @&#8288;ann"},
      {"http://a www.b.c", "http:&#8288;//a www.&#8288;b.c"},
  }));

  CHECK_THAT(report_on(model_named(name), "markdown"), has("ScatterElements \"" + shown + "\": "));
}

TEST_CASE("a summary does not call a model that failed faultless") {
  const Workspace here;
  here.write("a.onnx", clean_model());
  here.write("b.onnx", "");

  CHECK_THAT(here.run({"check", "."}).out, has("found no fault in the models that did not fail."));
}

TEST_CASE("a name from the model stays text") {
  const std::string format = GENERATE("text", "json", "github", "sarif", "markdown");
  const std::string name =
      GENERATE("q\"uo'te`", "a\n::error::b", "\x1b[2J\r\xc2\x9b", "\xff\xc0\xed\xa0\x80",
               "a|<img src=x>", "%0A##[error]##vso[task.complete]", "@ann [x](y)", "\xe2\x80\xae");
  CAPTURE(format, name);

  const std::string out = report_on(model_named(name), format);

  CHECK(std::ranges::all_of(
      out, [](char c) { return c == '\n' || (c >= ' ' && c <= '~') || (c & 0x80) != 0; }));
  CHECK_THAT(out, has("scatter-mean-") && !has("\xff") && !has("\xc2\x9b") &&
                      !has("\xe2\x80\xae") && !has("\n::error::"));
  const std::string plain = report_on(model_named("plain"), format);
  CHECK(occurrences(out, "\n") == occurrences(plain, "\n"));
  CHECK_THAT(out, !has("##[") && !has("##vso["));
  if (format == "github") {
    CHECK_THAT(out, !has("\"%0A"));
  } else if (format == "markdown") {
    CHECK(occurrences(out, "|") - occurrences(out, "\\|") == occurrences(plain, "|"));
    CHECK(occurrences(out, "`") - occurrences(out, "\\`") == occurrences(plain, "`"));
    CHECK_THAT(out, !has("<img src=x>") && !has("@ann") && !has("[x]"));
  }
}

TEST_CASE("a file's name stays text in the log") {
  const Workspace here;

  const auto result = here.run({"check", "a\x1b[2J\n{}.onnx"});

  CHECK_THAT(result.err, has("a\\x1b[2J\\n{}.onnx: ") && !has("\x1b"));
}

}  // namespace onnx_fix::testing
