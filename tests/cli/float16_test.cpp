#include <onnx/onnx_pb.h>

#include <string>
#include <string_view>
#include <vector>

#include "tests/cli/workspace.h"
#include "tests/support/array.h"

// value-float16-range needs test data, which a rule case cannot hold.

namespace onnx_fix::testing {
namespace {

std::string tensor_bytes(std::string_view text) {
  const Array array = parse_array(text);
  onnx::TensorProto tensor;
  tensor.set_data_type(static_cast<int>(array.dtype));
  tensor.mutable_dims()->Add(array.shape.begin(), array.shape.end());
  tensor.set_raw_data(array.bytes);
  return tensor.SerializeAsString();
}

/// A model with one input, and one set of test data for it.
class HalfModel : public Workspace {
 public:
  HalfModel(std::string_view graph, std::string_view input) {
    add_graph("m.onnx", graph);
    write("test_data_set_0/input_0.pb", tensor_bytes(input));
  }

  [[nodiscard]] ProcessResult repair() const {
    return run({"m.onnx", "-o", "out.onnx", "--test-data", "test_data_set_0"});
  }

  /// The model misses `output` once float16 is rounded, the repair gives it, and that is final.
  void check_repair_gives(std::string_view output) const {
    write("test_data_set_0/output_0.pb", tensor_bytes(output));
    const auto verify = [&](const std::string& model) {
      return run({"check", model, "--verify", "--test-data", "test_data_set_0", "--ignore",
                  "value-float16-range"});
    };
    CHECK(verify("m.onnx").exit == 1);
    CHECK(verify("out.onnx").exit == 0);
    CHECK(run({"out.onnx", "-o", "again.onnx", "--test-data", "test_data_set_0"}).exit == 0);
    CHECK(read("again.onnx") == read("out.onnx"));
  }
};

constexpr std::string_view log_sum_exp = R"(g (float16[2] x) => (float16[1] y) {
  same = Relu(x)
  e = Exp(same)
  sum = ReduceSum(e)
  log = Log(sum)
  y = Neg(log)
})";

}  // namespace

TEST_CASE("only the nodes around an overflow are widened") {
  const HalfModel here(log_sum_exp, "float16[2] {20, 1}");
  const auto result = here.repair();

  CHECK(result.exit == 0);
  CHECK_THAT(result.out, has("Exp \"e\"") && has("4.85e+08") && has("3 nodes widened"));
  here.check_repair_gives("float16[1] {-20}");
}

TEST_CASE("a model whose values fit float16 keeps its bytes") {
  const HalfModel here(log_sum_exp, "float16[2] {11, 1}");

  CHECK(here.repair().exit == 0);
  CHECK(here.read("out.onnx") == here.read("m.onnx"));
}

TEST_CASE("a widened region ends only where there is headroom, and compares unrounded values") {
  const HalfModel here(R"(g (float16[2] x) => (int64[1] y) <float16 two = {2}> {
    square = Mul(x, x)
    half = Div(square, two)
    y = ArgMax(half)
  })",
                       "float16[2] {300, 310}");

  CHECK_THAT(here.repair().out, has("3 nodes widened"));
  here.check_repair_gives("int64[1] {1}");
}

TEST_CASE("a divisor that underflows is widened, with its numerator") {
  const HalfModel here(R"(g (float16[2] x) => (float16[2] y) {
    e = Exp(x)
    sum = ReduceSum(e)
    y = Div(e, sum)
  })",
                       "float16[2] {-20, -20}");

  CHECK_THAT(here.repair().out, has("falls to 2.06e-09") && has("3 nodes widened"));
  here.check_repair_gives("float16[2] {0.5, 0.5}");
}

TEST_CASE("a term that underflows in a large sum is harmless") {
  const HalfModel here(R"(g (float16[2] x) => (float16[2] y) {
    e = Exp(x)
    sum = ReduceSum(e)
    y = Div(e, sum)
  })",
                       "float16[2] {-20, 0}");

  CHECK(here.repair().exit == 0);
  CHECK(here.read("out.onnx") == here.read("m.onnx"));
}

TEST_CASE("an output beyond float16 is reported") {
  const HalfModel here("g (float16[1] x) => (float16[1] y) { y = Exp(x) }", "float16[1] {20}");
  const auto result = here.repair();

  CHECK(result.exit == 1);
  CHECK_THAT(result.out, has("a float16 output") && has("keep_io_types"));
}

TEST_CASE("an overflow that PyTorch has too waits for --unsafe-fixes") {
  const HalfModel here(R"(g (float[1] x) => (float16[1] y) {
    @call to = aten._to_copy.default(%x) {dtype: torch.float16}
    to = Cast <to = 10> (x)
    y = Log(to)
  })",
                       "float[1] {100000}");
  const auto result = here.repair();

  CHECK(result.exit == 0);
  CHECK_THAT(result.out, has("as in PyTorch") && has("--unsafe-fixes"));
  CHECK(here.read("out.onnx") == here.read("m.onnx"));
}

TEST_CASE("a model without float16 is not run for its ranges") {
  // The input does not fit, which a run would report.
  const HalfModel here("g (float[1] x) => (float[1] y) { y = Exp(x) }", "int64[3] {1}");

  CHECK(here.repair().exit == 0);
}

}  // namespace onnx_fix::testing
