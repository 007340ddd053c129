#pragma once

#include <string>
#include <vector>

#include "lib/report/report.h"

// Where a model loses accuracy, for people. None of the text is escaped.

namespace onnx_fix::report {

/// The layers that add noise: the broken ones in the model's order, and then the costliest first.
std::vector<const Layer*> worst_layers(const std::vector<Layer>& layers);

/// "31.2 dB", "exact", or "lost" where there is NaN or another shape.
std::string decibel_text(double snr_db);
/// Empty where it was not measured.
std::string output_decibel_text(const Layer& layer);
/// "broken", "rounding" or "exact".
std::string_view layer_verdict(const Layer& layer);
/// `MatMul "q" in encoder.layer.0 (model.py:42)`.
std::string layer_place(const Layer& layer);

/// The layers to list, and a heading for them: the worst ones, or all.
struct LayerList {
  std::string heading;
  std::vector<const Layer*> layers;
};
LayerList layers_to_list(const std::vector<Layer>& layers, bool lists_all);

/// The lines of a bar chart of the noise along the model. Empty if there is nothing to see.
std::vector<std::string> loss_chart(const std::vector<Layer>& layers);

}  // namespace onnx_fix::report
