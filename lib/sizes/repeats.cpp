#include "lib/sizes/repeats.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "lib/graph/protos.h"
#include "lib/graph/traits.h"
#include "lib/sizes/detail/step.h"
#include "lib/tensor/proto.h"

namespace onnx_fix::sizes {
namespace {

/// Whether each run of `count` blocks holds one block again and again. It keeps only their hashes.
class BlockComparison {
 public:
  BlockComparison(std::int64_t length, std::int64_t count) : length_(length), count_(count) {}

  bool add(std::uint64_t unit) {
    hash_ = (hash_ ^ unit ^ (hash_ >> 29)) * 0x9e3779b97f4a7c15 + 1;
    if (++seen_ % length_ != 0) return is_same_;
    if ((seen_ / length_ - 1) % count_ == 0) first_ = hash_;
    is_same_ &= std::exchange(hash_, 0) == first_;
    return is_same_;
  }
  [[nodiscard]] bool is_same() const { return is_same_ && seen_ > 0; }

 private:
  std::int64_t length_;
  std::int64_t count_;
  std::int64_t seen_ = 0;
  std::uint64_t hash_ = 0;
  std::uint64_t first_ = 0;
  bool is_same_ = true;
};

bool constant_repeats(Value value, const Dims& dims, std::size_t axis) {
  const auto count = dims[axis].constant().value_or(0);
  const Size inner = product(std::span(dims).subspan(axis + 1));
  const auto bytes = (inner * (bit_width(value.dtype()) / 8)).constant().value_or(0);
  if (count <= 0 || bytes <= 0 || !is_ordinary(value.dtype())) return false;
  if (const auto tensor = value.constant()) {
    BlockComparison blocks(inner.offset(), count);
    for (const auto element : tensor->ints) blocks.add(static_cast<std::uint64_t>(element));
    for (const auto element : tensor->reals) blocks.add(std::bit_cast<std::uint64_t>(element));
    return blocks.is_same();
  }
  const onnx::TensorProto* stored = stored_tensor(value);
  if (stored == nullptr) return false;
  BlockComparison blocks(bytes, count);
  const auto read = [&](std::string_view chunk) {
    return std::ranges::all_of(chunk, [&](unsigned char byte) { return blocks.add(byte); });
  };
  if (stored->data_location() != onnx::TensorProto::EXTERNAL)
    return read(stored->raw_data()) && blocks.is_same();
  const TensorStore* store = store_of(value.graph().model());
  return store != nullptr && store->stream(*stored, read) && blocks.is_same();
}

class RepeatFinder {
 public:
  explicit RepeatFinder(const Inference& inference) : inference_(inference) {}

  bool repeats(Value value, std::size_t axis) {
    const Fact& fact = inference_.fact(value);
    if (--steps_ < 0 || !fact.dims || axis >= fact.dims->size()) return false;
    if ((*fact.dims)[axis] == 1) return true;
    if (fact.source == Source::constants && constant_repeats(value, *fact.dims, axis)) return true;
    const Node node = value.producer();
    return node && node.domain().empty() && follows_from_inputs(node, *fact.dims, axis);
  }

 private:
  /// The same for an input that is broadcast to `dims`.
  bool repeats_when_broadcast(Value input, const Dims& dims, std::size_t axis) {
    const auto& own = inference_.dims(input);
    if (!own || own->size() > dims.size()) return false;
    return axis + own->size() < dims.size() || repeats(input, axis + own->size() - dims.size());
  }

  bool follows_from_inputs(Node node, const Dims& dims, std::size_t axis) {
    if (node.is("ConstantOfShape")) return true;
    const Value x = node.input(0);
    const auto& from = inference_.dims(x);
    if (!from) return false;
    if (node.is("Expand") || node.is("Tile") || node.is("Identity") || node.is("CastLike") ||
        node.is("Slice"))
      return repeats_when_broadcast(x, dims, axis);
    const auto acted_on = axis_in(node.int_attr("axis").value_or(0), from->size());
    if (is_elementwise(node) || node.is("GatherElements") ||
        (node.is("Concat") && acted_on != axis)) {
      return std::ranges::all_of(node.inputs(), [&](Value input) {
        return !input || repeats_when_broadcast(input, dims, axis);
      });
    }
    if (node.is("Transpose")) {
      const auto perm = node.ints_attr("perm");
      return repeats(x, perm ? static_cast<std::size_t>((*perm)[axis]) : dims.size() - 1 - axis);
    }
    if (node.is("Gather") && acted_on) {
      const std::size_t picked = dims.size() + 1 - from->size();
      if (axis < *acted_on) return repeats(x, axis);
      if (axis >= *acted_on + picked) return repeats(x, axis + 1 - picked);
      return repeats(node.input(1), axis - *acted_on) || repeats(x, *acted_on);
    }
    if (has_trait(node, Trait::reshapes)) return repeats_when_reshaped(x, *from, dims, axis);
    const bool maps_rows =
        node.is("MatMul") && axis + 1 < dims.size() && from->size() == dims.size();
    if (maps_rows) return node.input(1).rank() == 2 && repeats(x, axis);
    const auto normalised = axis_in(node.int_attr("axis").value_or(-1), dims.size());
    return node.is("LayerNormalization") && axis < normalised && repeats(x, axis);
  }

  /// Every axis of the input that overlaps this one must repeat.
  bool repeats_when_reshaped(Value x, const Dims& from, const Dims& to, std::size_t axis) {
    const Size begin = product(std::span(to).first(axis));
    const Size end = begin * to[axis];
    Size outer = 1;
    for (std::size_t i = 0; i < from.size(); outer = outer * from[i++]) {
      const bool is_apart = exact_quotient(begin, outer * from[i]) || exact_quotient(outer, end);
      if (!is_apart && !repeats(x, i)) return false;
    }
    return true;
  }

  const Inference& inference_;
  /// Real chains are a few nodes long.
  int steps_ = 256;
};

}  // namespace

bool repeats_along(const Inference& inference, Value value, std::size_t axis) {
  return RepeatFinder(inference).repeats(value, axis);
}

}  // namespace onnx_fix::sizes
