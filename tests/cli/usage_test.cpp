#include <catch2/generators/catch_generators.hpp>

#include "tests/cli/workspace.h"

namespace onnx_fix::testing {

TEST_CASE("a mistake in usage says what to do, and writes nothing") {
  struct Mistake {
    std::vector<std::string> arguments;
    std::string advice;
  };
  const auto mistake = GENERATE(values<Mistake>({
      {{}, "onnx-fix MODEL -o OUT"},
      {{"in.onnx"}, "Add -o OUT, --output-dir DIR or --in-place"},
      {{"in.onnx", "other.onnx"}, "onnx-fix in.onnx -o other.onnx"},
      {{"chek", "in.onnx"}, "Did you mean \"check\"?"},
      {{"check"}, "no model was given"},
      {{"check", "in.onnx", "-o", "x.onnx"}, "`onnx-fix check` takes no --output"},
      {{"check", "in.onnx", "--diff"}, "leave out the word \"check\""},
      {{"check", "in.onnx", "--fix"}, "--in-place"},
      {{"check", "in.onnx", ""}, "a path is empty"},
      {{"check", "in.onnx", "--config", ""}, "--config: the path is empty"},
      {{"check", "in.onnx", "--select", "scatter"}, "Did you mean \"scatter-*\"?"},
      {{"chek", "in.onnx", "--in-place"}, "Did you mean \"check\"?"},
      {{"fix", "in.onnx", "-o", "x.onnx"}, "\"fix\" is no command or file. To repair"},
      {{"verify", "in.onnx"}, "-o OUT --verify"},
      {{"rule", "--select", "axis-*"}, "`onnx-fix rule` takes no --select"},
      {{"in.onnx", "-o"}, "-o needs a value: -o OUT"},
      {{"in.onnx", "-o", "--verify"}, "-o needs a value"},
      {{"in.onnx", "--output-dir", "-q"}, "--output-dir needs a value"},
      {{"in.onnx", "--in-place", "--verify-timeout", "9"}, "Add --verify"},
      {{"in.onnx", "-o", ""}, "the path is empty"},
      {{"in.onnx", "-o", "x.onnx", "--in-place"}, "-o and --in-place exclude each other"},
      {{"in.onnx", "other.onnx", "-o", "x.onnx"}, "use --output-dir"},
      {{"in.onnx", "-o", "."}, "is a folder"},
      {{"in.onnx", "--output-dir", "other.onnx"}, "is not a folder"},
      {{"in.onnx", "--inplace"}, "Did you mean \"--in-place\"?"},
      {{"in.onnx", "--in-place", "--unsafe"}, "Did you mean \"--unsafe-fixes\"?"},
      {{"in.onnx", "--in-place", "--select", "axis-negativ"}, "Did you mean \"axis-negative\"?"},
      {{"in.onnx", "--in-place", "--ignore", "axis-negative,zzz-*"}, "no rule matches \"zzz-*\""},
      {{"in.onnx", "--in-place", "--target", "onnxrunime"}, "Did you mean \"onnxruntime\"?"},
      {{"in.onnx", "--in-place", "--target", "onnxruntime:new"}, "onnxruntime:1.18"},
      {{"in.onnx", "--in-place", "--target", "tensorrt:10.0"}, "tensorrt takes no version"},
      {{"in.onnx", "--in-place", "--output-format", "jsn"}, "Did you mean \"json\"?"},
      {{"in.onnx", "--in-place", "--opset", "18.5"}, "not a whole number"},
      {{"in.onnx", "--in-place", "--opset", "99"}, "from 1 to"},
      {{"in.onnx", "--in-place", "-j", "0"}, "from 1 to"},
      {{"in.onnx", "--in-place", "--assume", "pool"}, "NODE:KEY=VALUE"},
      {{"in.onnx", "--in-place", "--assume", "pool:reduction=mean"}, "reduce, include_self, dtype"},
      {{"in.onnx", "--in-place", "--assume", "pool:reduce=men"}, "Did you mean \"mean\"?"},
      {{"in.onnx", "--in-place", "--assume", "pool:dtype=flaot32"}, "Did you mean \"float32\"?"},
      {{"in.onnx", "--in-place", "--test-data", "data", "--atol", "1"}, "Add --verify"},
      {{"in.onnx", "--in-place", "--verify", "--rtol", "nan"}, "not a number of 0 or more"},
      {{"in.onnx", "--diff", "--verify"}, "--diff runs no model"},
      {{"rule", "scatter-mean-droped"}, "Did you mean \"scatter-mean-dropped\"?"},
      {{"completions", "fish"}, "bash, zsh"},
  }));
  const Workspace here;
  here.write("in.onnx", repairable_model());
  here.write("other.onnx", clean_model());

  const auto result = here.run(mistake.arguments);

  CAPTURE(mistake.arguments);
  CHECK(result.exit == 2);
  CHECK(result.out.empty());
  CHECK_THAT(result.err, has(mistake.advice));
  CHECK(here.files() == std::vector<std::string>{"in.onnx", "other.onnx"});
  CHECK(here.read("in.onnx") == repairable_model());
  CHECK(here.read("other.onnx") == clean_model());
}

TEST_CASE("the exit status follows the command") {
  struct Row {
    std::string kind;
    std::string model;
    int repair;
    int check;
    int diff;
  };
  const auto row = GENERATE(values<Row>({
      {"clean", clean_model(), 0, 0, 0},
      {"notes", negative_axes_model(2), 0, 0, 1},
      {"repairable", repairable_model(), 0, 1, 1},
      {"invalid", invalid_model(), 1, 1, 0},
      {"unreadable", "<html>", 2, 2, 2},
  }));
  const Workspace here;
  here.write("m.onnx", row.model);

  CAPTURE(row.kind);
  CHECK(here.run({"check", "m.onnx"}).exit == row.check);
  CHECK(here.run({"m.onnx", "--diff"}).exit == row.diff);
  CHECK(here.files() == std::vector<std::string>{"m.onnx"});
  CHECK(here.run({"m.onnx", "-o", "out.onnx"}).exit == row.repair);
  CHECK(here.read("m.onnx") == row.model);
  REQUIRE(file_exists(here / "out.onnx") == (row.repair != 2));
  if (row.repair != 2) CHECK((here.read("out.onnx") != row.model) == (row.diff == 1));
}

TEST_CASE("a path is a path, whatever it looks like") {
  const std::string name = GENERATE("[a,b]", "-dash.onnx", "a b é.ONNX", "check");
  const Workspace here;
  here.write(name, repairable_model());

  const auto result = here.run({"check", "--", name});

  CHECK(result.exit == 1);
  CHECK_THAT(result.out, has(name + ": error (fixable)"));
}

TEST_CASE("a folder may have a name that looks like a command") {
  const std::string name = GENERATE("fix", "checks");
  const Workspace here;
  here.write(name + "/m.onnx", repairable_model());

  CHECK(here.run({name, "--in-place"}).exit == 0);
  CHECK(here.read(name + "/m.onnx") != repairable_model());
}

TEST_CASE("--assume takes a node name with colons, and Python's spellings") {
  const Workspace here;
  here.add_graph("m.onnx", R"(g (float[2] x, int64[N] index, float[N] src) => (float[2] y) {
    ["onnx::pool:0"] y = ScatterElements(x, index, src)
  })");

