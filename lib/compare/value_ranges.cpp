#include "lib/compare/value_ranges.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "lib/compare/value_stream.h"
#include "lib/data/test_data.h"
#include "lib/graph/edit.h"
#include "lib/platform/error.h"

namespace onnx_fix::verify {
namespace {

void extend_ranges(ValueRanges& ranges, const std::vector<Datum>& values) {
  for (const Datum& value : values) {
    for (const Array& array : value.arrays) {
      if (!is_float(array.dtype) || !array.is_numeric()) continue;
      ValueRange& range = ranges[value.name];
      for (std::size_t i = array.size(); i-- > 0;) {
        const double magnitude = std::abs(array.real(i));
        if (!std::isfinite(magnitude) || magnitude == 0) continue;
        range.largest = std::max(range.largest, magnitude);
        range.smallest_nonzero = std::min(range.smallest_nonzero, magnitude);
      }
    }
  }
}

}  // namespace

ValueRanges measure_value_ranges(Model& model, io::ModelFile& file,
                                 const VerifySettings& settings) {
  edit::sync_proto(model);
  Interface interface = interface_of(file.proto());
  interface.takes_any_name = true;
  std::vector<DataSet> sets = read_test_data(settings.test_data, interface);
  const Runtime& found = settings.onnxruntime;
  Runner runner(found.source.empty() ? find_onnxruntime({}) : found, settings.seconds);
  ValueRanges ranges;
  for (DataSet& set : sets) {
    widen_float16(set.inputs);
    extend_ranges(ranges, set.inputs);
    ValueStream stream({model, file}, runner, std::move(set.inputs), Float16::widened);
    try {
      while (!stream.upcoming().empty()) extend_ranges(ranges, stream.next());
    } catch (const Error& error) {
      throw Error(fmt::format("the model does not run on {}: {}", set.label, error.what()));
    }
  }
  return ranges;
}

}  // namespace onnx_fix::verify
