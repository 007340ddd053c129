// On the test data a value leaves float16's range. The nodes that make and read it go to float32.
//   Log(ReduceSum(Exp(x)))  ->  Cast<float16>(Log(ReduceSum(Exp(Cast<float32>(x)))))

#include "passes/rule.h"

#include "lib/legalize/substitute.h"
#include "lib/platform/error.h"
#include "lib/provenance/half_conversion.h"
#include "passes/float16/range_faults.h"

namespace onnx_fix::passes::value_float16_range {
namespace {

using namespace float16;

bool computes_in_float16(Graph graph) {
  return std::ranges::any_of(graph.nodes(), [](Node node) {
    return std::ranges::count(node.outputs(), DType::float16, &Value::dtype) > 0;
  });
}

std::string describe(const RangeFault& fault) {
  return fault.magnitude > 1
             ? fmt::format("reaches {:.3g} on the test data, and float16 ends at 65504",
                           fault.magnitude)
             : fmt::format(
                   "falls to {:.3g} on the test data, which is 0 in float16 and then gives an "
                   "infinity",
                   fault.magnitude);
}

Outcome report_unrepairable(const RangeFault& fault) {
  const bool is_output = fault.value.is_graph_output();
  return cannot_fix("{}; {}", describe(fault),
                    is_output ? "it is a float16 output of the model"
                              : "the node that makes or reads it cannot be widened")
      .hint(is_output ? "convert the model again with keep_io_types=True"
                      : "convert the model again with those nodes in node_block_list")
      .at(fault.value.producer());
}

Outcome repair(Model& model, Rewriter& rw) {
  const Graph graph = model.main_graph();
  if (!rw.settings().measure_values) return no_match("there is no --test-data");
  if (!computes_in_float16(graph)) return no_match("nothing is computed in float16");
  if (std::ranges::any_of(graph.nodes(), [](Node node) { return node.fault() != nullptr; })) {
    return no_match("the model is invalid");
  }

  ValueRanges ranges;
  try {
    ranges = rw.settings().measure_values(model);
  } catch (const Error& error) {
    // If a later repair makes the model run, the next round drops this finding.
    return cannot_fix("the float16 values could not be measured: {}", error.what());
  }

  auto fault = find_overflow(graph, ranges);
  if (const auto underflow = find_underflow(graph, ranges)) {
    if (!fault || fault->region.empty()) fault = underflow;
    fault->region.insert(underflow->region.begin(), underflow->region.end());
  }
  if (!fault) return no_match("every value stays in range");
  if (fault->region.empty()) return report_unrepairable(*fault);

  const std::size_t count = widen(rw, graph, fault->region);
  if (torch::was_exported_in_half(model)) {
    return fixed("{}, as in PyTorch; avoiding that takes {} in float32", describe(*fault),
                 count_nodes(count))
        .as(Severity::warning)
        .unsafe()
        .at(fault->value.producer());
  }
  return fixed("{}; {} widened to float32", describe(*fault), count_nodes(count))
      .at(fault->value.producer());
}

}  // namespace

Rule rule() {
  return {.name = "value-float16-range",
          .summary = "On the test data a float16 value overflows, or a divisor underflows",
          .evidence = Evidence::runtime,
          .changes_results = true,
          .on_model = repair};
}

}  // namespace onnx_fix::passes::value_float16_range
