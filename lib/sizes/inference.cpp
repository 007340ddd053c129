#include "lib/sizes/inference.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "lib/sizes/detail/step.h"

namespace onnx_fix::sizes {
namespace {

constinit const Fact nothing_known;

/// Gives the fact a constant's elements, if they are whole numbers or halves, quarters and so on.
void decode_elements(const Tensor& tensor, Fact& fact) {
  if (tensor.dtype == DType::string || is_complex(tensor.dtype)) return;
  if (!is_float(tensor.dtype)) {
    fact.elements = Dims(tensor.ints.begin(), tensor.ints.end());
    return;
  }
  for (std::int64_t denominator = 1; denominator <= 1024; denominator *= 2) {
    Dims elements;
    for (const double real : tensor.reals) {
      const double scaled = real * static_cast<double>(denominator);
      if (scaled == std::floor(scaled) && std::abs(scaled) < 1 << 24)
        elements.emplace_back(static_cast<std::int64_t>(scaled));
    }
    if (elements.size() != tensor.size()) continue;
    fact.elements = std::move(elements);
    fact.denominator = denominator;
    return;
  }
}

/// Whether the size never falls as its symbols grow.
bool never_falls(Size size) {
  if (size.is_constant()) return true;
  return std::ranges::all_of(size.polynomial()->terms, [](const Term& term) {
    const Atom& atom = *term.atoms.front();
    const bool divides_by_size = atom.kind == Atom::Kind::floor_divide && !atom.right.is_constant();
    return term.coefficient > 0 && term.atoms.size() == 1 && !divides_by_size &&
           never_falls(atom.left) && never_falls(atom.right);
  });
}

void read_inputs(Inference::State& state, const InputShapes& shapes) {
  std::map<std::string, Size, std::less<>> named;
  for (const Value input : state.main.inputs()) {
    const auto given = shapes.find(std::string(input.name()));
    const auto shape = given != shapes.end() ? given->second : input.type().shape;
    if (!shape || input.is_stored_constant()) continue;
    Dims dims;
    for (const Dim& dim : *shape) {
      if (dim.size >= 0) {
        dims.emplace_back(*dim.size);
        continue;
      }
      // Some tools write one of these for every size that they do not know.
      const bool has_name =
          !dim.symbol.empty() && dim.symbol != "?" && dim.symbol != "-1" && dim.symbol != "None";
      const auto name =
          has_name ? dim.symbol : fmt::format("{}.shape[{}]", input.name(), dims.size());
      const auto [entry, is_new] = named.try_emplace(name);
      if (is_new) {
        entry->second = state.algebra.symbol(Atom::Kind::input, name, 1);
        state.input_sizes.push_back({entry->second.atom(), input, dims.size()});
      }
      dims.push_back(entry->second);
    }
    // An input with a default is a weight that the exporter left open to be fed.
    const Source source = input.is_initializer() ? Source::constants : Source::data;
    state.by_value[input.data()] = state.keep({.dims = std::move(dims), .source = source});
  }
  const auto look_up = [&](std::string_view name) {
    const auto found = named.find(name);
    return found == named.end() ? Size::unknown() : found->second;
  };
  for (const auto& [name, symbol] : named) {
    const Size stated = parse_size(name, look_up);
    if (!stated.is_constant()) state.require({.left = symbol, .right = stated});
  }
}

}  // namespace

const TransferTable& transfer_table() {
  static const TransferTable table = [] {
    TransferTable all;
    for (const auto add : {add_elementwise, add_reshaping, add_indexing, add_windows, add_layers,
                           add_control_flow}) {
      add(all);
    }
    return all;
  }();
  return table;
}

const Fact& Inference::State::fact(Value value) {
  if (const auto found = by_value.find(value.data()); found != by_value.end())
    return *found->second;
  const bool is_stored =
      value.is_stored_constant() || (value.is_initializer() && !value.is_graph_input());
  if (!is_stored) return nothing_known;
  const Fact*& stored = constants[&value.type()];
  if (stored == nullptr) {
    const auto shape = value.static_shape();
    stored = shape ? keep({.dims = Dims(shape->begin(), shape->end()), .source = Source::constants})
                   : &nothing_known;
  }

  return *stored;
}

const Fact& Inference::State::fact_with_elements(Value value) {
  const Fact& known = fact(value);
  if (known.elements || known.source != Source::constants || !known.dims) return known;
  const auto count = small_count(*known.dims);
  const auto tensor = count ? value.constant() : std::nullopt;
  if (!tensor || tensor->size() != count) return known;
  Fact decoded = known;
  decode_elements(*tensor, decoded);
  return decoded.elements ? *(by_value[value.data()] = keep(std::move(decoded))) : known;
}

const Fact* Inference::State::keep(Fact fact, Atom::Kind unknown_as) {
  if (fact.dims) {
    for (Size& size : *fact.dims) {
      if (!size.is_known() || size.constant().value_or(0) < 0) size = fresh(unknown_as);
    }
  }
  if (fact.elements && (!fact.dims || small_count(*fact.dims) != fact.elements->size()))
    fact.elements.reset();
  if (fact.elements && std::ranges::all_of(*fact.elements, &Size::is_known)) {
    const bool is_constant = std::ranges::all_of(*fact.elements, &Size::is_constant);
    fact.source = is_constant ? Source::constants : Source::sizes;
  }
  return &facts.emplace_back(std::move(fact));
}

Size Inference::State::fresh(Atom::Kind kind, std::int64_t least) {
  const std::string_view stem = kind == Atom::Kind::opaque ? "unknown" : "data";
  return algebra.symbol(kind, fmt::format("{}{}", stem, fresh_symbols++), least);
}

void Inference::State::require(Requirement requirement) {
  using Kind = Requirement::Kind;
  const Size left = requirement.left;
  const Size right = requirement.right;
  if (conditions > 0 || left == right || !left.is_known() || !right.is_known()) return;
  if (requirement.kind == Kind::multiple && exact_quotient(left, right)) return;
  if (requirement.kind == Kind::at_least && (left - right).lower() >= 0) return;

  latest.push_back(requirement);
  const auto side = [](Size size) { return Side(size.polynomial(), size.offset()); };
  if (!required.emplace(requirement.kind, requirement.cause, side(left), side(right)).second)
    return;
  requirements.push_back(requirement);
  // Knowing that a window fits decides many a later min and max.
  if (requirement.kind == Kind::at_least && right.is_constant() && never_falls(left)) {
    if (const auto least = least_reaching(left, right.offset()))
      algebra.raise_least(left.symbols().front(), *least);
  }
}

void Inference::State::visit(Node node, const Overrides& overrides) {
  // A constant gets its fact when a node first reads it.
  if (node.is("Constant")) return;
  Step step(*this, node, overrides);
  const Fault* fault = node.fault();
  const bool is_well_formed =
      fault == nullptr || fault->kind == Fault::Kind::type || fault->kind == Fault::Kind::shape;
  if (is_well_formed && node.callee()) {
    follow_call(step);
  } else if (is_well_formed && node.domain().empty() && node.schema() != nullptr) {
    const auto [entry, is_new] = transfers.try_emplace(node.op().data());
    if (is_new) entry->second = transfer_table().find(node.op());
    if (const Transfer transfer = entry->second) transfer(step);
  }
  step.finish();
}

Inference::Inference(const Model& model, const InputShapes& shapes)
    : state_(std::make_unique<State>()) {
  state_->main = model.main_graph();
  state_->budget = 1 << 16;
  read_inputs(*state_, shapes);
}

Inference::~Inference() = default;

void Inference::run() {
  const Nodes nodes = state_->main.nodes();
  state_->by_value.reserve(nodes.size());
  for (const Node node : nodes) visit(node);
}

const std::vector<Requirement>& Inference::visit(Node node, const Overrides& overrides) {
  constexpr std::int64_t inner_visits_per_node = 32;
  state_->budget += inner_visits_per_node;
  state_->latest.clear();
  state_->visit(node, overrides);
  return state_->latest;
}

void Inference::set(Value value, Fact fact) {
  state_->by_value[value.data()] = state_->keep(std::move(fact));
}

const Fact& Inference::fact(Value value) const {
  if (!state_->calls.empty() && !value.is_stored_constant()) {
    const auto call = state_->calls.find(value.graph().root().data());
    if (call != state_->calls.end() &&
        (call->second.calls_differ || !call->second.unvisited.empty()))
      return nothing_known;
  }
  return state_->fact(value);
}

Size Inference::dim(Value value, std::int64_t axis) const {
  const auto& shape = dims(value);
  const auto position = shape ? axis_in(axis, shape->size()) : std::nullopt;
  return position ? (*shape)[*position] : Size::unknown();
}

std::optional<Dims> Inference::elements(Value value) const {
  if (!dims(value)) return std::nullopt;
  const Fact& known = state_->fact_with_elements(value);
  return known.denominator == 1 ? known.elements : std::nullopt;
}

const std::vector<InputSize>& Inference::input_sizes() const { return state_->input_sizes; }
const std::vector<Requirement>& Inference::requirements() const { return state_->requirements; }

std::string dims_text(const Dims& dims) { return fmt::format("[{}]", fmt::join(dims, ", ")); }

}  // namespace onnx_fix::sizes
