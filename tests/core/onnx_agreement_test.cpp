// The validator's own ways of calling ONNX must give the verdicts of the plain calls.

#include <fmt/format.h>
#include <onnx/checker.h>
#include <onnx/shape_inference/implementation.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "lib/schema/schema_registry.h"
#include "lib/validate/model_checker.h"
#include "lib/validate/sliced_inference.h"
#include "tests/support/model_text.h"
#include "tests/support/sample_models.h"

namespace onnx_fix::testing {
namespace {

template <class Check>
std::string complaint_of(Check check) {
  try {
    check();
    return {};
  } catch (const std::exception& error) {
    return error.what();
  }
}

template <class Check>
bool is_passed(Check check) {
  return complaint_of(check).empty();
}

/// The model, and copies that each break one of the checker's rules for a graph.
std::vector<onnx::ModelProto> with_broken_copies(const onnx::ModelProto& model) {
  const auto& whole = model.graph();
  std::vector<onnx::ModelProto> models{model};
  const auto copy = [&] { return models.emplace_back(model).mutable_graph(); };
  *copy()->add_node() = whole.node(0);
  *copy()->add_input() = whole.input(0);
  copy()->mutable_node()->SwapElements(0, whole.node_size() - 1);
  copy()->mutable_node(0)->set_op_type("Unheard");
  copy()->mutable_input(0)->clear_type();
  copy()->mutable_output(0)->clear_type();
  copy()->mutable_output(0)->set_name("undefined");
  if (whole.initializer().empty()) return models;
  *copy()->add_initializer() = whole.initializer(0);
  copy()->mutable_initializer(0)->clear_data_type();
  copy()->add_initializer()->set_data_type(onnx::TensorProto::FLOAT);
  models.emplace_back(model).set_ir_version(3);
  return models;
}

bool passes_whole(onnx::ModelProto model) {
  const onnx::ShapeInferenceOptions strict(/*check_type_val=*/true, /*strict_mode_val=*/1);
  // Our registry adds the inference that ONNX lacks for the first versions of some operators.
  const bool is_early = std::ranges::any_of(model.opset_import(), [](const auto& import) {
    return import.domain().empty() && import.version() < 7;
  });
  const onnx::ISchemaRegistry* registry =
      is_early ? &schema_registry() : onnx::OpSchemaRegistry::Instance();
  return is_passed([&] { onnx::shape_inference::InferShapes(model, registry, strict); });
}

bool passes_in_slices(onnx::ModelProto model, int nodes_per_slice) {
  return is_passed([&] { infer_in_slices(model, nodes_per_slice); });
}

/// Makes the first output's declaration false, which only an unbroken chain of shapes reveals.
onnx::ModelProto with_a_rank_too_many(onnx::ModelProto model) {
  auto& type = *model.mutable_graph()->mutable_output(0)->mutable_type();
  if (type.has_tensor_type()) type.mutable_tensor_type()->mutable_shape()->add_dim();
  return model;
}

}  // namespace

TEST_CASE("the checker says what ONNX's says of the models of all rule tests") {
  int accepted = 0;
  int refused = 0;
  for (const SampleModel& sample : sample_models()) {
    onnx::ModelProto model;
    if (!model.ParseFromString(sample.bytes) || model.graph().node().empty() ||
        model.graph().input().empty() || model.graph().output().empty()) {
      continue;
    }
    CAPTURE(sample.file);
    for (const auto& variant : with_broken_copies(model)) {
      const auto complaint = complaint_of([&] { onnx::checker::check_model(variant); });
      ++(complaint.empty() ? accepted : refused);
      CHECK(complaint_of([&] { run_checker(variant); }) == complaint);
    }
  }
  CHECK(accepted > 100);
  CHECK(refused > 100);
}

TEST_CASE("a subgraph may read what comes before its node, and may not define it again") {
  const auto [body, is_sound] = GENERATE(table<std::string, bool>({
      {"p = Neg(before)", true},
      {"p = Neg(after)", false},
      {"after = Neg(x)\n p = Neg(after)", true},
      {"before = Neg(x)\n p = Neg(x)", false},
  }));
  const auto model = parse_model(fmt::format(R"(<ir_version: 10, opset_import: ["" : 18]>
  g (float[3] x, bool c) => (float[3] y) {{
    before = Relu(x)
    y = If(c) <then_branch = t () => (float[] p) {{ {} }},
               else_branch = e () => (float[] q) {{ q = Abs(x) }}>
    after = Relu(x)
  }})",
                                             body));
  CAPTURE(body);
  CHECK(is_passed([&] { run_checker(model); }) == is_sound);
}

