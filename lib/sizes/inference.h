#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lib/graph/model.h"
#include "lib/sizes/requirement.h"

namespace onnx_fix::sizes {

/// What a value's elements depend on.
enum class Source : std::uint8_t { constants, sizes, data };

/// What is known of one value.
struct Fact {
  /// Nothing if the rank is not known. Each size is known, if only as a symbol of its own.
  std::optional<Dims> dims;
  Source source = Source::data;
  /// The elements of a small tensor, each times `denominator`. Some may be unknown.
  std::optional<Dims> elements;
  std::int64_t denominator = 1;
  /// The tensors of a sequence.
  std::vector<const Fact*> items;

  bool operator==(const Fact&) const = default;
};

/// A dynamic size of the model's inputs, and the first place that has it.
struct InputSize {
  const Atom* symbol = nullptr;
  Value input;
  std::size_t axis = 0;
};

/// Shapes to take for some inputs in place of the declared ones, by name.
using InputShapes = std::map<std::string, Shape>;
/// Facts to take for some of a node's inputs in place of the inferred ones, by position.
using Overrides = std::map<std::size_t, Fact>;

/// Symbolic shape inference, one node at a time, so that a rule can try out a repair before it
/// makes it. It reads no annotations. To ask about the model as it is, use `Sizes`.
class Inference {
 public:
  /// Knows the inputs, and no node yet.
  explicit Inference(const Model& model, const InputShapes& shapes = {});
  Inference(const Inference&) = delete;
  Inference& operator=(const Inference&) = delete;
  ~Inference();

  /// Visits every node of the main graph.
  void run();
  /// Infers the node's outputs, through its subgraphs or function. Returns what it requires, until
  /// the next visit.
  const std::vector<Requirement>& visit(Node node, const Overrides& overrides = {});
  void set(Value value, Fact fact);

  /// The fact is empty for a value that was not reached, or on which a function's calls disagree.
  [[nodiscard]] const Fact& fact(Value value) const;
  [[nodiscard]] const std::optional<Dims>& dims(Value value) const { return fact(value).dims; }
  /// The size along an axis, which may be negative.
  [[nodiscard]] Size dim(Value value, std::int64_t axis) const;
  /// The elements of a small tensor of whole numbers, flattened.
  [[nodiscard]] std::optional<Dims> elements(Value value) const;

  [[nodiscard]] const std::vector<InputSize>& input_sizes() const;
  /// Each requirement is listed once, with the first node that has it. Branches that may not run
  /// add none.
  [[nodiscard]] const std::vector<Requirement>& requirements() const;

  struct State;

 private:
  std::unique_ptr<State> state_;
};

/// An axis counted from the front, if it is in range.
std::optional<std::size_t> axis_in(std::int64_t axis, std::size_t rank);
/// Whether the end of a Slice is the largest integer, with which ONNX Runtime runs to the last
/// entry in either direction.
inline bool is_open_end(Size end) { return end == INT64_MAX || end == INT32_MAX; }
/// Nothing unless every size is a number.
std::optional<Ints> constants_of(const Dims& sizes);
/// "[batch, 3, height//2]".
std::string dims_text(const Dims& dims);

}  // namespace onnx_fix::sizes
