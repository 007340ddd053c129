// Holds each lowering to what ONNX Runtime computes for the operator itself.

#include "passes/lowerings/lowerings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <regex>
#include <set>

#include "lib/graph/infer/infer.h"
#include "passes/rules.h"
#include "passes/targets/profiles.h"
#include "tests/lowerings/samples.h"
#include "tests/support/files.h"
#include "tests/support/model_text.h"
#include "tests/support/runtime.h"
#include "tests/support/text.h"

namespace onnx_fix::testing {
namespace {

class SampleModel {
 public:
  explicit SampleModel(const Sample& sample) {
    static const std::regex input(R"((\w+\[[^\]]*\]) (\w+) ?(.*))");
    std::vector<std::string> declared;
    std::uint32_t seed = 0;
    for (const std::string& text : split(sample.inputs, ";")) {
      std::smatch parts;
      REQUIRE(std::regex_match(text, parts, input));
      declared.push_back(parts.str(1) + " " + parts.str(2));
      std::string type = parts.str(1);
      std::ranges::replace(type, 'N', '3');
      std::ranges::replace(type, 'M', '2');
      feeds_[parts.str(2)] =
          parse_array(type + " " + (parts.str(3).empty() ? "random" : parts.str(3)), ++seed);
    }
    const bool has_two = sample.nodes.find("y, z") != std::string::npos;
    proto_ = parse_model(fmt::format(
        "<ir_version: 10, opset_import: [\"\" : {}]>\ng ({}) => ({}[] y{}) {}{{ {} }}",
        sample.opset, fmt::join(declared, ", "), sample.result_type, has_two ? ", float[] z" : "",
        sample.constants.empty() ? "" : "<" + sample.constants + "> ", sample.nodes));
    const auto original = folder_.write("original.onnx", proto_.SerializeAsString());
    CHECK_NOTHROW(expected_ = run_model(original, feeds_));
  }

  [[nodiscard]] const std::string& op() const { return proto_.graph().node().rbegin()->op_type(); }

  /// Runs the passes on a copy, and checks its numbers if they changed it.
  RunResult repair(const Pipeline& pipeline, const Settings& settings,
                   std::set<std::string>* ops = nullptr) const {
    onnx::ModelProto proto = proto_;
    Model model(proto);
    infer::load(model);
    RunResult result = run_passes(model, pipeline, settings);
    if (result.changed) {
      const auto difference = run_failure(folder_.write("lowered.onnx", proto.SerializeAsString()),
                                          feeds_, expected_, 2e-5);
      CAPTURE(difference);
      CHECK(difference.empty());
    }
    for (const auto& node : proto.graph().node()) {
      if (ops != nullptr) ops->insert(node.op_type());
    }
    return result;
  }

