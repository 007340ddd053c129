#pragma once

#include <map>
#include <utility>

#include "lib/builder/builder.h"
#include "lib/sizes/size.h"

namespace onnx_fix::passes {

/// Writes symbolic sizes in the few operators that compilers follow: Gather from a Shape, scalar
/// arithmetic, Unsqueeze and Concat.
class SizeSpeller {
 public:
  explicit SizeSpeller(Builder& builder) : b_(builder) {}

  /// From here on, these sizes can be read from that tensor. The first to have a size keeps it.
  void offer(Value tensor, const sizes::Dims& dims);

  [[nodiscard]] bool can_spell(sizes::Size size) const;
  [[nodiscard]] bool can_spell_all(const sizes::Dims& dims) const;
  /// An int64 scalar.
  Value scalar(sizes::Size size);
  /// A Concat, even of one constant.
  Value vector(const sizes::Dims& dims);

 private:
  using Key = std::pair<const sizes::Polynomial*, std::int64_t>;
  static Key key_of(sizes::Size size) { return {size.polynomial(), size.offset()}; }
  Value compute(sizes::Size size);

  Builder& b_;
  std::map<Key, std::pair<Value, std::int64_t>> axes_;
  std::map<Key, Value> scalars_;
};

}  // namespace onnx_fix::passes
