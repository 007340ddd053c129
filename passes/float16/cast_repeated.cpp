// A second conversion to float16 gives its Casts the names that the first one gave.
//   a = Resize(x); a = Cast(a)  ->  a = Resize(x)
//   a = Cast(x); a = Cast(x)    ->  a = Cast(x)

#include "passes/rule.h"

namespace onnx_fix::passes::cast_repeated {
namespace {

bool is_self_cast(Node node) {
  const DType to = dtype_from_onnx(node.int_attr("to").value_or(0));
  return node.is("Cast") && node.output() && node.input(0).name() == node.output().name() &&
         (to == DType::float16 || to == DType::float32);
}

/// Whether an earlier Cast already writes the same value under the same name.
bool is_duplicate(Node node) {
  if (!node.is("Cast") || node.fault() == nullptr || is_self_cast(node)) return false;
  const Node first = node.graph().find(node.output().name()).producer();
  return first != node && first.is("Cast") && first.input(0) == node.input(0) &&
         first.int_attr("to") == node.int_attr("to");
}

/// The nodes that write one name.
struct Writers {
  Nodes casts;
  /// The values that the other nodes write. A consumer of the name may be linked to a Cast's output
  /// instead.
  Values sources;
};

class CastRemover {
 public:
  CastRemover(const Nodes& nodes, Rewriter& rw) : rw_(rw) {
    for (const Node node : nodes) {
      if (is_self_cast(node)) writers_[node.output().name()].casts.push_back(node);
    }
    for (const Node node : nodes) {
      for (const Value output :
           is_self_cast(node) || is_duplicate(node) ? Values{} : node.outputs()) {
        const auto found = writers_.find(output.name());
        if (found != writers_.end()) found->second.sources.push_back(output);
      }
    }
  }

  /// Whether it is clear what the Cast's name stands for.
  [[nodiscard]] bool has_one_source(Node cast) const {
    const Values& sources = writers_.at(cast.output().name()).sources;
    return sources.size() == 1 && sources.front().producer().subgraphs().empty();
  }

  void remove(Node cast) {
    const Value named = cast.graph().find(cast.output().name());
    if (cast.output() != named) {
      drop(cast.output());
      return;
    }
    const Value source = writers_.at(named.name()).sources.front();
    rw_.replace(named, rebuilt(named));
    drop(source);
  }

 private:
  /// If `value` is the output of a Cast to its own name, the matching output of a copy of the node
  /// that really computes it.
  Value rebuilt(Value value) {
    if (!is_self_cast(value.producer()) || !has_one_source(value.producer())) return value;
    const Value source = writers_.at(value.name()).sources.front();
    const Node writer = source.producer();
    const Values outputs = writer.outputs();
    const auto position =
        static_cast<std::size_t>(std::ranges::find(outputs, source) - outputs.begin());
    if (copies_.try_emplace(writer.data()).second) {
      Values inputs;
      for (const Value input : writer.inputs()) inputs.push_back(rebuilt(input));
      rw_.move_to(writer);
      const Node copy = copies_[writer.data()] = rw_.copy(writer, inputs).producer();
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        const bool holds_its_name = writer.graph().find(outputs[i].name()) == outputs[i];
        if (outputs[i] && holds_its_name) rw_.replace(outputs[i], copy.output(i));
      }
    }
    // The copy is missing only in a true cycle.
    const Node copy = copies_[writer.data()];
    return copy ? copy.output(position) : value;
  }

  /// Nothing reads the second value with a name, so replacing it with anything removes its
  /// producer.
  void drop(Value unread) {
    rw_.move_to(unread.producer());
    rw_.replace(unread, rw_.scalar(0, DType::float32));
  }

  Rewriter& rw_;
  std::unordered_map<std::string_view, Writers> writers_;
  std::unordered_map<NodeData*, Node> copies_;
};

Outcome repair(Graph graph, Rewriter& rw) {
  if (!graph.model().may_hold("Cast")) return no_match("there is no Cast");
  const Nodes nodes = graph.nodes();
  Nodes casts = nodes;
  std::erase_if(casts, [](Node node) { return !is_self_cast(node) && !is_duplicate(node); });
  if (casts.empty()) return no_match("no Cast repeats a name");
  CastRemover remover(nodes, rw);
  std::erase_if(casts,
                [&](Node cast) { return is_self_cast(cast) && !remover.has_one_source(cast); });
  if (casts.empty()) return no_match("no single other node writes that name");

  for (const Node cast : casts) remover.remove(cast);
  return fixed("the model was converted to float16 twice, and {} {} a name that is taken",
               casts.size(), casts.size() == 1 ? "Cast writes" : "Casts write")
      .at(casts.front());
}

}  // namespace

Rule rule() {
  return {.name = "cast-repeated",
          .summary = "A second conversion to float16 left Casts that repeat the names of the first",
          .evidence = Evidence::graph_form,
          .on_graph = repair};
}

}  // namespace onnx_fix::passes::cast_repeated
