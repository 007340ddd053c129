// Branches and sequences whose course is known before the model runs.

#include <map>

#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::lowerings {
namespace {

/// Copies the nodes of subgraphs to where the builder stands.
class Unroller {
 public:
  explicit Unroller(Builder& b) : b_(b) {}

  Values run(Graph body, const Values& arguments) {
    const Values formals = body.inputs();
    require(body && formals.size() == arguments.size(), "its subgraph is malformed");
    for (std::size_t i = 0; i < formals.size(); ++i) copies_[formals[i].data()] = arguments[i];
    for (const Value stored : body.initializers()) {
      const auto tensor = stored.constant();
      if (!tensor) throw Obstacle("its subgraph holds weights");
      copies_[stored.data()] = b_.constant(*tensor);
    }
    for (const Node node : body.nodes()) {
      const Values results = copy(node, copies_of(node.inputs()));
      for (std::size_t i = 0; i < results.size(); ++i) copies_[node.output(i).data()] = results[i];
    }
    return copies_of(body.outputs());
  }

  Values copy(Node node, const Values& inputs) {
    if (node.is("If") && !inputs.empty()) {
      const Ints condition = inputs.front().ints().value_or(Ints{});
      require(condition.size() == 1, "its condition is only known at run time");
      return run(node.subgraph(condition.front() != 0 ? "then_branch" : "else_branch"), {});
    }
    require(node.subgraphs().empty() && node.schema() != nullptr && node.domain().empty(),
            "its subgraph holds a loop or a call");
    return b_.copy(node, inputs).producer().outputs();
  }

 private:
  [[nodiscard]] Values copies_of(Values values) const {
    for (Value& value : values) {
      const auto found = value ? copies_.find(value.data()) : copies_.end();
      if (found != copies_.end()) value = found->second;
    }
    return values;
  }

  Builder& b_;
  std::map<const ValueData*, Value> copies_;
};

Values split_items(Builder& b, Node split) {
  const Site s(split, split.inputs(), b);
  const auto axis = s.axis(s.integer("axis"));
  Ints sizes = s.list("split");
  constexpr std::int64_t most_items = 1024;
  if (s.input(1).rank() != 1) {
    const auto step = sizes.empty() ? 1 : sizes.front();
    require(step > 0 && s.size(axis) / step <= most_items, "its sequence is very long");
    sizes.assign(static_cast<std::size_t>(s.size(axis) / step), step);
    if (s.size(axis) % step != 0) sizes.push_back(s.size(axis) % step);
  }
  Values items;
  std::int64_t start = 0;
  for (const auto size : sizes) {
    require(size >= 0 && size <= max_table_size, "its sizes are out of range");
    const Value item = b.slice(s.x, b.ints({start}), b.ints({start + size}), {axis});
    items.push_back(s.input(1) || s.integer("keepdims") != 0 ? item : b.squeeze(item, {axis}));
    start += size;
  }
  return items;
}

Values items_of(Builder& b, Value sequence, int depth = 0) {
  constexpr int max_depth = 256;
  const Node source = depth < max_depth ? sequence.producer() : Node{};
  if (source.is("SequenceConstruct")) return source.inputs();
  if (source.is("SequenceEmpty")) return {};
  if (source.is("SplitToSequence")) return split_items(b, source);
  const bool appends = source.is("SequenceInsert") && !source.input(2);
  const bool maps =
      source.is("SequenceMap") && source.input_count() == 1 && source.outputs().size() == 1;
  require(appends || maps, "what its sequence holds is only known at run time");
  Values items = items_of(b, source.input(0), depth + 1);
  if (appends) {
    items.push_back(source.input(1));
    return items;
  }
  for (Value& item : items) {
    const Values results = Unroller(b).run(source.subgraph("body"), {item});
    require(results.size() == 1, "its subgraph is malformed");
    item = results.front();
  }
  return items;
}

}  // namespace

Results branch_taken(Site& s) { return Unroller(s.b).copy(s.node, s.inputs()); }

Results sequence_item(Site& s) {
  const Ints position = s.list("position");
  const Values items = items_of(s.b, s.x);
  const auto count = std::ssize(items);
  require(position.size() == 1 && position[0] >= -count && position[0] < count,
          "its position is out of range");
  return items[static_cast<std::size_t>((position[0] + count) % count)];
}

Results sequence_joined(Site& s) {
  Values items = items_of(s.b, s.x);
  require(!items.empty(), "its sequence is empty");
  if (s.integer("new_axis") != 0) {
    for (Value& item : items) item = s.b.unsqueeze(item, {s.integer("axis")});
  }
  return s.b.concat(items, s.integer("axis"));
}

}  // namespace onnx_fix::passes::lowerings
