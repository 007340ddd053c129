// Holds each lowering to what ONNX Runtime computes for the operator itself.

#include "passes/lowerings/lowerings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <ranges>
#include <regex>
#include <set>

#include "lib/graph/infer/infer.h"
#include "passes/rules.h"
#include "passes/targets/profiles.h"
#include "tests/lowerings/samples.h"
#include "tests/support/files.h"
#include "tests/support/model_text.h"
#include "tests/support/processor.h"
#include "tests/support/runtime.h"
#include "tests/support/text.h"

namespace onnx_fix::testing {
namespace {

/// One way to run a sample.
struct Variant {
  std::string_view name;
  bool is_half = false;
  /// Floats are multiples of a quarter, so that their sums and products need no rounding.
  bool is_round = false;
  char n = '3';
  char m = '2';

  [[nodiscard]] bool is_empty() const { return n == '0' || m == '0'; }
};

constexpr std::array variants{Variant{"float32"}, Variant{.name = "float16", .is_half = true},
                              Variant{.name = "round numbers", .is_round = true},
                              Variant{.name = "N = 0", .n = '0'},
                              Variant{.name = "M = 0", .m = '0'}};

/// ONNX Runtime keeps float32 between the float16 nodes that it has no kernels for, and a GPU
/// rounds. Two nodes in a row that stay in float16 make it round too.
void round_each_result(onnx::GraphProto& graph) {
  const auto nodes = graph.node();
  graph.clear_node();
  for (const auto& node : nodes) {
    const int position = graph.node_size();
    *graph.add_node() = node;
    for (int i = 0; i < node.output_size(); ++i) {
      const std::string& name = node.output(i);
      graph.mutable_node(position)->set_output(i, name + "/exact");
      for (const auto& [from, to] : {std::pair("/exact", "/rounded"), {"/rounded", ""}}) {
        auto& identity = *graph.add_node();
        identity.set_op_type("Identity");
        identity.add_input(name + from);
        identity.add_output(name + to);
      }
    }
  }
}

class SampleModel {
 public:
  SampleModel(const Sample& sample, const Variant& variant) : sample_(sample), variant_(variant) {
    static const std::regex input(R"((\w+(?:\[[^\]]*\])?) (\w+) ?(.*))");
    std::uint32_t seed = 0;
    for (const std::string& text : split(sample.inputs, ";")) {
      std::smatch parts;
      REQUIRE(std::regex_match(text, parts, input));
      declared_.push_back(parts.str(1) + " " + parts.str(2));
      feeds_[parts.str(2)] = feed(with_types(parts.str(1)), parts.str(3), ++seed);
    }
    proto_ = parse(sample.nodes, sample.opset);
  }

  /// Why ONNX Runtime cannot run the original. Empty if it can, and `repair` then expects that.
  std::string run_original() {
    const auto reference =
        sample_.reference.empty() ? proto_ : parse(sample_.reference, std::max(sample_.opset, 18));
    const auto path = folder_.write("original.onnx", reference.SerializeAsString());
    if (variant_.is_empty() &&
        run_failure(path, feeds_, {}, 0, Optimizer::off).starts_with("crashed"))
      return "it crashes";
    try {
      expected_ = run_model(path, feeds_, Optimizer::off);
      return {};
    } catch (const std::exception& error) {
      return error.what();
    }
  }

  [[nodiscard]] std::string op() const {
    const auto& last = *proto_.graph().node().rbegin();
    return last.domain().empty() ? last.op_type() : last.domain() + "::" + last.op_type();
  }

  [[nodiscard]] bool has_finite_inputs() const {
    return std::ranges::all_of(feeds_ | std::views::values, [](const Array& array) {
      return std::ranges::all_of(std::views::iota(std::size_t{0}, array.size()),
                                 [&](std::size_t i) { return std::isfinite(array.at(i)); });
    });
  }

  struct Repaired {
    onnx::ModelProto proto;
    RunResult result;
  };

  [[nodiscard]] Repaired repair(const Pipeline& pipeline, const Settings& settings) const {
    Repaired repaired{proto_};
    Model model(repaired.proto);
    infer::load(model);
    repaired.result = run_passes(model, pipeline, settings);
    return repaired;
  }

