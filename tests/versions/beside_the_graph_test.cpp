// What a conversion does with the parts of a model that the text syntax cannot express.

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <map>
#include <string>
#include <string_view>

#include "tests/support/files.h"
#include "tests/support/model_text.h"
#include "tests/support/process.h"

namespace onnx_fix::testing {
namespace {

onnx::ModelProto model_at_opset_11(std::string_view node) {
  return parse_model(fmt::format(R"(<ir_version: 11, opset_import: ["" : 11]>
    g (float[2, 3, 4] x) => (float[2, 3, 4] y) {{ {} }})",
                                 node));
}

struct Converted {
  ProcessResult run;
  onnx::ModelProto model;
};

Converted raise_to_18(const onnx::ModelProto& model) {
  const TempDir dir;
  const std::string input = dir.write("m.onnx", model.SerializeAsString());
  Converted converted{
      .run = run_onnx_fix({input, "-o", dir / "out.onnx", "--isolated", "--opset=18"})};
  REQUIRE(converted.model.ParseFromString(read_file(dir / "out.onnx")));
  return converted;
}

Converted raise_with_training_node(std::string_view node) {
  onnx::ModelProto model = model_at_opset_11("y = Relu(x)");
  *model.add_training_info()->mutable_algorithm() = model_at_opset_11(node).graph();
  return raise_to_18(model);
}

}  // namespace

TEST_CASE("a training graph that would get another meaning keeps the model at its opset") {
  const auto [run, model] = raise_with_training_node("y = Softmax(x)");

  CHECK(run.exit == 1);
  CHECK_THAT(run.out, Catch::Matchers::ContainsSubstring("training_info holds a Softmax"));
  CHECK(model.opset_import(0).version() == 11);
}

TEST_CASE("a training graph that needs no step goes along to the new opset") {
  const auto [run, model] = raise_with_training_node("y = Add(x, x)");

  CHECK(run.exit == 0);
  CHECK(model.opset_import(0).version() == 18);
  CHECK(model.training_info_size() == 1);
}

TEST_CASE("the nodes that replace one stay on its devices, and shard only their own tensors") {
  onnx::ModelProto original = model_at_opset_11("y = Softmax(x)");
  original.add_configuration()->set_name("pair");
  original.mutable_configuration(0)->set_num_devices(2);
  auto& placement = *original.mutable_graph()->mutable_node(0)->add_device_configurations();
  placement.set_configuration_id("pair");
  placement.set_pipeline_stage(1);
  for (const char* tensor : {"x", "y"}) placement.add_sharding_spec()->set_tensor_name(tensor);

  const auto [run, model] = raise_to_18(original);

  REQUIRE(run.exit == 0);
  std::map<std::string, std::string> sharded;
  for (const auto& node : model.graph().node()) {
    REQUIRE(node.device_configurations_size() == 1);
    const auto& configuration = node.device_configurations(0);
    CHECK(configuration.configuration_id() == "pair");
    CHECK(configuration.pipeline_stage() == 1);
    for (const auto& sharding : configuration.sharding_spec()) {
      sharded[node.op_type()] += sharding.tensor_name();
    }
  }
  CHECK(sharded ==
        std::map<std::string, std::string>{{"Flatten", "x"}, {"Reshape", "y"}, {"Shape", "x"}});
}

}  // namespace onnx_fix::testing
