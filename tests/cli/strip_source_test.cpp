#include <onnx/onnx_pb.h>

#include "tests/cli/workspace.h"

namespace onnx_fix::testing {
namespace {

/// The dynamo exporter's trace is on a node in a branch, and TorchScript's on the If.
void add_traced_model(const Workspace& here) {
  here.add_graph("m.onnx", R"(
    g (bool c, float[2] x) => (float[2] y) {
      y = If(c) <then_branch = t () => (float[2] a) { a = Sin(x) },
                 else_branch = e () => (float[2] b) { b = Cos(x) }>
    })");
  onnx::ModelProto model;
  REQUIRE(model.ParseFromString(here.read("m.onnx")));
  onnx::NodeProto& branch = *model.mutable_graph()->mutable_node(0);
  branch.set_doc_string("C:\\secret (2)\\old.py(7): forward\n");
  auto& trace = *branch.mutable_attribute(0)->mutable_g()->mutable_node(0)->add_metadata_props();
  trace.set_key("pkg.torch.onnx.stack_trace");
  trace.set_value(
      "File \"/home/secret/net.py\", line 12, in forward\n    y = secret(x)\n"
      "  File \"/secret/site-packages/torch/nn/linear.py\", line 3, in forward\n    secret\n");
  here.write("m.onnx", model.SerializeAsString());
}

}  // namespace

TEST_CASE("--strip-source leaves only the names of files and the numbers of lines") {
  const Workspace here;
  add_traced_model(here);

  CHECK(here.run({"m.onnx", "-o", "kept.onnx"}).exit == 0);
  CHECK(here.read("kept.onnx") == here.read("m.onnx"));

  CHECK(here.run({"m.onnx", "-o", "once.onnx", "--strip-source"}).exit == 0);
  const std::string stripped = here.read("once.onnx");
  CHECK_THAT(stripped, has("File \"net.py\", line 12\n") && has("File \"old.py\", line 7\n"));
  CHECK_THAT(stripped, !has("secret") && !has("linear.py"));

  CHECK(here.run({"once.onnx", "-o", "twice.onnx", "--strip-source"}).exit == 0);
  CHECK(here.read("twice.onnx") == stripped);
}

TEST_CASE("strip-source is a configuration key, and the findings still quote the source") {
  const Workspace here;
  here.write("m.onnx", repairable_model());
  here.write("onnx-fix.toml", "strip-source = true\n");

  const auto result = here.run({"m.onnx", "--in-place", "--output-format=json"});

  CHECK_THAT(result.out, has("pooled.scatter_reduce("));
  CHECK_THAT(here.read("m.onnx"), !has("pooled.scatter_reduce("));
}

}  // namespace onnx_fix::testing
