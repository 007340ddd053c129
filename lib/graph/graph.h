#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/schema/schema.h"
#include "lib/tensor/attribute.h"
#include "lib/tensor/type.h"

// Read-only handles on a model. They are cheap to copy and may be null. A null handle answers every
// question with nothing, so `node.input(0).producer().is("Cast")` needs no checks on the way.

namespace onnx_fix {

struct GraphData;
struct NodeData;
struct ValueData;
class Graph;
class Model;
class Node;
class Value;
struct Use;
using Values = std::vector<Value>;
using Nodes = std::vector<Node>;

template <class Data>
class Handle {
 public:
  Handle() = default;
  explicit Handle(Data* data) : data_(data) {}
  explicit operator bool() const { return data_ != nullptr; }
  bool operator==(const Handle&) const = default;
  /// The pointer serves as a key for sets and maps. Only lib/graph may dereference it.
  [[nodiscard]] Data* data() const { return data_; }

 private:
  Data* data_ = nullptr;
};

class Value : public Handle<ValueData> {
 public:
  using Handle::Handle;

  [[nodiscard]] std::string_view name() const;
  [[nodiscard]] Graph graph() const;
  /// Null for a graph input or an initializer.
  [[nodiscard]] Node producer() const;
  /// Includes uses inside subgraphs. Being a graph's output does not count as a use.
  [[nodiscard]] std::vector<Use> uses() const;
  /// Whether a node reads it, or a graph returns it.
  [[nodiscard]] bool is_used() const;
  /// The consumer, if there is exactly one use and the value is no graph's output.
  [[nodiscard]] Node only_consumer() const;
  [[nodiscard]] bool is_graph_input() const;
  [[nodiscard]] bool is_graph_output() const;
  [[nodiscard]] bool is_initializer() const;

  /// The type that follows from graph inputs and constants. Annotations can be wrong, so they
  /// supply only the element type, and only for a value that inference cannot reach.
  [[nodiscard]] const Type& type() const;
  [[nodiscard]] DType dtype() const { return type().dtype; }
  [[nodiscard]] std::optional<std::int64_t> rank() const;
  /// The size along an axis, which may be negative.
  [[nodiscard]] std::optional<std::int64_t> dim(std::int64_t axis) const;
  /// The shape, if every size is known.
  [[nodiscard]] std::optional<Ints> static_shape() const;
  /// What the file claims, in a graph's inputs, outputs or value_info.
  [[nodiscard]] std::optional<Type> declared_type() const;

  /// Whether it is an initializer that cannot be fed, or the output of a Constant, of any size.
  [[nodiscard]] bool is_stored_constant() const;
  /// The elements, if they are few and stored, or follow from constants and static shapes.
  [[nodiscard]] std::optional<Tensor> constant() const;
  /// `constant()` of an integer or bool tensor, flattened.
  [[nodiscard]] std::optional<Ints> ints() const;
  /// The number that every element is known to hold, at any size or dynamic shape.
  [[nodiscard]] std::optional<double> uniform() const;
};

/// Why a node is invalid as it stands.
struct Fault {
  enum class Kind : std::uint8_t {
    undefined_input,
    cycle,
    unknown_operator,
    signature,  // inputs, outputs or attributes that the operator does not have
    type,
    shape,
  };
  Kind kind;
  std::string message;
};

/// How a node relates to the model that was exported. Built nodes inherit the recorded call, and
/// only their role tells whether that call still describes them.
enum class Role : std::uint8_t {
  original,
  /// The same computation in another form, as after a step to another opset.
  rewritten,
  /// It takes the place of a node whose result was wrong.
  corrected,
  /// A part of a repair that stands for no node of the export.
  helper,
};

class Node : public Handle<NodeData> {
 public:
  using Handle::Handle;

  [[nodiscard]] std::string_view op() const;
  /// Empty for ONNX's own domain, however the file spells it.
  [[nodiscard]] std::string_view domain() const;
  /// Whether this is that operator of ONNX's own domain.
  [[nodiscard]] bool is(std::string_view op) const;
  [[nodiscard]] std::string_view name() const;
  [[nodiscard]] Graph graph() const;
  [[nodiscard]] const Schema* schema() const;
  [[nodiscard]] const Fault* fault() const;

