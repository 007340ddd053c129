#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "tests/core/loaded.h"

namespace onnx_fix::testing {

TEST_CASE("shapes are followed through the arithmetic that exporters write") {
  const Loaded loaded(R"(g (float[N, 4, 6] x) => (float[?, ?] y) {
    shape = Shape(x)
    zero = Constant <value_ints = [0]> ()
    batch = Gather(shape, zero)
    four = Constant <value_ints = [4]> ()
    six = Constant <value_ints = [6]> ()
    width = Mul(four, six)
    wanted = Concat <axis = 0> (batch, width)
    y = Reshape(x, wanted)
  })");
  CHECK(loaded.type_of("y") == "float32[N, 24]");
  CHECK(loaded.value("width").ints() == Ints{24});
  CHECK_FALSE(loaded.value("wanted").ints());
}

TEST_CASE("an annotation gives an element type and never a rank") {
  const Loaded loaded(R"(g (float[2] x) => (float[2] y) <int32[7] made> {
    made = custom.Op(x)
    y = Cast <to = 1> (made)
  })");
  CHECK(loaded.type_of("made") == "int32");
  CHECK(loaded.type_of("y") == "float32");
}

TEST_CASE("an initializer that can be fed is no constant") {
  const Loaded loaded(
      R"(g (int64[1] fed) => (int64[1] y) <int64[1] fed = {1}, int64[1] kept = {2}> {
    y = Add(fed, kept)
  })");
  CHECK_FALSE(loaded.value("fed").ints());
  CHECK(loaded.value("kept").ints() == Ints{2});
}

TEST_CASE("a carried value has a rank only if the body keeps it") {
  const Loaded loaded(R"(g (int64 n, bool go, float[2] x) => (float[?] a, float[] b) {
    a, b = Loop(n, go, x, x) <body = body (int64 i, bool c, float[?] p, float[] q) => (bool d, float[?] r, float[] s) {
      d = Identity(c)
      r = Concat <axis = 0> (p, p)
      axes = Constant <value_ints = [0]> ()
      s = Unsqueeze(q, axes)
    }>
  })");
  CHECK(loaded.type_of("p") == "float32[?]");
  CHECK(loaded.type_of("q") == "float32");
}

TEST_CASE("a function's body has what its calls share, and each call its own result") {
  const Loaded loaded(R"(g (float[2, 3] x, float[2, 5] z) => (float[2, 3] a, float[2, 5] b) {
    a = local.f(x)
    b = local.f(z)
  }
  <domain: "local", opset_import: ["" : 18]>
  f (v) => (w) { w = Relu(v) })");
  CHECK(loaded.type_of("w") == "float32[2, ?]");
  CHECK(loaded.type_of("b") == "float32[2, 5]");
}

TEST_CASE("a uniform value is known at a dynamic shape, through casts") {
  const Loaded loaded(R"(g (float[N] x) => (int32[N] y) {
    shape = Shape(x)
    number = Constant <value = float {2.5}> ()
    wide = Expand(number, shape)
    y = Cast <to = 6> (wide)
  })");
  CHECK(loaded.value("wide").uniform() == 2.5);
  CHECK(loaded.value("y").uniform() == 2);
  CHECK_FALSE(loaded.value("x").uniform());
}

TEST_CASE("constants are rounded and wrapped as their type would") {
  CHECK(Tensor::of_reals(DType::float16, {}, {2049}).real(0) == 2048);
  CHECK(std::isinf(Tensor::of_reals(DType::float16, {}, {65520}).real(0)));
  CHECK(Tensor::of_reals(DType::bfloat16, {}, {259}).real(0) == 260);
  CHECK(Tensor::of_ints(DType::int8, {}, {200}).ints == Ints{-56});
  CHECK(holds_exactly(DType::float32, DType::int16));
  CHECK_FALSE(holds_exactly(DType::float32, DType::int32));
  CHECK_FALSE(holds_exactly(DType::bfloat16, DType::float16));
}

}  // namespace onnx_fix::testing
