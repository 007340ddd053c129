#pragma once

#include <string>
#include <unordered_map>

#include "lib/graph/model.h"
#include "lib/legalize/discontinuities.h"
#include "lib/legalize/legalizer.h"

namespace onnx_fix {

/// The searches that have failed in a model as it is. One that fails has tried every way, and a
/// network repeats its layers.
struct KnownFailures {
  explicit KnownFailures(const Model& /*model*/) {}

  /// All that a search for this node depends on. Empty if it may also look at the nodes around it.
  static std::string key(Node node, const Profile& profile, const Legalizer::Options& options,
                         const Jumps& jumps);

  std::unordered_map<std::string, Legalized> by_key;
};

}  // namespace onnx_fix