  const auto result =
      here.run({"check", "-v", "m.onnx", "--assume", "onnx::p*:0:reduce=mean, include_self=False"});

  CHECK(result.exit == 1);
  CHECK_THAT(result.out, has("evidence: what you specified"));
}

TEST_CASE("rule lists every rule, and prints each one's page") {
  const Workspace here;
  const std::string list = "\n" + here.run({"rule"}).out;
  const auto pages = list_files(source_path("docs/rules"));

  CHECK(occurrences(list, "\n") == pages.size() + 1);
  CHECK_THAT(here.run({"rule", "scatter-*"}).out, has("scatter-mean-dropped ") && !has("axis-"));
  for (const std::string& page : pages) {
    const std::string name = page.substr(0, page.size() - 3);
    CHECK_THAT(list, has("\n" + name + " "));
    CHECK(here.run({"rule", name}).out == read_file(source_path("docs/rules/" + page)));
  }
}

TEST_CASE("the manual has every flag of --help") {
  const Workspace here;
  const auto help = here.run({"--help"});
  const std::string manual = read_file(source_path("docs/command-line.md"));

  CHECK(help.exit == 0);
  CHECK(occurrences(help.out, " --") > 20);
  for (auto at = help.out.find(" --"); at != std::string::npos; at = help.out.find(" --", at + 1)) {
    const auto end = help.out.find_first_not_of("abcdefghijklmnopqrstuvwxyz-", at + 1);
    CHECK_THAT(manual, has(help.out.substr(at + 1, end - at - 1)));
  }
  CHECK_THAT(here.run({"check", "--help"}).out, has("--select") && !has("--in-place"));
  CHECK(here.run({"--version"}).out.starts_with("onnx-fix "));
}

}  // namespace onnx_fix::testing
