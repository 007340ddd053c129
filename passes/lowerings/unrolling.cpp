// Branches and sequences whose course is known before the model runs.

#include "passes/lowerings/unrolling.h"

#include <functional>
#include <map>
#include <numeric>

#include "lib/sizes/sizes.h"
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
      const auto condition = known_condition(inputs.front());
      require(condition.has_value(), "its condition is only known at run time");
      return run(node.subgraph(condition == true ? "then_branch" : "else_branch"), {});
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

/// The elements, if they follow from sizes that are numbers. The inference of sizes knows more, but
/// only by taking no size to be 0, and sizes of one name to be equal.
std::optional<Ints> fixed_elements(Value value, int depth) {
  if (auto known = value.ints(); known || !value.producer() || depth == 0) return known;
  const Node node = value.producer();
  const bool reads_shape = node.is("Shape") || node.is("Size");
  for (const Value input : reads_shape ? Values{} : node.inputs()) {
    const bool is_picked_from = (node.is("Gather") || node.is("Slice")) && input == node.input(0) &&
                                input.producer().is("Shape");
    if (input && !is_picked_from && !fixed_elements(input, depth - 1)) return std::nullopt;
  }
  const auto elements = sizes::of(value).elements(value);
  return elements ? sizes::constants_of(*elements) : std::nullopt;
}

/// The items of a sequence. Each is built only when it is asked for, since a thousand nodes may
/// read one each.
struct Items {
  std::int64_t count = 0;
  std::function<Value(std::int64_t)> build;
};

Items split_items(Builder& b, Node split) {
  const Site s(split, split.inputs(), b);
  const auto axis = s.axis(s.integer("axis"));
  const auto cut = [s, axis](std::int64_t start, std::int64_t end) {
    const Expr item = Op("Slice", {s.x, Ints{start}, Ints{end}, Ints{axis}});
    return s.input(1) || s.integer("keepdims") != 0 ? item : item.squeeze({axis});
  };
  const Ints sizes = s.list("split");
  require(std::ranges::all_of(sizes, [](auto size) { return size >= 0 && size <= max_table_size; }),
          "its sizes are out of range");
  if (s.input(1)->rank() == 1) {
    return {std::ssize(sizes), [=](std::int64_t i) -> Value {
              const auto start = std::accumulate(sizes.begin(), sizes.begin() + i, std::int64_t{0});
              return cut(start, start + sizes[static_cast<std::size_t>(i)]);
            }};
  }
  const auto step = sizes.empty() ? 1 : sizes.front();
  const auto length = s.size(axis);
  require(step > 0, "its sizes are out of range");
  return {(length + step - 1) / step,
          [=](std::int64_t i) -> Value { return cut(i * step, std::min((i + 1) * step, length)); }};
}

Items items_of(Builder& b, Value sequence, int depth = 0) {
  constexpr int max_depth = 256;
  const Node source = depth < max_depth ? sequence.producer() : Node{};
  if (source.is("SequenceConstruct")) {
    return {static_cast<std::int64_t>(source.input_count()),
            [=](std::int64_t i) { return source.input(static_cast<std::size_t>(i)); }};
  }
  if (source.is("SequenceEmpty")) return {};
  if (source.is("SplitToSequence")) return split_items(b, source);
  const bool appends = source.is("SequenceInsert") && !source.input(2);
  const bool maps =
      source.is("SequenceMap") && source.input_count() == 1 && source.outputs().size() == 1;
  require(appends || maps, "what its sequence holds is only known at run time");
  Items items = items_of(b, source.input(0), depth + 1);
  if (appends) {
    return {items.count + 1, [source, items = std::move(items)](std::int64_t i) {
              return i < items.count ? items.build(i) : source.input(1);
            }};
  }
  return {items.count, [&b, source, items = std::move(items)](std::int64_t i) {
            const Values results = Unroller(b).run(source.subgraph("body"), {items.build(i)});
            require(results.size() == 1, "its subgraph is malformed");
            return results.front();
          }};
}

}  // namespace

std::optional<bool> known_condition(Value condition) {
  constexpr int depth = 8;
  const auto known = fixed_elements(condition, depth);
  return known && known->size() == 1 ? std::optional(known->front() != 0) : std::nullopt;
}

Results branch_taken(Site& s) { return Unroller(s.b).copy(s.node, s.inputs()); }

Results sequence_item(Site& s) {
  const Ints position = s.list("position");
  const Items items = items_of(s.b, s.x);
  require(position.size() == 1 && position[0] >= -items.count && position[0] < items.count,
          "its position is out of range");
  return items.build((position[0] + items.count) % items.count);
}

Results sequence_joined(Site& s) {
  constexpr std::int64_t most_items = 1024;
  const Items items = items_of(s.b, s.x);
  require(items.count > 0 && items.count <= most_items, "its sequence is empty, or very long");
  const Ints new_axes = s.integer("new_axis") != 0 ? Ints{s.integer("axis")} : Ints{};
  Values parts;
  for (const auto i : counting(0, items.count))
    parts.push_back(s.b.unsqueeze(items.build(i), new_axes));
  return s.b.concat(parts, s.integer("axis"));
}

}  // namespace onnx_fix::passes::lowerings
