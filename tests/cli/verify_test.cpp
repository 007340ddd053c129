#include <onnx/onnx_pb.h>
// After onnx_pb.h, which defines what it needs.
#include <onnx/onnx-data.pb.h>

#include <catch2/generators/catch_generators.hpp>
#include <filesystem>

#include "tests/cli/workspace.h"
#include "tests/support/processor.h"

// tests/python/test_npz.py covers test data from NumPy.

namespace onnx_fix::testing {
namespace {

onnx::TensorProto float_tensor(const std::vector<float>& values, const std::string& name = "") {
  onnx::TensorProto tensor;
  tensor.set_name(name);
  tensor.set_data_type(onnx::TensorProto::FLOAT);
  tensor.add_dims(std::ssize(values));
  tensor.mutable_float_data()->Add(values.begin(), values.end());
  return tensor;
}

std::string float_pb(const std::vector<float>& values, const std::string& name = "") {
  return float_tensor(values, name).SerializeAsString();
}

ProcessResult verify_model(const Workspace& here, std::vector<std::string> flags = {}) {
  flags.insert(flags.begin(), {"m.onnx", "-o", "out.onnx", "--verify"});
  std::filesystem::remove(here / "out.onnx");
  const auto before = here.files();
  auto result = here.run(flags);
  if (result.exit == 2) {
    CHECK(here.files() == before);
    CHECK(result.out.empty());
  } else {
    CHECK(file_exists(here / "out.onnx"));
  }
  return result;
}

}  // namespace

TEST_CASE("real exports match PyTorch's outputs once repaired, and not before") {
  const std::string folder = source_path("tests/fixtures/") +
                             GENERATE("mean-pooling", "mean-dtype", "scatter-add-torchscript");
  const Workspace here;
  here.write("m.onnx", read_file(folder + "/model.onnx"));

  const auto unrepaired = verify_model(here, {"--test-data", folder, "--ignore", "*"});
  const auto repaired = verify_model(here, {"--test-data", folder + "/test_data_set_0"});

  CHECK(unrepaired.exit == 2);
  CHECK_THAT(unrepaired.err, has("verification failed"));
  CHECK(repaired.exit == 0);
  CHECK_THAT(repaired.out, has("y: matches the expected output"));
}

TEST_CASE("the report says by how much the original was off") {
  const Workspace here;
  here.write("m.onnx", repairable_model());

  const auto given =
      verify_model(here, {"--test-data", source_path("docs/examples/mean-pooling.npz")});
  const auto generated = verify_model(here);

  // [[6, 60], [8, 80]] against [[3, 30], [6, 60]].
  CHECK_THAT(given.out, has("the original differs by up to 30 (mean 13.8)"));
  // Only indices that are in range and repeat can show this.
  CHECK_THAT(generated.out, has("pooled: the original differs by up to"));
  CHECK(generated.out == verify_model(here).out);
}

TEST_CASE("expected outputs decide, within the tolerance, in every set") {
  const Workspace here;
  here.write("m.onnx", clean_model());
  here.write("data/test_data_set_0/input_0.pb", float_pb({-1, 2}));
  here.write("data/test_data_set_0/output_0.pb", float_pb({0, 2.0001F}));
  CHECK(verify_model(here, {"--test-data", "data"}).exit == 0);
  CHECK(verify_model(here, {"--test-data", "data", "--rtol", "0", "--atol", "0"}).exit == 2);

  here.write("data/test_data_set_10/input_0.pb", float_pb({3, 100}));
  here.write("data/test_data_set_10/output_0.pb", float_pb({3, 101}));
  CHECK_THAT(verify_model(here, {"--test-data", "data"}).err,
             has("data/test_data_set_10") && has("element [1] is 100 instead of 101"));
  CHECK(verify_model(here, {"--test-data", "data", "--rtol", "0.02"}).exit == 0);
  CHECK(verify_model(here, {"--test-data", "data", "--atol", "0.02"}).exit == 2);
}

TEST_CASE("a file goes to the input that it names, and sequences are read") {
  const Workspace here;
  here.add_graph("m.onnx", R"(g (float[1] a, float[1] b, seq(float[1]) s) => (seq(float[1]) t) {
    d = Sub(a, b)
    t = SequenceInsert(s, d)
  })");
  onnx::SequenceProto sequence;
  *sequence.add_tensor_values() = float_tensor({7});
  here.write("data/input_0.pb", float_pb({1}, "b"));
  here.write("data/input_1.pb", float_pb({5}, "a"));
  here.write("data/input_2.pb", sequence.SerializeAsString());
  here.write("data/output_0.pb", sequence.SerializeAsString());
  CHECK_THAT(verify_model(here, {"--test-data", "data"}).err, has("holds 2 tensors instead of 1"));

  *sequence.add_tensor_values() = float_tensor({4});
  here.write("data/output_0.pb", sequence.SerializeAsString());
  CHECK_THAT(verify_model(here, {"--test-data", "data"}).out, has("t: matches"));
  CHECK(verify_model(here).exit == 0);
}

