#pragma once

#include <map>
#include <utility>

#include "lib/rewrite/rewriter.h"
#include "lib/sizes/inference.h"

namespace onnx_fix::passes {

/// Builds the nodes that compute a size from the shapes of the model's inputs, each size once.
class SizeBuilder {
 public:
  SizeBuilder(const sizes::Inference& inference, Rewriter& rw) : inference_(inference), rw_(rw) {}

  /// A vector of one element. The size must follow from the inputs.
  Value size(sizes::Size size);
  Value shape(const sizes::Dims& dims);
  /// Gives a node another shape operand. Entries that stay as they were may depend on anything.
  void set_shape(Node node, std::size_t position, const sizes::Dims& entries);

 private:
  Value atom(const sizes::Atom& atom);
  Value join(const sizes::Dims& entries, Value original);

  const sizes::Inference& inference_;
  Rewriter& rw_;
  std::map<std::pair<const sizes::Polynomial*, std::int64_t>, Value> built_;
};

}  // namespace onnx_fix::passes
