#pragma once

#include <set>
#include <string>
#include <vector>

#include "lib/rewrite/rewriter.h"
#include "lib/sizes/inference.h"

namespace onnx_fix::passes {

/// After a repair that changes sizes, drops the annotations that `inference` contradicts, and
/// declares the outputs again. With `keeps_names`, a dynamic size keeps the name that it has.
/// Returns what to add to the finding: `; the output "y" is now float32[batch, 3]`.
std::string redeclare(const Model& model, const sizes::Inference& inference, Rewriter& rw,
                      bool keeps_names);

/// The shape that --shape and --dim ask for, for each input whose shape would change. `problem`
/// says why the flags do not fit the model, if they do not.
struct Request {
  sizes::InputShapes shapes;
  std::string problem;
  /// With --dim, the names that the inputs' sizes have or are computed from.
  std::set<std::string> size_names;
};
Request requested_shapes(const Model& model, const Settings& settings);

/// Declares the inputs with these shapes, and returns `"x" is now float32[batch, 3]`.
std::string declare_inputs(const Model& model, const sizes::InputShapes& shapes, Rewriter& rw);

bool sets_sizes(const Settings& settings);
/// Whether a flag gives a number for a size.
bool pins_sizes(const Settings& settings);

/// The axes on which ONNX's inference gives the value another number than runtimes compute.
std::vector<std::size_t> misinferred_axes(Value value, const sizes::Inference& inference);

}  // namespace onnx_fix::passes