TEST_CASE("test data that does not fit is never a pass") {
  const auto [file, bytes, reason] = GENERATE(table<std::string, std::string, std::string>({
      {"data/readme.txt", "", "holds no test_data_set_N folder"},
      {"data/output_0.pb", float_pb({1, 2}), "nothing is given for the input \"x\""},
      {"data/input_0.pb", float_pb({1, 2, 3}), "is float32[3], and the model takes float32[2]"},
      {"data/input_0.pb", float_pb({1, 2}).substr(0, 7), "truncated"},
      {"data/input_0.pb", "", "empty"},
      {"data/input_1.pb", float_pb({1, 2}), "no such input"},
      {"data", "x,y\n1,2\n", "not an .npz"},
      {"elsewhere", "", "data: "},
  }));
  const Workspace here;
  here.write("m.onnx", clean_model());
  here.write(file, bytes);

  const auto result = verify_model(here, {"--test-data", "data"});

  CHECK(result.exit == 2);
  CHECK_THAT(result.err, has("could not be carried out") && has(reason));
}

TEST_CASE("--input-shape sets a dimension wherever its name is used") {
  const Workspace here;
  here.add_graph("m.onnx",
                 R"(g (float[N, 3] a, float[N, 3] b, float["2*N + 1"] c) => (float[N, 3] y) {
    sum = Add(a, b)
    y = Softmax <axis = -1> (sum)
  })");

  CHECK_THAT(verify_model(here).out, has("a float32[3, 3]") && has("y: agrees with the original"));
  CHECK_THAT(verify_model(here, {"--input-shape", "a:11x3"}).out,
             has("a float32[11, 3], b float32[11, 3], c float32[23]"));
  CHECK_THAT(verify_model(here, {"--input-shape", "a:11,4"}).err,
             has("the model takes float32[N, 3]"));
  CHECK_THAT(verify_model(here, {"--input-shape", "z:1"}).err, has("inputs are a, b, c"));
  CHECK_THAT(verify_model(here, {"--input-shape", "a:2000000000x3"}).err, has("over the 1 GiB"));
}

TEST_CASE("a size that the model pins is found") {
  const Workspace here;
  here.add_graph("m.onnx", "g (float[N] a, float[5] b) => (float[5] y) { y = Add(a, b) }");
  CHECK_THAT(verify_model(here).out, has("a float32[5]"));

  here.add_graph("m.onnx", R"(g (float[N] a) => (float[7, 11] y) <int64[2] to = {7, 11}> {
    y = Reshape(a, to)
  })");
  CHECK_THAT(verify_model(here, {"--select", "axis-*"}).out,
             has("runs on generated inputs (a float32[77])"));
}

TEST_CASE("if the original does not run, the report says that the repaired model does") {
  const Workspace here;
  here.add_graph("m.onnx", R"(g (float[2, 3] x) => (float[2, 1] y) {
    y = ReduceMean <axes = [1]> (x)
  })");

  CHECK_THAT(verify_model(here).out, has("the repaired model runs") &&
                                         has("the original does not load") &&
                                         has("y: not compared"));
}

TEST_CASE("a model that does not load, aborts or never ends is not written") {
  const Workspace here;
  here.write("m.onnx", invalid_model());
  CHECK_THAT(verify_model(here).err, has("does not load") && has("Left unrepaired: model-invalid"));

  here.write("m.onnx", endless_model());
  CHECK_THAT(verify_model(here, {"--verify-timeout", "0.3"}).err,
             has("could not be carried out") && has("Raise --verify-timeout"));

  // Depending on its release, the runtime throws or dies. Arm divides by zero without a word.
  if (is_arm) return;
  here.add_graph("m.onnx", R"(g (int64[2] x) => (int64[2] y) {
    zero = Sub(x, x)
    y = Div(x, zero)
  })");
  CHECK_THAT(verify_model(here).err, has("does not run"));
}

TEST_CASE("the runtime is found in the Python environment that holds the binary") {
  namespace fs = std::filesystem;
  const Workspace here;
  here.write("m.onnx", clean_model());
#ifdef _WIN32
  const std::string package = here / "venv/Lib/site-packages/onnxruntime";
  const std::string library = package + "/capi/onnxruntime.dll";
  const std::string binary = here / "venv/Scripts/onnx-fix.exe";
#else
  const std::string package = here / "venv/lib/python3.12/site-packages/onnxruntime";
  const std::string library = package + "/capi/libonnxruntime.so.1.99.0";
  const std::string binary = here / "venv/bin/onnx-fix";
#endif
  for (const fs::path file : {library, binary}) fs::create_directories(file.parent_path());
  fs::copy_file(onnx_fix_path(), binary);
#ifdef _WIN32
  fs::copy_file(onnxruntime_path(), library);
#else
  // It may need libraries that stand beside it.
  fs::create_symlink(onnxruntime_path(), library);
#endif

  const auto found = run_program({binary, "m.onnx", "--in-place", "--verify", "-v"},
                                 here.inside({.environment = {{"ONNX_FIX_ONNXRUNTIME", ""}}}));

  CHECK(found.exit == 0);
  CHECK_THAT(found.err, has(library));
  CHECK(verify_model(here, {"--onnxruntime-library", package}).exit == 0);
}

TEST_CASE("without a runtime, the message says how to get one") {
  const Workspace here;
  here.write("m.onnx", clean_model());

  const auto result =
      verify_model(here, {"--onnxruntime-library", GENERATE("absent.so", "m.onnx", ".")});

  CHECK(result.exit == 2);
  CHECK_THAT(result.err, has("pip install onnxruntime"));
}

}  // namespace onnx_fix::testing
