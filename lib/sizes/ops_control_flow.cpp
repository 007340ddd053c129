// Subgraphs, calls of functions, and sequences.

#include <algorithm>

#include "lib/sizes/detail/step.h"

namespace onnx_fix::sizes {
namespace {

using Facts = std::vector<const Fact*>;

/// The facts of the graph's outputs. Nothing once the budget is spent.
std::optional<Facts> run_graph(Inference::State& state, Graph graph, const Facts& arguments,
                               bool may_not_run) {
  constexpr int max_depth = 64;
  if (!graph || state.depth > max_depth || state.budget <= 0) return std::nullopt;
  const Nodes nodes = graph.nodes();
  const Values inputs = graph.inputs();
  // The first run of each graph costs no budget, since the file's size bounds the number of graphs.
  if (!state.entered.insert(graph.data()).second) state.budget -= std::ssize(nodes) + 1;
  for (std::size_t i = 0; i < inputs.size(); ++i)
    state.by_value[inputs[i].data()] = i < arguments.size() ? arguments[i] : &state.fact({});
  ++state.depth;
  state.conditions += may_not_run ? 1 : 0;
  for (const Node node : nodes) state.visit(node);
  state.conditions -= may_not_run ? 1 : 0;
  --state.depth;
  Facts results;
  for (const Value output : graph.outputs()) results.push_back(&state.fact_with_elements(output));
  return results;
}

/// What holds for a value that may be either. `condition` is 1 where it is the first.
Fact either(const Fact& a, const Fact& b, Size condition = Size::unknown()) {
  if (a == b) return a;
  if (!a.dims || !b.dims || a.dims->size() != b.dims->size()) return {};
  Fact result{.dims = a.dims};
  for (std::size_t i = 0; i < a.dims->size(); ++i)
    (*result.dims)[i] = choose(condition, (*a.dims)[i], (*b.dims)[i]);
  return result;
}

void branch(Step& step) {
  const auto given = step.elements(0);
  const Size condition = given && given->size() == 1 ? given->front() : Size::unknown();
  const auto run = [&](std::string_view name) {
    return run_graph(step.state, step.node.subgraph(name), {}, !condition.is_constant());
  };
  const auto first = run(condition == 0 ? "else_branch" : "then_branch");
  const auto second = condition.is_constant() ? first : run("else_branch");
  if (!first || !second || first->size() != second->size()) return;
  for (std::size_t i = 0; i < first->size(); ++i) {
    const Atom::Kind kind =
        step.input(0).source == Source::data ? Atom::Kind::data : Atom::Kind::opaque;
    step.share(step.state.keep(either(*(*first)[i], *(*second)[i], condition), kind), i);
  }
}

/// Whether the loop's body returns a condition that is always true.
bool runs_to_the_end(Step& step, Graph body) {
  Value next = body.outputs().front();
  if (next.producer().is("Identity")) next = next.producer().input(0);
  return !step.has(1) ||
         (step.ints(1) == Ints{1} && (next == body.inputs()[1] || next.ints() == Ints{1}));
}

// A carried size that the body changes gets a symbol of its own, and the body runs again.
void loop(Step& step) {
  Inference::State& state = step.state;
  const Graph body = step.node.subgraph("body");
  if (step.input_count() < 2 || body.inputs().size() != step.input_count()) return;
  const std::size_t carried = step.input_count() - 2;
  Facts arguments(2, state.keep({.dims = Dims{}}));
  arguments[1] = state.keep({.dims = step.has(1) ? step.input(1).dims : Dims{}});
  for (std::size_t i = 0; i < carried; ++i)
    arguments.push_back(state.keep({.dims = step.input(i + 2).dims}));

  std::vector<const Atom*> varying;
  std::optional<Facts> results;
  for (bool has_changed = true; has_changed;) {
    results = run_graph(state, body, arguments, true);
    if (!results || results->size() <= carried) return state.forget(body);
    has_changed = false;
    for (std::size_t i = 0; i < carried; ++i) {
      const auto& before = arguments[i + 2]->dims;
      const auto& after = (*results)[i + 1]->dims;
      Fact widened{.dims =
                       before && after && before->size() == after->size() ? before : std::nullopt};
      for (std::size_t axis = 0; widened.dims && axis < widened.dims->size(); ++axis) {
        Size& size = (*widened.dims)[axis];
        if (size == (*after)[axis] || std::ranges::count(varying, size.atom()) > 0) continue;
        size = state.fresh(Atom::Kind::opaque);
        varying.push_back(size.atom());
      }
      has_changed |= widened.dims != before;
      arguments[i + 2] = state.keep(std::move(widened));
    }
  }
  for (std::size_t i = 0; i < carried; ++i) step.share(arguments[i + 2], i);
  const auto limit = step.elements(0);
  const Size turns =
      limit && limit->size() == 1 && limit->front().is_known() && runs_to_the_end(step, body)
          ? max(limit->front(), 0)
          : state.fresh(Atom::Kind::data);
  for (std::size_t i = carried; i + 1 < results->size(); ++i) {
    auto dims = (*results)[i + 1]->dims;
    if (!dims) continue;
    dims->insert(dims->begin(), turns);
    step.set(std::move(*dims), i);
  }
}

/// Whether a function's body sees the same attributes in every call.
bool calls_share_attributes(Graph function) {
  const Nodes calls = calls_of(function);
  return std::ranges::all_of(calls, [&](Node call) {
    const auto names = call.attr_names();
    return names == calls.front().attr_names() && std::ranges::all_of(names, [&](const auto& name) {
             return call == calls.front() ||
                    (call.attr(name) && call.attr(name) == calls.front().attr(name));
           });
  });
}

void split_to_sequence(Step& step) {
  const Dims* x = step.dims(0);
  const auto axis = x != nullptr ? step.axis(x->size(), 0) : std::nullopt;
  auto sizes = step.has(1) ? step.elements(1) : Dims{1};
  if (!axis || !sizes) return;
  if (!step.has(1) || step.dims(1)->empty()) {
    const Size chunk = sizes->front();
    const auto count = small_count({ceil_divide((*x)[*axis], chunk)}).value_or(0);
    if (count == 0) return;
    sizes->assign(count, chunk);
    sizes->back() = (*x)[*axis] - chunk * (static_cast<std::int64_t>(count) - 1);
  }
  Fact sequence;
  for (const Size size : *sizes) {
    Dims dims = *x;
    dims[*axis] = size;
    if (!step.has(1) && step.node.int_attr("keepdims") == 0)
      dims.erase(dims.begin() + static_cast<std::ptrdiff_t>(*axis));
    sequence.items.push_back(step.state.keep({.dims = std::move(dims)}));
  }
  step.set(std::move(sequence));
}

void sequence_at(Step& step) {
  const auto& items = step.input(0).items;
  const auto position = step.ints(1);
  if (!position || position->size() != 1) return;
  if (const auto index = axis_in(position->front(), items.size())) step.share(items[*index]);
}

void sequence_construct(Step& step) {
  Fact sequence;
  for (std::size_t i = 0; i < step.input_count(); ++i) sequence.items.push_back(&step.input(i));
  step.set(std::move(sequence));
}

}  // namespace

void Inference::State::forget(Graph graph) {
  for (const Value input : graph.inputs()) by_value.erase(input.data());
  for (const Node node : graph.nodes()) {
    for (const Value output : node.outputs()) by_value.erase(output.data());
    for (const Graph subgraph : node.subgraphs()) forget(subgraph);
    if (node.callee()) calls[node.callee().data()].calls_differ = true;
  }
}

void follow_call(Step& step) {
  const Graph function = step.node.callee();
  Inference::State::Call& call = step.state.calls[function.data()];
  if (!call.can_follow) {
    call.can_follow = calls_share_attributes(function);
    for (const Node caller : calls_of(function)) call.unvisited.insert(caller.data());
  }
  call.unvisited.erase(step.node.data());
  Facts arguments;
  for (std::size_t i = 0; i < step.input_count(); ++i)
    arguments.push_back(step.small(i) != nullptr ? step.small(i) : &step.input(i));
  const bool is_repeat =
      call.results &&
      std::ranges::equal(arguments, call.arguments, [](auto* a, auto* b) { return *a == *b; });
  // A size that depends on data needs a new symbol in each call.
  if (!is_repeat || call.made_symbols) {
    call.calls_differ |= call.results.has_value();
    const int symbols_before = step.state.fresh_symbols;
    call.results =
        *call.can_follow ? run_graph(step.state, function, arguments, false) : std::nullopt;
    call.arguments = std::move(arguments);
    call.made_symbols = step.state.fresh_symbols != symbols_before;
    call.calls_differ |= !call.results;
  }
  for (std::size_t i = 0; call.results && i < call.results->size(); ++i)
    step.share((*call.results)[i], i);
}

void add_control_flow(TransferTable& table) {
  table.add({"If"}, branch);
  table.add({"Loop"}, loop);
  table.add({"SplitToSequence"}, split_to_sequence);
  table.add({"SequenceAt"}, sequence_at);
  table.add({"SequenceConstruct"}, sequence_construct);
}

}  // namespace onnx_fix::sizes
