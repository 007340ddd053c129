#include "lib/verify/value_ranges.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "lib/graph/detail/data.h"
#include "lib/graph/edit.h"
#include "lib/platform/error.h"
#include "lib/verify/float16.h"
#include "lib/verify/probe.h"
#include "lib/verify/test_data.h"

namespace onnx_fix::verify {
namespace {

void extend_range(ValueRange& range, const Datum& datum) {
  for (const Array& array : datum.arrays) {
    for (std::size_t i = array.is_numeric() ? array.size() : 0; i-- > 0;) {
      const double magnitude = std::abs(array.real(i));
      if (!std::isfinite(magnitude) || magnitude == 0) continue;
      range.largest = std::max(range.largest, magnitude);
      range.smallest_nonzero = std::min(range.smallest_nonzero, magnitude);
    }
  }
}

/// Keeps only the largest and the smallest magnitude, which is all that the range needs.
void keep_extremes(Datum& datum) {
  ValueRange range;
  extend_range(range, datum);
  Array extremes{.dtype = DType::float64, .dims = {2}};
  extremes.push_back(range.largest);
  extremes.push_back(range.smallest_nonzero);
  datum.arrays = {std::move(extremes)};
}

void widen_inputs(DataSet& set) {
  for (Datum& input : set.inputs) {
    for (Array& array : input.arrays) {
      if (array.dtype != DType::float16) continue;
      array.dtype = DType::float32;
      array.bytes = widen_float16_bytes(array.bytes);
    }
  }
}

}  // namespace

ValueRanges measure_value_ranges(Model& model, const VerifySettings& settings) {
  edit::sync_proto(model);
  Interface interface = interface_of(*model.data().proto);
  interface.takes_any_name = true;
  std::vector<DataSet> sets = read_test_data(settings.test_data, interface);
  std::ranges::for_each(sets, widen_inputs);
  std::vector<std::string> names;
  for (const Node node : model.main_graph().nodes()) {
    for (const Value output : node.outputs()) {
      if (output && is_float(output.dtype())) names.emplace_back(output.name());
    }
  }

  VerifySettings with_runtime = settings;
  if (settings.runtime.library.empty()) with_runtime.runtime = find_runtime({});
  const Probe probe(model, std::move(names), Float16::widened);
  Session session = probe.session();
  session.summarize = keep_extremes;
  const Execution execution = session.fetched.empty()
                                  ? Execution{.runs = std::vector<Run>(sets.size())}
                                  : execute(session, sets, with_runtime);
  if (execution.timed_out) throw Error("the model did not finish in time. Raise --verify-timeout");
  if (const auto& error = execution.load_error) {
    throw Error(fmt::format("the model does not load in ONNX Runtime: {}", error->text));
  }
  ValueRanges ranges;
  for (std::size_t i = 0; i < sets.size(); ++i) {
    if (const auto& error = execution.runs[i].error) {
      throw Error(fmt::format("the model does not run on {}: {}", sets[i].label, error->text));
    }
    for (const Datum& value : execution.runs[i].values) extend_range(ranges[value.name], value);
    for (const Datum& input : sets[i].inputs) {
      if (!input.arrays.empty() && is_float(input.arrays.front().dtype)) {
        extend_range(ranges[input.name], input);
      }
    }
  }
  return ranges;
}

}  // namespace onnx_fix::verify