  /// Empty if it gives the original's results.
  [[nodiscard]] std::string difference(onnx::ModelProto proto, double tolerance) const {
    if (variant_.is_half) round_each_result(*proto.mutable_graph());
    return run_failure(folder_.write("lowered.onnx", proto.SerializeAsString()), feeds_, expected_,
                       tolerance, Optimizer::off);
  }

 private:
  [[nodiscard]] std::string with_types(const std::string& text) const {
    static const std::regex any(R"(\bfloat\b)");
    static const std::regex single("float32");
    return std::regex_replace(variant_.is_half ? std::regex_replace(text, any, "float16") : text,
                              single, "float");
  }

  /// Given values are repeated along a leading N.
  [[nodiscard]] Array feed(std::string type, const std::string& values, std::uint32_t seed) const {
    const bool repeats = !values.empty() && type.find("[N") != std::string::npos;
    std::ranges::replace(type, 'N', repeats ? '1' : variant_.n);
    std::ranges::replace(type, 'M', variant_.m);
    const Array given = parse_array(type + " " + (values.empty() ? "random" : values), seed);
    Array array{given.dtype, given.shape};
    if (repeats) array.shape.front() = variant_.n - '0';
    for (std::size_t i = 0; i < array.size(); ++i) {
      const auto element = given.at(i % given.size());
      array.append(variant_.is_round ? std::round(element * 4) / 4 : element);
    }
    return array;
  }

  [[nodiscard]] onnx::ModelProto parse(const std::string& nodes, int opset) const {
    const auto mentions = [&](const char* text) { return nodes.find(text) != std::string::npos; };
    const auto types = split(sample_.result_types, " ");
    return parse_model(with_types(fmt::format(
        "<ir_version: 10, opset_import: [\"\" : {}{}{}]>\ng ({}) => ({}[] y{}) {}{{ {} }}{}", opset,
        mentions("com.microsoft") ? ", \"com.microsoft\" : 1" : "",
        mentions("local.") ? ", \"local\" : 1" : "", fmt::join(declared_, ", "), types.front(),
        mentions("y, z") ? ", " + types.back() + "[] z" : "",
        sample_.constants.empty() ? "" : "<" + sample_.constants + "> ", nodes,
        mentions("local.") ? "\n<domain: \"local\", opset_import: [\"\" : 18]>\n"
                             "Twice (a) => (b) { b = Add (a, a) }"
                           : "")));
  }