  /// Null past the end, and for an omitted optional.
  [[nodiscard]] Value input(std::size_t position) const;
  [[nodiscard]] Value output(std::size_t position = 0) const;
  [[nodiscard]] std::size_t input_count() const;
  [[nodiscard]] std::size_t output_count() const;
  [[nodiscard]] Values inputs() const;
  [[nodiscard]] Values outputs() const;

  // A reference to the caller's attribute is resolved if all calls give it the same value.
  [[nodiscard]] bool has_attr(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> attr_names() const;
  [[nodiscard]] std::optional<AttrValue> attr(std::string_view name) const;
  [[nodiscard]] std::optional<std::int64_t> int_attr(std::string_view name) const;
  [[nodiscard]] std::optional<float> float_attr(std::string_view name) const;
  [[nodiscard]] std::optional<std::string> string_attr(std::string_view name) const;
  [[nodiscard]] std::optional<Ints> ints_attr(std::string_view name) const;
  /// The `axes`, from the attribute or from the constant input of that name. The list is empty if
  /// the node has none, and absent if they are only known at run time.
  [[nodiscard]] std::optional<Ints> axes() const;

  [[nodiscard]] Graph subgraph(std::string_view attribute) const;
  [[nodiscard]] std::vector<Graph> subgraphs() const;
  /// The body of the model-local function that this node calls.
  [[nodiscard]] Graph callee() const;

  /// Empty where the key is absent.
  [[nodiscard]] std::string_view metadata(std::string_view key) const;
  [[nodiscard]] Role role() const;
  /// Whether it still computes what the exporter wrote: it is original, or merely rewritten.
  [[nodiscard]] bool is_as_exported() const { return role() <= Role::rewritten; }
  /// Whether that rule built this node or one that it replaces, in this run or an earlier one.
  [[nodiscard]] bool built_by(std::string_view rule) const;
  /// The node that this one stands for in the input file; itself unless a rule built it.
  [[nodiscard]] Node origin() const;
};

struct Use {
  Node node;
  std::size_t position = 0;
};

/// The main graph, a subgraph or a function's body.
class Graph : public Handle<GraphData> {
 public:
  using Handle::Handle;

  [[nodiscard]] Model& model() const;
  [[nodiscard]] std::string_view name() const;
  [[nodiscard]] bool is_main() const;
  [[nodiscard]] bool is_function() const;
  /// The node that holds this subgraph.
  [[nodiscard]] Node owner() const;
  /// The main graph or function that this graph is, or is nested in.
  [[nodiscard]] Graph root() const;
  /// The graph's place, for messages: `If "gate"/then_branch`. Empty for the main graph.
  [[nodiscard]] std::string scope() const;
  /// Whether it is, or lies in, a branch that a constant condition never takes.
  [[nodiscard]] bool is_unreachable() const;
  /// The version of a domain in force here; empty if it is not imported.
  [[nodiscard]] std::optional<int> opset(std::string_view domain = "") const;

  /// Producers before consumers, whatever the order in the file.
  [[nodiscard]] Nodes nodes() const;
  /// Whether the file has them in such an order, counting what subgraphs capture.
  [[nodiscard]] bool is_sorted() const;
  [[nodiscard]] Values inputs() const;
  [[nodiscard]] Values outputs() const;
  [[nodiscard]] Values initializers() const;
  /// The value that a name means here, looking outward through enclosing graphs.
  [[nodiscard]] Value find(std::string_view name) const;
  [[nodiscard]] std::string_view metadata(std::string_view key) const;
};

/// A node's name, or its first output's if it has none.
std::string_view display_name(Node node);
/// For an operator that the node's opset does not have yet, the first later definition that has
/// the node's attributes. Null if there is none.
const Schema* later_schema(Node node);
/// The nodes that call a function. None for any other graph.
Nodes calls_of(Graph function);

}  // namespace onnx_fix
