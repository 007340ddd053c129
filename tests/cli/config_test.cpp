#include <catch2/generators/catch_generators.hpp>

#include "tests/cli/workspace.h"

namespace onnx_fix::testing {

TEST_CASE("the nearest onnx-fix.toml upward is read, and no other") {
  const Workspace here;
  here.write("a/b/m.onnx", repairable_model());
  here.write("onnx-fix.toml", "ignore = ['scatter-*']\n");
  const auto check = [&](std::vector<std::string> flags) {
    flags.insert(flags.begin(), {"check", "m.onnx"});
    return here.run(flags, {.folder = "a/b"}).exit;
  };

  CHECK(check({}) == 0);
  CHECK(check({"--isolated"}) == 1);
  CHECK(check({"--isolated=false"}) == 0);
  here.write("a/onnx-fix.toml", "quiet = true\n");
  CHECK(check({}) == 1);
  CHECK(check({"--config", "../../onnx-fix.toml"}) == 0);
  CHECK(check({"--config", "missing.toml"}) == 2);
}

TEST_CASE("the command line overrides the file") {
  const Workspace here;
  here.write("m.onnx", repairable_model());
  here.write("onnx-fix.toml", "output-format = 'json'\nquiet = true\nignore = ['scatter-*']\n");

  CHECK(here.run({"check", "m.onnx"}).out.starts_with("{"));
  CHECK(here.run({"check", "m.onnx", "--output-format", "text"}).out.empty());
  CHECK_THAT(here.run({"check", "m.onnx", "--output-format=text", "--quiet=false"}).out,
             has("found no fault"));
  CHECK(here.run({"check", "m.onnx", "--ignore", "axis-*"}).exit == 0);
  CHECK(here.run({"check", "m.onnx", "--select", "scatter-*"}).exit == 1);
}

TEST_CASE("a file gives what the same flags give, however it was saved") {
  const std::string text =
      GENERATE("assume = ['pool:reduce=mean,include_self=false']\nopset = 19\njobs = 2\n",
               "\xef\xbb\xbf"
               "assume = ['pool:reduce=mean,include_self=false']\r\nopset = 19\r\n",
               "# ours\nassume = \"pool:reduce=mean,include_self=false\"\nopset = \"19\"");
  const Workspace here;
  here.add_graph("m.onnx", R"(g (float[2] x, int64[N] index, float[N] src) => (float[2] y) {
    [pool] y = ScatterElements(x, index, src)
  })");
  here.run({"m.onnx", "-o", "flags.onnx", "--assume", "pool:reduce=mean,include_self=false",
            "--opset", "19"});
  here.write("onnx-fix.toml", text);

  CHECK(here.run({"m.onnx", "-o", "file.onnx"}).exit == 0);
  CHECK(here.read("file.onnx") == here.read("flags.onnx"));
  CHECK(here.read("file.onnx") != here.read("m.onnx"));
}

TEST_CASE("a mistake in the file names its line and the way out") {
  const auto [text, advice] = GENERATE(table<std::string, std::string>({
      {"\nunsafe_fixes = true",
       "onnx-fix.toml:2: unsafe_fixes: unknown key. Did you mean \"unsafe-fixes\"?"},
      {"target = 'tensorrtt'", "Did you mean \"tensorrt\"?"},
      {"ignore = ['axis-negatve']", "Did you mean \"axis-negative\"?"},
      {"select = []", "the list is empty"},
      {"verify = 'yes'", "expected true or false"},
      {"opset = [18]", "expected one string or number"},
      {"assume = { pool = 'mean' }", "expected a list"},
      {"[tool.onnx-fix]\nquiet = true", "Keys go at the top"},
      {"quiet = true\ntarget = onnx", "onnx-fix.toml:2: not valid TOML"},
      {std::string("\xff\xfeq\0", 4), "Save it as UTF-8"},
      {"in-place = true", "cannot set a destination"},
      {"output = 'x.onnx'", "cannot set a destination"},
      {"output-dir = 'x'", "cannot set a destination"},
      {"onnxruntime-library = 'x.so'", "on the command line"},
      {"follow-data-links = true", "on the command line"},
  }));
  const Workspace here;
  here.write("m.onnx", repairable_model());
  here.write("onnx-fix.toml", text);

  const auto result = here.run({"m.onnx", "-o", "out.onnx"});

  CHECK(result.exit == 2);
  CHECK_THAT(result.err, has(advice));
  CHECK(here.files() == std::vector<std::string>{"m.onnx", "onnx-fix.toml"});
}

TEST_CASE("test data is found from the file's folder, and check leaves verification alone") {
  const Workspace here;
  here.write("models/m.onnx", repairable_model());
  here.write("data/m.npz", read_file(source_path("docs/examples/mean-pooling.npz")));
  here.write("onnx-fix.toml", "verify = true\ntest-data = 'data/m.npz'\nrtol = 1e-3\n");

  CHECK(here.run({"check", "m.onnx"}, {.folder = "models"}).exit == 1);
  CHECK_THAT(here.run({"m.onnx", "--in-place"}, {.folder = "models"}).out,
             has("matches the expected output"));
}

}  // namespace onnx_fix::testing