  const Sample& sample_;
  const Variant& variant_;
  TempDir folder_;
  std::vector<std::string> declared_;
  onnx::ModelProto proto_;
  Arrays feeds_;
  Arrays expected_;
};

struct Trial {
  const Lowering* lowering = nullptr;
  std::string assumption;
};

Trial& trial_in_hand() {
  static Trial trial;
  return trial;
}

Outcome apply_lowering(Graph graph, Rewriter& rw) {
  const Node node = graph.is_main() ? graph.find("y").producer() : Node{};
  if (!node || node.role() != Role::original) return no_match();
  try {
    rw.move_to(node);
    Site site(node, node.inputs(), rw);
    const Values results = trial_in_hand().lowering->build(site).values;
    if (results.size() == 1 && node.output(1).is_used()) return no_match();
    rw.replace_node(node, results);
    trial_in_hand().assumption = site.assumption();
    return fixed("lowered");
  } catch (const Obstacle& obstacle) {
    CHECK(!std::string_view(obstacle.what()).empty());
    return no_match();
  }
}

bool is_for(const Lowering& lowering, const std::string& op) {
  return lowering.ops.empty() || std::ranges::count(split(lowering.ops, " "), op) > 0;
}

double tolerance_of(Fidelity fidelity, const Variant& variant) {
  if (fidelity == Fidelity::exact) return 0;
  if (fidelity == Fidelity::reordered && variant.is_round) return 0;
  return variant.is_half ? 4e-3 : 2e-5;
}

bool has_size(const Sample& sample, char size) {
  return sample.inputs.find(size) != std::string::npos;
}

}  // namespace

TEST_CASE("float16 is rounded after each node of a lowering's test") {
  const Sample sample{18,      "float[1] x {300}", "", "s = Mul (x, x)\n y = Div (s, x)",
                      "float", "y = Identity (x)"};
  SampleModel model(sample, variants[1]);
  REQUIRE(model.run_original().empty());
  const Pipeline no_rules{{}, {}, passes::built_in_profile};
  CHECK(model.difference(model.repair(no_rules, {}).proto, 0).find("is inf") != std::string::npos);
}

TEST_CASE("every lowering is as close to its operator as the table says") {
  const std::vector<Rule> rules{
      {.name = "toy-lowering", .phase = Phase::target, .on_graph = apply_lowering}};
  const Pipeline pipeline{rules, passes::lowerings::all(), passes::built_in_profile};
  std::vector<Sample> samples = lowering_samples();
  std::ranges::move(special_samples(), std::back_inserter(samples));
  std::set<const Lowering*> applied;
  for (const Sample& sample : samples) {
    // A lowering that is for another form in float32 is so in every variant.
    std::vector<const Lowering*> candidates;
    for (const Variant& variant : variants) {
      if (variant.is_empty() && !has_size(sample, variant.n == '0' ? 'N' : 'M')) continue;
      // There ONNX Runtime's own kernels for float16 are too far off to judge by.
      if (is_arm && variant.is_half) continue;
      CAPTURE(sample.opset, sample.inputs, sample.constants, sample.nodes, variant.name);
      SampleModel model(sample, variant);
      const std::string refusal = model.run_original();
      CAPTURE(refusal);
      CHECK((refusal.empty() || variant.is_empty()));
      if (!refusal.empty()) continue;
      const bool is_first = &variant == variants.data();
      for (const Lowering& lowering : pipeline.lowerings) {
        if (is_first ? !is_for(lowering, model.op())
                     : std::ranges::count(candidates, &lowering) == 0)
          continue;
        if (variant.is_round && lowering.fidelity != Fidelity::reordered) continue;
        CAPTURE(lowering.ops, lowering.cost);
        trial_in_hand() = {&lowering};
        const auto [proto, result] = model.repair(pipeline, {});
        if (!result.changed) continue;
        if (is_first) candidates.push_back(&lowering);
        const bool is_estimated = is_arm && model.op() == "Reciprocal";
        const std::string difference = model.difference(
            proto, tolerance_of(is_estimated ? Fidelity::rounds : lowering.fidelity, variant));
        if (difference.empty()) applied.insert(&lowering);
        // Some samples are there to break the conditions that a lowering states.
        const bool is_excused = !trial_in_hand().assumption.empty() &&
                                (!model.has_finite_inputs() || lowering.ops.empty());
        // Another form of the operator may be as foreign to ONNX Runtime as the sample's.
        const bool is_foreign =
            !sample.reference.empty() &&
            std::ranges::count(proto.graph().node(), model.op(), &onnx::NodeProto::op_type) > 0;
        CAPTURE(difference);
        CHECK((difference.empty() || is_excused || is_foreign));
      }
    }
  }
  for (const Lowering& lowering : pipeline.lowerings) {
    CAPTURE(lowering.ops, lowering.cost);
    CHECK(applied.contains(&lowering));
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
    SampleModel model(sample, variants.front());
    REQUIRE(model.run_original().empty());
    const auto [proto, result] = model.repair(passes::pipeline(), {.target = target});
    const std::string difference = result.changed ? model.difference(proto, 2e-5) : "";
    CAPTURE(difference);
    CHECK(difference.empty());
    std::set<std::string> ops;
    for (const auto& node : proto.graph().node()) ops.insert(node.op_type());
    const auto& findings = result.findings;
    const auto left = std::ranges::find(findings, false, &Finding::fixed);
    if (left != findings.end()) refused.insert(model.op());
    const bool has_only_its_own = std::ranges::all_of(
        ops, [&](const std::string& op) { return target->operators->contains(op); });
    CAPTURE(ops);
    CHECK(has_only_its_own == (left == findings.end()));
  }
  // The first four have no way without Sin or their own operator. The others need Shape in a sample
  // with dynamic sizes.
  CHECK(refused ==
        std::set<std::string>{"Cos", "Tan", "NonZero", "ScatterElements", "Flatten", "Split"});
}

}  // namespace onnx_fix::testing
