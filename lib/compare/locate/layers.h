#pragma once

#include <vector>

#include "lib/compare/comparison.h"
#include "lib/compare/locate/counterparts.h"
#include "lib/compare/settings.h"
#include "lib/instrument/flow.h"

namespace onnx_fix::verify {

/// A value that both models compute, and the nodes since the last such values.
struct Layer {
  Value value;
  Counterpart counterpart;
  /// What these nodes add, measured by giving them the reference's values as their inputs.
  Difference own;
  /// Whether that is more than rounding in the model's precision explains.
  bool is_broken = false;
  Ints reference_dims;
  /// What would be left of the worst output if only this layer added noise, where that was
  /// measured.
  std::optional<double> output_snr_db;
};

/// The layers of the tested model, in order. Both sides are in ONNX Runtime. Throws Error.
std::vector<Layer> measure_layers(const Side& reference, const Side& tested, const DataSet& set,
                                  const Criteria& criteria, const VerifySettings& settings);

/// The first broken layer whose error reaches one of the outputs, or else the one that adds most.
/// Null if there are none.
const Layer* first_to_depart(const std::vector<Layer>& layers, const Flow& flow,
                             const Values& outputs);

/// The steps of a layer.
Nodes nodes_of(const Layer& layer, const std::vector<Layer>& layers, const Flow& flow);

/// Infinite for a layer that adds nothing, and minus that for one that gives NaN or another shape.
double own_snr_db(const Layer& layer);

}  // namespace onnx_fix::verify
