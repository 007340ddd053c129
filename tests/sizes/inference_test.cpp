#include <catch2/catch_test_macros.hpp>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "lib/sizes/samples.h"
#include "tests/sizes/inferred.h"

namespace onnx_fix::testing {
namespace {

using NamedSizes = std::map<std::string, std::int64_t>;

std::vector<NamedSizes> sample_sizes(const Inferred& model, std::size_t count,
                                     sizes::Meeting meeting) {
  std::vector<NamedSizes> samples;
  for (const auto& values : sizes::propose_assignments(model.sizes(), count, meeting)) {
    NamedSizes& sample = samples.emplace_back();
    for (const auto& [symbol, value] : values) sample[symbol->name] = value;
  }
  return samples;
}

TEST_CASE("sizes are followed through branches, loops and functions") {
  const Inferred model(R"(
    g (float[n, 2] x, bool flag) => (float[] same, float[] either, float[] grown, float[] rows, float[] four) {
      same, either = If (flag) <
        then_branch = a () => (float[] a1, float[] a2) { a1 = Relu(x) a2 = Concat <axis = 0> (x, x) },
        else_branch = b () => (float[] b1, float[] b2) { b1 = Neg(x) b2 = Abs(x) }>
      count = Size(x)
      grown, rows = Loop (count, , x) <body = c (int64 i, bool go, float[] old) => (bool on, float[] new, float[] row) {
        on = Identity(go)
        new = Concat <axis = 0> (old, x)
        row = Relu(x)
      }>
      two = local.doubled(x)
      four = local.doubled(two)
    }
    <domain: "local", opset_import: ["" : 20]>
    doubled (p) => (q) { q = Concat <axis = 0> (p, p) })");
  CHECK(model.shape("same") == "[n, 2]");
  CHECK_FALSE(model.sizes().dim(model.value("either"), 0).follows_from_inputs());
  CHECK_FALSE(model.sizes().dim(model.value("grown"), 0).follows_from_inputs());
  CHECK(model.sizes().dim(model.value("grown"), 1) == 2);
  CHECK(model.shape("rows") == "[2*n, n, 2]");
  CHECK(model.shape("four") == "[4*n, 2]");
  // The calls disagree, so nothing is said of the body.
  CHECK_FALSE(model.sizes().dims(model.value("two").producer().callee().outputs().front()));
}

TEST_CASE("a selection may be empty, and the batch may not") {
  const Inferred model(R"(
    g (float[n, 4] x, bool[n] mask) => (float[] y, float[] z) {
      picked = Compress <axis = 0> (x, mask)
      shape = Shape(picked)
      y = Reshape <allowzero = 1> (picked, shape)
      flipped = Transpose(picked)
      z = Reshape <allowzero = 1> (flipped, shape)
    })");
  CHECK(sizes::may_select_nothing(model.value("z")));
  CHECK_FALSE(sizes::may_select_nothing(model.value("z"), 1));
  CHECK_FALSE(sizes::may_select_nothing(model.value("x")));
  CHECK(sizes::ignores_allowzero(model.value("y").producer()));
  CHECK_FALSE(sizes::ignores_allowzero(model.value("z").producer()));
}

TEST_CASE("samples meet a cache's total length and a stride, and include 1") {
  const Inferred model(R"(
    g (float[batch, past] cache, float[rows, length] x, float[batch, total] mask, float[1, 1, h, w] image)
        => (float[] y, float[] z) {
      keys = Concat <axis = 1> (cache, x)
      y = Add(keys, mask)
      z = SpaceToDepth <blocksize = 8> (image)
    })");
  const auto samples = sample_sizes(model, 4, sizes::Meeting::source_model);
  REQUIRE(samples.size() == 4);
  for (const auto& sizes : samples) {
    CHECK(sizes.at("total") == sizes.at("past") + sizes.at("length"));
    CHECK(sizes.at("rows") == sizes.at("batch"));
    CHECK(sizes.at("h") % 8 + sizes.at("w") % 8 == 0);
  }
  CHECK(samples[0].at("past") != samples[0].at("length"));
  CHECK(samples[1].at("batch") == 1);
}

TEST_CASE("samples vary a frozen size, and keep a weight's width") {
  const Inferred model(R"(
    g (float[n, width] x) => (float[] y, float[] z) <float[2, 1] w = {1, 2}, int64[1] shape = {6}> {
      y = MatMul(x, w)
      z = Reshape(y, shape)
    })");
  std::set<std::int64_t> lengths;
  for (const auto& sample : sample_sizes(model, 3, sizes::Meeting::source_model)) {
    CHECK(sample.at("width") == 2);
    lengths.insert(sample.at("n"));
  }
  CHECK(lengths.size() == 3);
  const auto running = sample_sizes(model, 3, sizes::Meeting::graph);
  REQUIRE(running.size() == 1);
  CHECK(running[0] == NamedSizes{{"n", 6}, {"width", 2}});
}

}  // namespace
}  // namespace onnx_fix::testing