 private:
  TempDir folder_;
  onnx::ModelProto proto_;
  Arrays feeds_;
  Arrays expected_;
};

const Lowering*& lowering_in_hand() {
  static const Lowering* lowering = nullptr;
  return lowering;
}

Outcome apply_lowering(Node node, Rewriter& rw) {
  const bool is_wanted = node.output().name() == "y" || node.is("Identity");
  if (node.role() != Role::original || !is_wanted) return no_match();
  try {
    Site site(node, node.inputs(), rw);
    rw.replace_node(node, lowering_in_hand()->build(site).values);
    return fixed("lowered");
  } catch (const Obstacle&) {
    return no_match();
  }
}

bool is_for(const Lowering& lowering, const std::string& op) {
  return lowering.ops.empty() || std::ranges::count(split(lowering.ops, " "), op) > 0;
}

}  // namespace

TEST_CASE("every lowering gives the results of its operator") {
  const std::vector<Rule> rules{
      {.name = "toy-lowering", .phase = Phase::target, .on_node = apply_lowering}};
  const Pipeline pipeline{rules, passes::lowerings::all(), passes::built_in_profile};
  std::set<const Lowering*> applied;
  for (const Sample& sample : lowering_samples()) {
    CAPTURE(sample.opset, sample.inputs, sample.constants, sample.nodes);
    const SampleModel model(sample);
    for (const Lowering& lowering : pipeline.lowerings) {
      // ONNX's own bodies are not held to our precision, and rule cases cover the copying of them.
      if (lowering.build == passes::lowerings::function_body || !is_for(lowering, model.op()))
        continue;
      CAPTURE(lowering.cost);
      lowering_in_hand() = &lowering;
      if (model.repair(pipeline, {}).changed) applied.insert(&lowering);
    }
  }

  // ONNX Runtime cannot run the originals of these, so rule cases give their numbers.
  using namespace passes::lowerings;
  const std::set<Results (*)(Site&)> elsewhere{function_body,      round_integer, mod_by_fmod,
                                               exp_minus_one,      log_one_plus,  bitwise_of_bool,
                                               non_zero_of_scalar, scatter_mean};
  // These serve one runtime's limit, so their cases in tests/rules run under that target.
  const std::set<Results (*)(Site&)> under_a_target{result_of_nothing,
                                                    first_output_only,
                                                    concat_without_empty,
                                                    fill_of_scalar,
                                                    vector_as_matrix,
                                                    reduce_scalar_as_vector,
                                                    matmul_of_vectors,
                                                    cumulative_sum_by_scalar_axis,
                                                    pow_in_one_type,
                                                    pad_after_slice,
                                                    attention_with_full_mask,
                                                    overwrite_by_count,
                                                    range_by_counting,
                                                    mul_by_counted_size,
                                                    cast_of_constant,
                                                    cast_of_bool,
                                                    cast_by_example,
                                                    cast_past_cast,
                                                    shape_past_cast,
                                                    squeeze_by_fed_axes,
                                                    unsqueeze_by_fed_axes,
                                                    reduce_then_squeeze,
                                                    branch_taken,
                                                    sequence_item,
                                                    sequence_joined,
                                                    resize_by_meant_pixels,
                                                    conv_with_explicit_pads,
                                                    average_pool_after_pad,
                                                    max_pool_indices,
                                                    fill_by_range,
                                                    fused_gemm,
                                                    fused_matmul,
                                                    bias_gelu,
                                                    skip_layer_norm};
  for (const Lowering& lowering : pipeline.lowerings) {
    CAPTURE(lowering.ops, lowering.cost);
    const bool is_tested = applied.contains(&lowering) || elsewhere.contains(lowering.build) ||
                           under_a_target.contains(lowering.build);
    CHECK(is_tested);
  }
}

TEST_CASE("a small accelerator gets only its own operators, or hears what it lacks") {
  const TempDir folder;
  const auto target = passes::load_target(folder.write("chip.toml", R"(
    opset = 13
    operators = ["Add", "And", "Cast", "Concat", "Constant", "Conv", "Div", "Equal", "Erf", "Exp", "Gather", "Identity", "Less",
                 "Log", "MatMul", "Mul", "Not", "ReduceMax", "ReduceSum", "Relu", "Reshape", "Sigmoid", "Slice", "Sqrt", "Sub",
                 "Tanh", "Transpose", "Where"])"));
  std::set<std::string> refused;
  for (const Sample& sample : lowering_samples()) {
    CAPTURE(sample.opset, sample.inputs, sample.constants, sample.nodes);
    std::set<std::string> ops;
    const SampleModel model(sample);
    const auto findings = model.repair(passes::pipeline(), {.target = target}, &ops).findings;
    const auto left = std::ranges::find(findings, false, &Finding::fixed);
    if (left != findings.end()) refused.insert(model.op());
    const bool has_only_its_own = std::ranges::all_of(
        ops, [&](const std::string& op) { return target->operators->contains(op); });
    CAPTURE(ops);
    CHECK(has_only_its_own == (left == findings.end()));
  }
  // The first four have no way without Sin or their own operator. The others need Shape in a sample
  // with dynamic sizes.
  CHECK(refused == std::set<std::string>{"Cos", "Tan", "NonZero", "ScatterElements", "Einsum",
                                         "GatherND", "Split", "Unsqueeze"});
}

}  // namespace onnx_fix::testing
