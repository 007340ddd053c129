#pragma once

#include <vector>

#include "lib/compare/locate/layers.h"

namespace onnx_fix::verify {

/// Sets `output_snr_db` for the layers that add most noise. A few large elements can give a layer a
/// good ratio while the rest are ruined, so its own ratio does not tell what it costs. This adds as
/// much noise to the reference, at one layer a run, and looks at the outputs.
void measure_effects(const Side& reference, const DataSet& set, std::vector<Layer>& layers,
                     const VerifySettings& settings);

}  // namespace onnx_fix::verify
