// ONNX's shape inference reads shapes, axes and scales as a model loads, and cannot open a data
// file. ONNX Runtime then refuses the model.
//   Reshape(x, shape in weights.bin)  ->  Reshape(x, Constant(shape))

#include "passes/rule.h"

#include "lib/graph/storage.h"

namespace onnx_fix::passes::shape_tensor_external {
namespace {

/// The inputs, from `first` to `last`, whose elements an operator's inference reads.
struct ReadInputs {
  std::string_view op;
  std::size_t first = 1;
  std::size_t last = first;
};

constexpr auto read_inputs = std::to_array<ReadInputs>({
    {"AffineGrid"},
    {"BlackmanWindow", 0},
    {"CenterCropPad"},
    {"Col2Im", 1, 2},
    {"ConstantOfShape", 0},
    {"DFT", 1, 2},
    {"Expand"},
    {"HammingWindow", 0},
    {"HannWindow", 0},
    {"MelWeightMatrix", 0, 1},
    {"OneHot"},
    {"Pad"},
    {"Pad", 3},
    {"Range", 0, 2},
    {"Reshape"},
    {"Resize", 2, 3},
    {"STFT"},
    {"STFT", 3},
    {"Slice", 1, 4},
    {"Split"},
    {"SplitToSequence"},
    {"Squeeze"},
    {"Tile"},
    {"TopK"},
    {"Unpack"},
    {"Unsqueeze"},
    {"Upsample"},
});

bool is_read_by_inference(const Use& use) {
  if (!use.node.domain().empty()) return false;
  if (use.node.op().starts_with("Reduce")) return use.position == 1;
  // From opset 11 these are a region of interest, and indices that may be negative.
  if ((use.node.is("Resize") && use.position == 1) ||
      (use.node.is("OneHot") && use.position == 0)) {
    return use.node.graph().opset() < 11;
  }
  return std::ranges::any_of(read_inputs, [&](const ReadInputs& read) {
    return use.node.op() == read.op && use.position >= read.first && use.position <= read.last;
  });
}

/// A runtime removes Identity nodes and inlines functions, and then infers again.
bool reaches_inference(const Use& start) {
  std::unordered_set<const ValueData*> seen;
  for (std::vector<Use> pending{start}; !pending.empty();) {
    const Use use = pending.back();
    pending.pop_back();
    if (is_read_by_inference(use)) return true;
    Value passed = use.node.is("Identity") ? use.node.output() : Value{};
    if (const Values formals = use.node.callee().inputs(); use.position < formals.size()) {
      passed = formals[use.position];
    }
    if (!passed || !seen.insert(passed.data()).second) continue;
    for (const Use& next : passed.uses()) pending.push_back(next);
  }
  return false;
}

Outcome repair(Graph graph, Rewriter& rw) {
  Values stored = graph.initializers();
  if (graph.model().may_hold("Constant")) {
    for (const Node node : graph.nodes()) {
      if (node.is("Constant")) stored.push_back(node.output());
    }
  }
  Use first;
  int count = 0;
  for (const Value value : stored) {
    if (value.rank().value_or(2) > 1 || !is_in_data_file(value)) continue;
    auto uses = value.uses();
    std::erase_if(uses, [](const Use& use) { return !reaches_inference(use); });
    const auto tensor = uses.empty() ? std::nullopt : value.constant();
    if (!tensor) continue;
    for (const Use& use : uses) {
      rw.move_to(use.node);
      rw.set_input(use.node, use.position, rw.constant(*tensor));
    }
    if (count++ == 0) first = uses.front();
  }
  if (count == 0) return no_match("shape inference reads no tensor that is in a data file");
  const auto others = count == 1 ? "" : fmt::format(", and {} more like it", count - 1);
  return fixed("shape inference must read \"{}\"{}, and cannot read a data file",
               first.node.input(first.position).name(), others)
      .at(first.node);
}

}  // namespace

Rule rule() {
  return {.name = "shape-tensor-external",
          .summary =
              "A shape, axis or scale is stored in a data file, which shape inference cannot read",
          .on_graph = repair};
}

}  // namespace onnx_fix::passes::shape_tensor_external
