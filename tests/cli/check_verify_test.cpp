#include <onnx/onnx_pb.h>

#include "tests/cli/workspace.h"

// tests/python/test_check_verify.py covers the findings' fields, and allowances.

namespace onnx_fix::testing {
namespace {

std::string named_floats(const std::string& name, const std::vector<float>& values) {
  onnx::TensorProto tensor;
  tensor.set_name(name);
  tensor.set_data_type(onnx::TensorProto::FLOAT);
  tensor.add_dims(std::ssize(values));
  tensor.mutable_float_data()->Add(values.begin(), values.end());
  return tensor.SerializeAsString();
}

}  // namespace

TEST_CASE("generated sizes are unequal, include 1, and meet the model's constraints") {
  const Workspace here;
  here.add_graph("m.onnx",
                 R"(g (float[B, P] past, float[B, T] x, float[B, A] mask) => (float[B, A] y) {
    all = Concat <axis = 1> (past, x)
    y = Mul(all, mask)
  })");

  const auto result = here.run({"check", "m.onnx", "--verify"});

  CHECK(result.exit == 0);
  CHECK_THAT(result.out, has("past float32[3, 5], x float32[3, 7], mask float32[3, 12]") &&
                             has("past float32[1, 1], x float32[1, 1], mask float32[1, 2]") &&
                             !has("warning"));
  CHECK(here.files() == std::vector<std::string>{"m.onnx"});
}

TEST_CASE("a model that runs at only some sizes gets a warning, and is still written") {
  const Workspace here;
  // The index follows from the data, so only a run can show that it may be out of range.
  here.add_graph("m.onnx", R"(g (float[N] x) => (float y) <float two = {2}> {
    largest = ReduceMax <keepdims = 0> (x)
    zero = Sub(largest, largest)
    place = Add(zero, two)
    index = Cast <to = 7> (place)
    y = Gather(x, index)
  })");

  const auto result = here.run({"m.onnx", "-o", "out.onnx", "--verify"});

  CHECK(result.exit == 0);
  CHECK(file_exists(here / "out.onnx"));
  CHECK_THAT(result.out, has("[run-sizes-limited]") && has("Gather \"y\"") &&
                             has("but not on generated inputs (x float32[1]"));
  CHECK(here.run({"check", "m.onnx", "--verify", "--fail-on", "warning"}).exit == 1);
  CHECK_THAT(here.run({"check", "m.onnx", "--verify", "--ignore", "run-sizes-*"}).out,
             !has("warning"));
}

TEST_CASE("the sizes are not blamed where a model refuses only negative floats") {
  const Workspace here;
  here.add_graph("m.onnx", R"(g (float[N, 8] x) => (float[M] y) <int64[1] axes = {0}> {
    least = ReduceMin <keepdims = 0> (x)
    sign = Sign(least)
    count = Cast <to = 7> (sign)
    shape = Unsqueeze(count, axes)
    y = ConstantOfShape(shape)
  })");

  const auto result = here.run({"check", "m.onnx", "--verify", "--fail-on", "warning"});

  CHECK(result.exit == 0);
  CHECK_THAT(result.out, has("the model runs on") && !has("run-sizes-limited"));
}

TEST_CASE("a model that never runs is at fault, unless its integers may be") {
  const Workspace here;
  here.add_graph("m.onnx", R"(g (float[2] x) => (float[2] y) <float far = {99}> {
    shifted = Add(x, far)
    index = Cast <to = 7> (shifted)
    y = Gather(x, index)
  })");
  const auto broken = here.run({"check", "m.onnx", "--verify"});
  CHECK(broken.exit == 1);
  CHECK_THAT(broken.out, has("[run-failed]") && has("Gather \"y\"") && has("not verified"));

  here.add_graph("m.onnx",
                 "g (float[77] x, int64[2] to) => (float[A, B] y) { y = Reshape(x, to) }");
  const auto unknown = here.run({"check", "m.onnx", "--verify"});
  CHECK(unknown.exit == 2);
  CHECK_THAT(unknown.err, has("needs other values in \"to\"") && has("--test-data"));
}

TEST_CASE("the first node that departs from the expected values is named") {
  const Workspace here;
  here.add_graph("m.onnx", R"(g (float[2] x) => (float[2] y) {
    first = Neg(x)
    second = Relu(first)
    y = Add(second, second)
  })");
  here.write("data/input_0.pb", named_floats("x", {1, -2}));
  here.write("data/output_0.pb", named_floats("y", {0, 4}));
  here.write("data/output_1.pb", named_floats("second", {0, 2}));
  here.write("data/output_2.pb", named_floats("first", {-1, 2}));
  CHECK_THAT(here.run({"check", "m.onnx", "--test-data", "data"}).out,
             has("inner values as expected: 2"));

  here.write("data/output_0.pb", named_floats("y", {2, 4}));
  here.write("data/output_1.pb", named_floats("second", {1, 2}));
  const auto result = here.run({"check", "m.onnx", "--test-data", "data"});
  CHECK(result.exit == 1);
  CHECK_THAT(result.out, has("Relu \"second\"") && has("before the output y"));
}

TEST_CASE("float16 is rounded after each node, as on a GPU") {
  const Workspace here;
  here.add_graph("m.onnx", R"(g (float[2] x) => (float[2] y) <float scale = {1000}> {
    large = Mul(x, scale)
    half = Cast <to = 10> (large)
    square = Mul(half, half)
    root = Sqrt(square)
    y = Cast <to = 1> (root)
  })");
  here.write("data/input_0.pb", named_floats("x", {0.125F, 1}));
  here.write("data/output_0.pb", named_floats("y", {125, 1000}));

  CHECK_THAT(here.run({"check", "m.onnx", "--verify"}).out, has("[run-overflows]"));
  CHECK_THAT(here.run({"check", "m.onnx", "--test-data", "data"}).out,
             has("element [1] is inf instead of 1000"));
}

TEST_CASE("check runs a model only if its command line asks") {
  const Workspace here;
  here.write("m.onnx", endless_model());
  here.write("onnx-fix.toml", "verify = true\ntest-data = 'absent'\nverify-timeout = 0\n");
  CHECK(here.run({"check", "m.onnx"}).exit == 0);

  here.write("m.onnx", clean_model());
  CHECK_THAT(here.run({"check", "m.onnx", "--verify"}).out, has("runs on generated inputs"));
}

TEST_CASE("test data without --verify is for the rules, and verifies nothing") {
  const Workspace here;
  here.write("m.onnx", clean_model());
  here.write("data/input_0.pb", named_floats("x", {1, 2}));
  here.write("data/output_0.pb", named_floats("", {7, 7}));

  const auto result = here.run({"m.onnx", "-o", "out.onnx", "--test-data", "data"});

  CHECK(result.exit == 0);
  CHECK_THAT(result.out, !has("verified"));
}

}  // namespace onnx_fix::testing