TEST_CASE("a slice knows what inference knew before it") {
  // Each model holds with a 3 for the braces, and not with a 4.
  const std::string graph =
      GENERATE(as<std::string>{},
               R"(g (float[3] x) => (float[{}] y) {{
    a = Relu(x)
    b = Relu(x)
    y = Relu(a)
  }})",
               R"(g (float[6] x) => (float[2, {}] y) <int64[2] s = {{2, 3}}> {{
    a = Relu(x)
    y = Reshape(a, s)
  }})",
               R"(g (float[6] x) => (float[2, {}] y) {{
    s = Constant <value_ints = [2, 3]> ()
    a = Relu(x)
    y = Reshape(a, s)
  }})",
               R"(g (float[3] x, bool c) => (float[{}] y) {{
    a = Relu(x)
    y = If(c) <then_branch = t () => (float[] p) {{ p = Neg(a) }},
               else_branch = e () => (float[] q) {{ q = Abs(a) }}>
  }})",
               R"(g (float[N] x) => (float[3] y) <float[{}] a> {{
    a = Relu(x)
    y = Relu(a)
  }})",
               R"(g (float[3] x, float[{}] unread) => (float[3] y)
    <float[3] unread = {{1, 2, 3}}> {{ y = Relu(x) }})",
               R"(g (float[3] x) => (float[{}] y) {{
    a = local.f(x)
    b = Relu(a)
    c = Relu(b)
    y = local.f(c)
  }}
  <domain: "local", opset_import: ["" : 18]>
  f (v) => (w) {{ w = Neg(v) }})");
  const int size = GENERATE(3, 4);
  CAPTURE(graph, size);
  const auto model = parse_model(R"(<ir_version: 10, opset_import: ["" : 18, "local" : 1]>)" +
                                 fmt::format(fmt::runtime(graph), size));
  REQUIRE(passes_whole(model) == (size == 3));
  CHECK(passes_in_slices(model, 1) == (size == 3));
}

TEST_CASE("slices after a custom operator are as lenient as the whole graph") {
  const auto model = parse_model(R"(<ir_version: 10, opset_import: ["" : 18, "custom" : 1]>
  g (float[3] x) => (float[3] y) {
    a = custom.Op(x)
    b = Relu(a)
    y = Relu(b)
  })");
  REQUIRE(passes_whole(model));
  CHECK(passes_in_slices(model, 1));
}

TEST_CASE("inference in slices agrees with ONNX's on the models of all rule tests") {
  int accepted = 0;
  int refused = 0;
  for (const SampleModel& sample : sample_models()) {
    onnx::ModelProto model;
    if (!model.ParseFromString(sample.bytes) || model.graph().output().empty() ||
        !is_passed([&] { onnx::checker::check_model(model); })) {
      continue;
    }
    CAPTURE(sample.file);
    for (const auto& variant : {model, with_a_rank_too_many(model)}) {
      const bool passes = passes_whole(variant);
      ++(passes ? accepted : refused);
      CHECK(passes_in_slices(variant, 1) == passes);
      CHECK(passes_in_slices(variant, 3) == passes);
    }
  }
  CHECK(accepted > 100);
  CHECK(refused > 100);
}

}  // namespace onnx_fix::testing
