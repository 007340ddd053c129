// What the command cannot show: the verdict on a repair that is wrong on purpose, and value ranges.

#include "lib/compare/verdicts/verifier.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cstdlib>

#include "lib/compare/value_ranges.h"
#include "lib/graph/infer/infer.h"
#include "lib/io/model_file.h"
#include "lib/platform/environment.h"
#include "lib/platform/error.h"
#include "lib/run/ort_session.h"
#include "tests/support/files.h"
#include "tests/support/model_text.h"

namespace onnx_fix::verify {
namespace {

using Catch::Matchers::ContainsSubstring;
using Status = report::Verification::Status;

VerifySettings settings_with_runtime() {
  return {.onnxruntime = find_onnxruntime(testing::onnxruntime_path(), testing::onnx_fix_path())};
}

std::string graph_bytes(const std::string& graph) {
  return testing::model_bytes("<ir_version: 8, opset_import: [\"\" : 18]>\n" + graph);
}

Verdict verify_pair(const std::string& original, const std::string& repaired,
                    const std::set<std::string>& corrected = {}) {
  const testing::TempDir folder;
  return Verifier(settings_with_runtime())
      .verify_repair({.original_path = folder.write("a.onnx", graph_bytes(original)),
                      .repaired_path = folder.write("b.onnx", graph_bytes(repaired)),
                      .changed = true,
                      .corrected_values = corrected});
}

}  // namespace

TEST_CASE("a value that a correction reads, and should not reach, must be unchanged") {
  const std::string original = "g (float[4] x) => (float[4] y) { h = Sin(x)\n y = Abs(h) }";

  const Verdict sound =
      verify_pair(original, "g (float[4] x) => (float[4] y) { h = Sin(x)\n y = Neg(h) }", {"y"});
  const Verdict spilled =
      verify_pair(original, "g (float[4] x) => (float[4] y) { h = Cos(x)\n y = Neg(h) }", {"y"});

  CHECK(sound.verification.status == Status::passed);
  REQUIRE(spilled.verification.status == Status::failed);
  CHECK_THAT(spilled.verification.details.front(),
             ContainsSubstring("no repair should have changed \"h\""));
}

TEST_CASE("a batch that was made dynamic must give the rows of its items") {
  const auto with_batch = [](const std::string& size, const std::string& axis) {
    return "g (float[" + size + ", 3] x) => (float[" + size +
           ", 3] y) { y = Softmax <axis = " + axis + "> (x) }";
  };

  const Verdict by_row = verify_pair(with_batch("1", "1"), with_batch("batch", "1"));
  const Verdict mixed = verify_pair(with_batch("1", "0"), with_batch("batch", "0"));
  const Verdict length = verify_pair(with_batch("1", "0"), with_batch("steps", "0"));

  CHECK(by_row.verification.status == Status::passed);
  CHECK(std::ranges::count(by_row.verification.details,
                           "y: the same rows with batch = 3 as item by item") == 1);
  CHECK(std::ranges::count(by_row.verification.details,
                           "the original has fixed sizes, and was not compared at other ones") ==
        1);
  CHECK(mixed.verification.status == Status::failed);
  CHECK(length.verification.status == Status::passed);
  REQUIRE(length.findings.size() == 1);
  CHECK(length.findings.front().rule == "batch-rows-differ");
}

TEST_CASE("value ranges are measured in float32, on the model in memory") {
  const testing::TempDir folder;
  onnx::ModelProto proto;
  const std::string bytes = graph_bytes(R"(g (float[3] x) => (float16[3] y) {
    half = Cast <to = 10> (x)
    square = Mul(half, half)
    y = Mul(square, weight)
  })");
  REQUIRE(proto.ParseFromString(bytes));
  onnx::TensorProto& weight = *proto.mutable_graph()->add_initializer();
  weight.set_name("weight");
  weight.set_data_type(onnx::TensorProto::FLOAT16);
  weight.add_dims(3);
  weight.set_raw_data(std::string("\0\x40\0\x40\0\x40", 6));  // three times 2
  onnx::TensorProto input;
  input.set_data_type(onnx::TensorProto::FLOAT);
  input.add_dims(3);
  for (const float element : {-1024.0F, 0.0F, 0x1p-20F}) input.add_float_data(element);
  folder.write("data/input_0.pb", input.SerializeAsString());
  VerifySettings settings = settings_with_runtime();
  settings.test_data = folder / "data";
  // The weight stays in the file, as a large one would.
  io::ModelFile file(folder.write("m.onnx", proto.SerializeAsString()), {.large_tensor_bytes = 4});
  Model model(file.proto(), &file);
  infer::load(model);

  const auto ranges = measure_value_ranges(model, file, settings);

  CHECK(ranges.at("x").largest == 1024);
  CHECK(ranges.at("square").largest == 0x1p20);
  CHECK(ranges.at("square").smallest_nonzero == 0x1p-40);
  CHECK(ranges.at("y").largest == 0x1p21);
  settings.test_data = folder / "absent";
  CHECK_THROWS_AS(measure_value_ranges(model, file, settings), Error);
}

TEST_CASE("telemetry is off before the runtime's library loads") {
  platform::set_environment_variable("ORT_DISABLE_TELEMETRY", "0");

  // No such library loads, so whatever is set afterwards was set before the attempt.
  CHECK_THROWS(ort_version("/absent/libonnxruntime.so"));

  CHECK(platform::environment_variable("ORT_DISABLE_TELEMETRY") == "1");
}

}  // namespace onnx_fix::verify
