#pragma once

#include "lib/sizes/inference.h"

// The sizes of a model as it is, for any rule: `sizes::of(value).dim(value, 0)`.

namespace onnx_fix::sizes {

class Sizes : public Inference {
 public:
  explicit Sizes(const Model& model) : Inference(model) { run(); }
};

inline const Sizes& of(const Model& model) { return model.analysis<Sizes>(); }
inline const Sizes& of(Value value) { return of(value.graph().model()); }

/// Whether an input leaves a size open. Without one, a rule about dynamic sizes has nothing to do.
bool has_dynamic_input(const Model& model);

/// Whether a size of the value, or the one along `axis`, is 0 when a mask selects nothing.
bool may_select_nothing(Value value, std::optional<std::int64_t> axis = {});

/// Whether a Reshape gives the same result with and without `allowzero`, for inputs that are not
/// empty.
bool ignores_allowzero(Node reshape);

}  // namespace onnx_fix::sizes
