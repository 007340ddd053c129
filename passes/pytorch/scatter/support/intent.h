#pragma once

#include <optional>

#include "passes/support/scatter/scatter.h"

namespace onnx_fix::passes::scatter {

/// What a ScatterElements was meant to do, as far as the user or the exporter says.
struct Intent {
  std::optional<Reduction> reduction;
  std::optional<bool> include_self;
  Evidence evidence = Evidence::graph_form;
  /// The exporter named it after `scatter_reduce`, which does not say which reduction.
  bool is_named_reduce = false;
};

/// --assume takes precedence over the recorded call, and that over the exporter's names.
Intent intent_of(Node node, const Rewriter& rw);

/// Whether the exporter would have written a fill for `include_self=False`, and nothing could have
/// folded it away since.
bool fill_would_show(Node node);

/// Whether it is itself the fill in front of another scatter.
bool is_fill(Node node);

}  // namespace onnx_fix::passes::scatter
