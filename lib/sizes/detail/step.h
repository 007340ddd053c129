#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/inlined_vector.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "lib/sizes/detail/algebra.h"
#include "lib/sizes/inference.h"

// What the transfer function of one operator works with.

namespace onnx_fix::sizes {

class Step;
using Transfer = void (*)(Step&);

/// A tensor with more elements than this is taken not to hold a shape.
inline constexpr std::int64_t max_elements = 64;

struct Inference::State {
  const Fact& fact(Value value);
  /// The same, with the elements of a constant decoded.
  const Fact& fact_with_elements(Value value);
  /// Stores a fact, with a new symbol of that kind for each unknown size.
  const Fact* keep(Fact fact, Atom::Kind unknown_as = Atom::Kind::opaque);
  Size fresh(Atom::Kind kind, std::int64_t least = 0);
  void require(Requirement requirement);
  void visit(Node node, const Overrides& overrides = {});
  /// Drops the facts of a graph whose inference was given up.
  void forget(Graph graph);

  Graph main;
  Algebra algebra;
  std::deque<Fact> facts;
  absl::flat_hash_map<const ValueData*, const Fact*> by_value;
  /// Stored constants share a fact until their elements are read. Types are interned.
  absl::flat_hash_map<const Type*, const Fact*> constants;
  /// By the address of an operator's interned name.
  absl::flat_hash_map<const char*, Transfer> transfers;
  std::vector<InputSize> input_sizes;
  std::vector<Requirement> requirements;
  /// What the latest visit to a node of the main graph required, repeats included.
  std::vector<Requirement> latest;
  using Side = std::pair<const Polynomial*, std::int64_t>;
  absl::flat_hash_set<std::tuple<Requirement::Kind, Requirement::Cause, Side, Side>> required;
  /// The latest call of a function.
  struct Call {
    std::optional<bool> can_follow;
    std::vector<const Fact*> arguments;
    std::optional<std::vector<const Fact*>> results;
    bool made_symbols = false;
    /// The facts in its body do not hold for every call.
    bool calls_differ = false;
    /// The nodes that the inference did not reach. The facts need not hold for their calls either.
    absl::flat_hash_set<const NodeData*> unvisited;
  };
  absl::flat_hash_set<const GraphData*> entered;
  absl::node_hash_map<const GraphData*, Call> calls;
  /// How many more nodes may be visited in loops and functions. Without a limit, nested ones would
  /// take exponential time.
  std::int64_t budget = 0;
  int depth = 0;
  /// How many of the enclosing graphs may not run.
  int conditions = 0;
  int fresh_symbols = 0;
};

class Step {
 public:
  Step(Inference::State& inference, Node visited, const Overrides& overrides);

  Inference::State& state;
  const Node node;

  [[nodiscard]] std::size_t input_count() const { return inputs_.size(); }
  [[nodiscard]] bool has(std::size_t i) const { return static_cast<bool>(node.input(i)); }
  [[nodiscard]] const Fact& input(std::size_t i) const;
  /// Null if the rank is not known.
  [[nodiscard]] const Dims* dims(std::size_t i) const;
  /// The input with its elements, or null if those are not known.
  [[nodiscard]] const Fact* small(std::size_t i) const;
  /// The elements as whole numbers. If only the length of a vector is known, its elements are
  /// unknown sizes.
  [[nodiscard]] std::optional<Dims> elements(std::size_t i) const;
  [[nodiscard]] std::optional<Ints> ints(std::size_t i) const;
  /// From the attribute of older opsets, or from the input of newer ones.
  [[nodiscard]] std::optional<Dims> operand(std::string_view attribute, std::size_t i) const;
  /// The `axis` attribute counted from the front, if it is in range.
  [[nodiscard]] std::optional<std::size_t> axis(std::size_t rank, std::int64_t by_default) const;
  /// The same for `axes`. Empty if there are none, and nothing if they are not known or not valid.
  [[nodiscard]] std::optional<std::vector<std::size_t>> axes(std::size_t rank, std::size_t i) const;

  void set(Dims dims, std::size_t output = 0);
  void set(Fact fact, std::size_t output = 0);
  /// Gives an output the shape of an input, without its elements.
  void set_like(std::size_t input, std::size_t output = 0);
  /// Gives an output a fact that is already stored.
  void share(const Fact* fact, std::size_t output = 0);
  /// Takes the outputs that were not set from ONNX's own inference.
  void finish();

  void require(Requirement::Kind kind, Size left, Size right,
               Requirement::Cause cause = Requirement::Cause::operand);
  /// Requires two axes to agree, and returns their size.
  Size unify(OperandAxis a, OperandAxis b, Requirement::Kind kind = Requirement::Kind::equal);
  /// The same where a constant operand is a weight.
  void match_weight(OperandAxis a, OperandAxis b);
  /// The shape that the inputs broadcast to, without the last `skipped` axes of each.
  std::optional<Dims> broadcast(std::size_t first, std::size_t count, std::size_t skipped = 0);
  /// The size that two sizes broadcast to.
  Size broadcast_size(Size a, Size b);

 private:
  struct Side {
    Size size;
    OperandAxis place;
  };
  void relate(Requirement::Kind kind, Side a, Side b, bool is_weight);
  [[nodiscard]] bool agrees_with_types() const;
  [[nodiscard]] Size size_from_type(const Dim& dim) const;

  absl::InlinedVector<const Fact*, 4> inputs_;
  const Overrides& overrides_;
  Source source_ = Source::constants;
  absl::InlinedVector<bool, 8> is_set_;
  bool reads_data_ = false;
};

/// The number of elements, if the shape is static and small enough to follow them.
std::optional<std::size_t> small_count(const Dims& dims);
/// The index of the element at `position`, counted in row-major order.
Ints index_at(std::size_t position, const Dims& dims);
/// The position of an index, whose trailing axes are broadcast to `dims`.
std::size_t position_of(const Ints& index, const Dims& dims);

class TransferTable {
 public:
  void add(std::initializer_list<std::string_view> ops, Transfer transfer) {
    for (const auto op : ops) table_[op] = transfer;
  }
  [[nodiscard]] Transfer find(std::string_view op) const {
    const auto found = table_.find(op);
    return found == table_.end() ? nullptr : found->second;
  }

 private:
  absl::flat_hash_map<std::string_view, Transfer> table_;
};

void add_elementwise(TransferTable& table);
void add_reshaping(TransferTable& table);
void add_indexing(TransferTable& table);
void add_windows(TransferTable& table);
void add_layers(TransferTable& table);
void add_control_flow(TransferTable& table);
/// Whether each element of the result follows from the inputs' elements in the same place.
bool is_elementwise(Node node);
const TransferTable& transfer_table();
void follow_call(Step& step);

}  // namespace onnx_fix::sizes
