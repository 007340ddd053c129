#include "lib/provenance/call_site.h"

#include <onnx/onnx_pb.h>

#include <catch2/catch_test_macros.hpp>

#include "lib/graph/infer/infer.h"
#include "lib/graph/model.h"
#include "lib/provenance/signature.h"
#include "tests/support/model_text.h"

namespace onnx_fix::torch {
namespace {

constexpr std::string_view call_site_model = R"(
<ir_version: 10, opset_import: ["" : 18]>
g (float[2] first, float[2] second, bool flag) => (float[2] out, float[2] picked)
  <float[2] "fc.weight" = {1, 2}> {
  @graph pkg.torch.export.ExportedProgram.graph_signature \n# inputs\np_w: PARAMETER target='fc.weight'\nx_0: USER_INPUT\nx_1: USER_INPUT\nx_2: USER_INPUT\n\n# outputs\nadd: BUFFER_MUTATION target='count'\nloss: USER_OUTPUT\ngetitem: USER_OUTPUT
  @call blend = aten.blend.default(%x_0, %p_w, %x_1)
  inner = Mul(first, "fc.weight")
  @call
  blend = Exp(inner)
  @call loss = aten.loss.default(%clone, %x_1)
  out = Sub(blend, second)
  picked = If(flag) <
    then_branch = yes () => (float[2] relu_true_graph_0) {
      @call blend = aten.neg.default(%x_0)
      blend_true_graph_0 = Neg(first)
      @call relu = aten.relu.default(%blend)
      relu_true_graph_0 = Relu(blend_true_graph_0)
    },
    else_branch = no () => (float[2] mixed) {
      @call add = aten.add.Tensor(%gone, %also_gone)
      mixed = Add(first, second)
    }>
})";

TEST_CASE("a call site knows its nodes, operands and result") {
  onnx::ModelProto proto = testing::parse_model(call_site_model);
  Model model(proto);
  infer::load(model);
  const Graph graph = model.main_graph();
  const Node inner = graph.find("inner").producer();
  const Node last = graph.find("blend").producer();
  const Node branch = graph.find("picked").producer();

  SECTION("any of its nodes leads to all") {
    const CallSite site = CallSite::of(inner, "aten.blend").value();
    CHECK(site.nodes() == Nodes{inner, last});
    CHECK(site.result() == last.output());
    CHECK(CallSite::ending_at(last));
    CHECK_FALSE(CallSite::ending_at(inner));
    CHECK_FALSE(CallSite::of(inner, "aten.loss"));
  }
  SECTION("the signature names inputs and weights, read or not") {
    const CallSite site = CallSite::of(last).value();
    CHECK(site.operand(0).name() == "first");
    CHECK(site.operand(1).name() == "fc.weight");
    CHECK(site.operand(2).name() == "second");
    CHECK_FALSE(site.operand(3));
  }
  SECTION("a deleted operand is the one input that is left") {
    CHECK(CallSite::of(graph.find("out").producer()).value().operand(0) == last.output());
    const Node add = branch.subgraph("else_branch").nodes().front();
    CHECK_FALSE(CallSite::of(add).value().operand(0));
  }
  SECTION("a branch has its own FX names") {
    const Node relu = branch.subgraph("then_branch").nodes().back();
    CHECK(CallSite::of(relu).value().operand(0).name() == "blend_true_graph_0");
  }
  SECTION("mutations are no outputs") {
    CHECK(output_names(graph) == std::vector<std::string_view>{"loss", "getitem"});
  }
}

TEST_CASE("the signature is read as PyTorch 2.7 prints it") {
  const Signature signature = parse_signature(
      "ExportGraphSignature(input_specs=[InputSpec(kind=<InputKind.PARAMETER: 2>, "
      "arg=TensorArgument(name='p_w'), target='fc.weight', persistent=None)], "
      "output_specs=[OutputSpec(kind=<OutputKind.USER_OUTPUT: 1>, arg=TensorArgument(name='sub'), "
      "target=None)])");
  REQUIRE(signature.inputs.size() == 1);
  REQUIRE(signature.outputs.size() == 1);
  CHECK(signature.inputs[0].kind == "PARAMETER");
  CHECK(signature.inputs[0].target == "fc.weight");
  CHECK(signature.outputs[0].name == "sub");
  CHECK(signature.outputs[0].target.empty());
}

}  // namespace
}  // namespace onnx_fix::torch
