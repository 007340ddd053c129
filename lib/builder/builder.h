#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lib/graph/function_body.h"

namespace onnx_fix {

/// Builds nodes, each typed at once and in the form that the graph's opset wants. They take their
/// names and source metadata from the anchor. Nodes that end up unused are dropped.
class Builder {
 public:
  Builder(Graph graph, Node anchor, std::string_view rule);

  /// Builds beside another node from here on. A rule that works on a whole graph or model calls
  /// this first.
  void move_to(Node anchor);
  /// Builds in a graph with no anchor, as for a graph's inputs and outputs.
  void move_to(Graph graph);
  [[nodiscard]] int opset() const;
  [[nodiscard]] Graph graph() const { return graph_; }

  /// Any operator of ONNX's own domain. A null input is an omitted optional.
  Value op(std::string_view op, const Values& inputs, const Attrs& attrs = {});
  Node node(std::string_view op, const Values& inputs, const Attrs& attrs, std::size_t outputs);
  /// Copies a node that has no subgraphs, with other leading inputs and with `attrs` set over its
  /// own.
  Value copy(Node node, const Values& leading_inputs, const Attrs& attrs = {});

  /// The node in another form: one operator that computes the same outputs from these inputs.
  Node copy_as(Node node, std::string_view op, const Values& inputs, const Attrs& attrs);

  Value constant(const Tensor& tensor);
  /// An initializer with a Constant's elements. Null where there can be none: in a function, and
  /// before IR version 4.
  Value initializer(Node constant);
  Value scalar(double number, DType dtype);
  /// An int64 scalar, and an int64 vector.
  Value integer(std::int64_t number);
  Value ints(const Ints& elements);
  /// A tensor of one number. `shape` is an int64 vector.
  Value full(Value shape, double number, DType dtype);

  /// Builds nothing if the value has that type.
  Value cast(Value value, DType to);
  Value shape(Value value) { return op("Shape", {value}); }
  /// The size along one axis, as a vector of one element.
  Value dim(Value value, std::int64_t axis);
  /// A 0 in `shape` is a size of zero where the opset can say so (from 14).
  Value reshape(Value value, Value shape);
  Value flatten(Value value) { return op("Reshape", {value, ints({-1})}); }
  Value squeeze(Value value, const Ints& axes);
  Value unsqueeze(Value value, const Ints& axes);
  /// Any Reduce operator. An empty `axes` reduces all axes.
  Value reduce(std::string_view op, Value value, const Ints& axes, bool keepdims);
  Value slice(Value value, Value starts, Value ends, const Ints& axes);
  Value concat(const Values& parts, std::int64_t axis = 0);
  Value add(Value a, Value b) { return op("Add", {a, b}); }
  Value sub(Value a, Value b) { return op("Sub", {a, b}); }
  Value mul(Value a, Value b) { return op("Mul", {a, b}); }
  Value div(Value a, Value b) { return op("Div", {a, b}); }
  Value equal(Value a, Value b) { return op("Equal", {a, b}); }
  Value less(Value a, Value b) { return op("Less", {a, b}); }
  Value where(Value condition, Value a, Value b) { return op("Where", {condition, a, b}); }

  /// An If. Each function builds its branch and returns the results.
  Values branch(Value condition, const std::function<Values()>& then_branch,
                const std::function<Values()>& else_branch);
  /// A Loop that runs while a bool scalar holds. `body` gets the carried values, which must keep
  /// their rank, and returns the next condition followed by the next carried values.
  Values loop(Value condition, const Values& carried,
              const std::function<Values(const Values&)>& body);

  /// A copy of a function's body, in place of a call of it on these inputs.
  Inlined inline_body(Graph body, Node call, const Values& inputs);

  // Revising what was built, for the legalizer.

  /// The built nodes, including those that were pruned. Its size serves as a `mark` for `prune` and
  /// `roll_back`.
  [[nodiscard]] const Nodes& built() const { return built_; }
  /// The node that `copy` or `copy_as` was given; null for any other node.
  [[nodiscard]] Node source_of(Node copy) const;
  /// Removes a built node, whose readers get `results` instead.
  void substitute(Node node, const Values& results);
  /// What has been substituted for a value, or else the value itself.
  [[nodiscard]] Value resolved(Value value) const;
  /// Removes the nodes, from that mark on, that `roots` do not need, and sorts the others.
  void prune(std::size_t mark, const Values& roots);
  /// Frees all the nodes from that mark on.
  void roll_back(std::size_t mark);
  /// Takes back all that was built, and the names that it was given.
  void discard();

 protected:
  [[nodiscard]] std::string_view rule() const { return rule_; }
  /// Gives the nodes their order and names by a walk from `roots`. Compilers evaluate the arguments
  /// of `add(f(x), g(x))` in either order, and the model must not show which.
  void arrange(const Values& roots);
  /// Removes the new initializers that nothing reads.
  void drop_unread_initializers();

 private:
  Node start(std::string_view op, const Values& inputs, std::size_t outputs);
  Value with_axes(std::string_view op, Value value, const Ints& axes, Attrs attrs);
  void sort_built(std::size_t mark, const Values& roots);
  void fill(Graph subgraph, const std::function<Values()>& build);

  Graph graph_;
  Node anchor_;
  std::string_view rule_;
  Nodes built_;
  Values initializers_;
  /// For each initializer, the number of nodes that were built before it.
  std::vector<std::size_t> initializer_marks_;
  std::uint64_t first_name_;
  std::map<const NodeData*, Node> sources_;
  std::map<const ValueData*, Value> substitutes_;
  std::vector<std::pair<Tensor, Value>> constants_;
};

}  // namespace onnx_fix
