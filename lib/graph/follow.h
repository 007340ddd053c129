#pragma once

#include <unordered_set>

#include "lib/graph/graph.h"

namespace onnx_fix {

/// Visits each value once. `step(value, pending)` adds the values that one leads to.
template <class Step>
void follow_values(Values pending, Step step) {
  std::unordered_set<const ValueData*> seen;
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (value && seen.insert(value.data()).second) step(value, pending);
  }
}

inline void append_values(Values& to, const Values& more) {
  to.insert(to.end(), more.begin(), more.end());
}

}  // namespace onnx_fix
