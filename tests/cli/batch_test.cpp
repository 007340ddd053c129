#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <catch2/generators/catch_generators.hpp>
#include <filesystem>

#include "lib/platform/path.h"
#include "tests/cli/workspace.h"
#include "tests/support/model_text.h"

namespace onnx_fix::testing {
namespace {

using Names = std::vector<std::string>;

void add_one_of_each(const Workspace& here) {
  here.write("in/a-slow.onnx", negative_axes_model(200));
  here.write("in/b-broken.onnx", "not a model");
  here.write("in/c-clean.ONNX", clean_model());
  here.write("in/deep/d-invalid.onnx", invalid_model());
  here.write("in/deep/e-mean.onnx", repairable_model());
}

std::string model_with_weights_in(const std::string& location) {
  onnx::ModelProto model = parse_model(R"(<ir_version: 10, opset_import: ["" : 18]>
    g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> {
      sum = Add(x, w)
      y = Softmax <axis = -1> (sum)
    })");
  onnx::TensorProto& weights = *model.mutable_graph()->mutable_initializer(0);
  weights.clear_float_data();
  weights.clear_raw_data();
  weights.set_data_location(onnx::TensorProto::EXTERNAL);
  auto& entry = *weights.add_external_data();
  entry.set_key("location");
  entry.set_value(location);
  return model.SerializeAsString();
}

}  // namespace

TEST_CASE("a batch keeps relative paths, goes on past a bad model, and counts") {
  const Workspace here;
  add_one_of_each(here);
  here.write("in/notes.txt", "");
  here.write("in/.cache/hidden.onnx", "");
  here.write("in/venv/pyvenv.cfg", "");
  here.write("in/venv/installed.onnx", "");

  const auto result = here.run({"in", "--output-dir", "new/out"});

  CHECK(result.exit == 2);
  CHECK_THAT(result.err, has("in/b-broken.onnx: "));
  CHECK_THAT(result.out, has("5 models: 2 repaired, 1 clean, 1 with errors remaining, 1 failed."));
  CHECK(list_files(here / "new/out") ==
        Names{"a-slow.onnx", "c-clean.ONNX", "deep/d-invalid.onnx", "deep/e-mean.onnx"});
  here.run({"in/deep/e-mean.onnx", "-o", "alone.onnx"});
  CHECK(here.read("new/out/deep/e-mean.onnx") == here.read("alone.onnx"));
  CHECK(here.run({"in/deep", "--output-dir", "out"}).exit == 1);
}

TEST_CASE("the report does not depend on the number of workers") {
  const std::string format = GENERATE("text", "json");
  const Workspace here;
  add_one_of_each(here);

  const auto one = here.run({"check", "in", "-j1", "--output-format", format});
  const auto many = here.run({"check", "in", "-j5", "--output-format", format});
  const auto none = here.run({"check", "in", "--output-format", format},
                             {.environment = {{"ONNX_FIX_NO_FORK", "1"}}});

  CHECK(one.out.find("a-slow") < one.out.find("e-mean"));
  CHECK((one.out == many.out && one.err == many.err));
  CHECK((one.out == none.out && one.err == none.err));
}

TEST_CASE("--in-place replaces what it repairs, once, and touches nothing else") {
  const Workspace here;
  here.write("clean.onnx", clean_model());
  here.write("mean.onnx", repairable_model());
  const auto written = std::filesystem::last_write_time(here / "clean.onnx");

  const auto result = here.run({".", "./mean.onnx", "--in-place"});

  CHECK(result.exit == 0);
  CHECK_THAT(result.out, has("2 models: 1 repaired, 1 clean"));
  CHECK(std::filesystem::last_write_time(here / "clean.onnx") == written);
  CHECK(here.run({"check", "."}).exit == 0);
}

TEST_CASE("--in-place repairs the file that a link leads to, and the link stays") {
  const Workspace here;
  here.write("mean.onnx", repairable_model());
  link_or_skip("mean.onnx", here / "latest.onnx");

  CHECK_THAT(here.run({".", "--in-place"}).out, has("Fixed 1 error"));
  CHECK(platform::is_link(here / "latest.onnx"));
  CHECK(here.run({"check", "."}).exit == 0);
}

TEST_CASE("paths may be in any script, hold spaces, and be long") {
  const Workspace here;
  const std::string folder = "модели 模型/" + std::string(150, 'a') + "/" + std::string(150, 'b');
  here.write("in/نموذج 😀.onnx", model_with_weights_in("βάρη.bin"));
  here.write("in/βάρη.bin", std::string(8, '\0'));

  const auto result = here.run({"in", "--output-dir", folder});

  CHECK(result.exit == 0);
  CHECK(here.run({"check", "in", "--verify"}).exit == 0);
  CHECK_THAT(here.run({"модели 模型", "--diff", "--opset", "19"}).out, has("نموذج 😀.onnx"));
  CHECK_THAT(result.out, has("in/نموذج 😀.onnx"));
  CHECK(here.run({folder + "/نموذج 😀.onnx", "--in-place", "--opset", "19"}).exit == 0);
  CHECK(list_files(here / folder) == Names{"βάρη.bin", "نموذج 😀.onnx"});
}

TEST_CASE("outputs that differ only in case collide where file names do") {
  const Workspace here;
  here.write("a/model.onnx", repairable_model());
  here.write("b/MODEL.onnx", clean_model());

  const auto result = here.run({"a", "b", "--output-dir", "out"});

  CHECK(result.exit == (file_exists(here / "a/MODEL.onnx") ? 2 : 0));
}

TEST_CASE("outputs that collide are refused before any work") {
  const Workspace here;
  for (const char* name : {"a/first.onnx", "a/m.onnx", "b/m.onnx"})
    here.write(name, repairable_model());
  const Names before = here.files();

  const auto twice = here.run({"a", "b", "--output-dir", "out"});
  const auto onto_input = here.run({"a/first.onnx", "b", "--output-dir", "a/../b"});

  CHECK(twice.exit == 2);
  CHECK_THAT(twice.err, has("a/m.onnx and b/m.onnx would both be written to out/m.onnx"));
  CHECK(onto_input.exit == 2);
  CHECK_THAT(onto_input.err, has("would replace the input"));
  CHECK(here.files() == before);
}

TEST_CASE("an output folder inside the input folder is not searched") {
  const Workspace here;
  here.write("m.onnx", repairable_model());

  here.run({".", "--output-dir", "out"});

  CHECK(here.run({".", "--output-dir", "out"}).exit == 0);
  CHECK(here.files() == Names{"m.onnx", "out/m.onnx"});
}

TEST_CASE("finding no model is an error") {
  const Workspace here;
  here.write("empty/readme.txt", "");

  const auto result = here.run({"check", "empty"});

  CHECK(result.exit == 2);
  CHECK_THAT(result.err, has("no *.onnx file in empty"));
  CHECK(here.run({"check", "absent"}).exit == 2);
}

TEST_CASE("models that share a data file still do") {
  const Workspace here;
  const std::string weights(8, '\0');
  here.write("in/weights.bin", weights);
  for (int i = 0; i < 4; ++i)
    here.write(fmt::format("in/{}.onnx", i), model_with_weights_in("weights.bin"));

  CHECK(here.run({"in", "--output-dir", "out", "-j4", "--verify"}).exit == 0);
  CHECK(list_files(here / "out") == list_files(here / "in"));
  CHECK(here.read("out/weights.bin") == weights);
}

TEST_CASE("different data files that would get one name stop a batch before any work") {
  const Workspace here;
  here.write("a/a.onnx", model_with_weights_in("w.bin"));
  here.write("b/b.onnx", model_with_weights_in("./w.bin"));
  here.write("a/w.bin", "12345678");
  const Names command = GENERATE(Names{"a/a.onnx", "b/b.onnx", "--output-dir", "out"},
                                 Names{"a", "b", "--output-dir", "out"});

  here.write("b/w.bin", "abcdefgh");
  const auto refused = here.run(command);
  CHECK(refused.exit == 2);
  CHECK_THAT(refused.err, has("a/a.onnx and b/b.onnx") && has("out/w.bin"));
  CHECK_FALSE(std::filesystem::exists(here / "out"));

  here.write("b/w.bin", "12345678");
  CHECK(here.run(command).exit == 0);
  CHECK(list_files(here / "out") == Names{"a.onnx", "b.onnx", "w.bin"});
}

}  // namespace onnx_fix::testing
