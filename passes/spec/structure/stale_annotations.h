#pragma once

#include <string>
#include <vector>

#include "lib/graph/annotations.h"
#include "lib/rewrite/rule.h"

// Where a declared and an inferred type disagree, annotation-stale handles the declarations that
// are surely wrong, and annotation-disputed those where the computation may be wrong.

namespace onnx_fix::passes::structure {

struct Contradictions {
  std::vector<Annotation> stale;
  std::vector<Annotation> disputed;
};
Contradictions find_contradictions(Model& model);

/// Drops an entry of value_info, and corrects a graph's input or output.
void correct(const Annotation& annotation, Rewriter& rw);

/// `"y" is declared as float32[6] and is float32[2, 3] (and 2 more)`. Each changed output of the
/// model is named, and never only counted.
std::string describe(const std::vector<Annotation>& annotations);

}  // namespace onnx_fix::passes::structure
