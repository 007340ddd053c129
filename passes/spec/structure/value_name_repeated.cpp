// Converters of frameworks that work in place write one name several times. A node then reads the
// last value that was written before it.
//   a = Relu(x); a = Add(a, x); y = Neg(a)  ->  a = Relu(x); b = Add(a, x); y = Neg(b)

#include "passes/rule.h"

#include "lib/graph/names.h"

namespace onnx_fix::passes::value_name_repeated {
namespace {

/// The node of `graph` that is `node`, or holds it in a subgraph.
Node holder_in(Graph graph, Node node) {
  while (node && node.graph() != graph) node = node.graph().owner();
  return node;
}

/// Whether an enclosing graph has defined the name by the time that this subgraph runs.
bool hides_outer_value(Value value) {
  const Node owner = value.graph().owner();
  const Value outer = owner ? owner.graph().find(value.name()) : Value{};
  return outer.is_graph_input() || outer.is_initializer() ||
         comes_before(outer.producer(), holder_in(outer.graph(), owner));
}

/// Whether two nodes plainly compute the same.
bool are_twins(Node a, Node b) {
  return a && a.op() == b.op() && a.domain() == b.domain() && a.inputs() == b.inputs() &&
         a.subgraphs().empty() && a.attr_names() == b.attr_names() &&
         std::ranges::all_of(a.attr_names(), [&](const std::string& name) {
           return a.attr(name) && a.attr(name) == b.attr(name);
         });
}

/// Gives each reader of a name the last value written before it. `writes` are in order, and every
/// reader is linked to the first. Returns whether a write is lost that a reader may have meant.
bool relink(const Values& writes, Rewriter& rw) {
  const Value first = writes.front();
  std::vector<bool> is_read(writes.size());
  std::vector<Use> early;
  for (const Use& use : first.uses()) {
    const Node reader = holder_in(first.graph(), use.node);
    const auto next = std::partition_point(writes.begin() + 1, writes.end(), [&](Value write) {
      return comes_before(write.producer(), reader);
    });
    const auto latest = static_cast<std::size_t>(next - writes.begin()) - 1;
    is_read[latest] = true;
    if (latest == 0) {
      early.push_back(use);
    } else {
      rw.set_input(use.node, use.position, writes[latest]);
    }
  }
  if (first.is_graph_output()) {
    rw.move_to(writes.back().producer());
    rw.replace(first, rw.op("Identity", {writes.back()}));
    for (const Use& use : early) rw.keep_reading(use, first);
  } else if (first.producer()) {
    // The annotation may describe any of the writes.
    rw.drop_annotation(first);
  }
  if (!first.is_used()) return false;
  for (std::size_t k = 0; k + 1 < writes.size(); ++k) {
    if (!is_read[k] && !are_twins(writes[k].producer(), writes[k + 1].producer())) return true;
  }
  return false;
}

Outcome repair(Graph graph, Rewriter& rw) {
  if (!graph.is_sorted()) return no_match("the file's order does not show which value is read");
  std::map<std::string_view, Values> writes;
  Values renamed;
  for (const Node node : graph.nodes()) {
    for (const Value output :
         node.fault() != nullptr || graph.owner() ? node.outputs() : Values{}) {
      if (!output) continue;
      const Value first = graph.find(output.name());
      if (first != output)
        writes.try_emplace(first.name(), Values{first}).first->second.push_back(output);
      if (first != output || hides_outer_value(output)) renamed.push_back(output);
    }
  }
  if (renamed.empty()) return no_match("each name is written once");

  for (const Value value : renamed) rw.make_name_unique(value);
  Value disputed;
  for (const auto& [name, values] : writes) {
    const Value first = values.front();
    if (first.is_graph_output() && !first.producer()) {
      return cannot_fix("\"{}\" is given to the graph, overwritten, and returned under that name",
                        name)
          .at(values.back().producer())
          .hint("give the output a name of its own");
    }
    if (relink(values, rw)) disputed = values.back();
  }
  if (disputed) {
    return fixed("\"{}\" is written again before it is read, so its readers may mean either value",
                 disputed.name())
        .at(disputed.producer())
        .by(Evidence::guess)
        .hint("each node then reads the last value that was written before it")
        .unsafe();
  }
  return fixed("the name \"{}\" is written more than once{}", renamed.front().name(),
               renamed.size() > 1 ? fmt::format(" ({} writes repeat a name)", renamed.size()) : "")
      .at(renamed.front().producer());
}

}  // namespace

Rule rule() {
  return {.name = "value-name-repeated",
          .summary = "Two values have the same name",
          .on_graph = repair};
}

}  // namespace onnx_fix::passes::value_name_repeated
