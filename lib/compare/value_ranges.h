#pragma once

#include "lib/compare/settings.h"
#include "lib/graph/model.h"
#include "lib/io/model_file.h"
#include "lib/tensor/value_range.h"

namespace onnx_fix::verify {

/// Runs the model as it now stands in memory on the inputs of `settings.test_data`, with float16
/// computed in float32. Gives, by name, the range of each float input and each float value that a
/// node of the main graph computes. No repair may be half built. Throws Error if there is no
/// runtime, the data does not fit, or the model does not run.
ValueRanges measure_value_ranges(Model& model, io::ModelFile& file, const VerifySettings& settings);

}  // namespace onnx_fix::verify
