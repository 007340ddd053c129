#include "lib/sizes/detail/step.h"

#include <algorithm>
#include <utility>

namespace onnx_fix::sizes {

std::optional<std::size_t> axis_in(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) return std::nullopt;
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

std::optional<Ints> constants_of(const Dims& sizes) {
  Ints numbers;
  for (const Size size : sizes) {
    if (!size.is_constant()) return std::nullopt;
    numbers.push_back(size.offset());
  }
  return numbers;
}

std::optional<std::size_t> small_count(const Dims& dims) {
  const auto is_small = [](Size size) {
    return size.is_constant() && size.offset() >= 0 && size.offset() <= max_elements;
  };
  if (!std::ranges::all_of(dims, is_small)) return std::nullopt;
  const Size count = product(dims);
  return is_small(count) ? std::optional(static_cast<std::size_t>(count.offset())) : std::nullopt;
}

Ints index_at(std::size_t position, const Dims& dims) {
  Ints index(dims.size());
  auto rest = static_cast<std::int64_t>(position);
  for (std::size_t i = dims.size(); i-- > 0;) {
    index[i] = rest % dims[i].offset();
    rest /= dims[i].offset();
  }
  return index;
}

std::size_t position_of(const Ints& index, const Dims& dims) {
  std::int64_t position = 0;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    const std::int64_t size = dims[i].offset();
    position = position * size + index[index.size() - dims.size() + i] % size;
  }
  return static_cast<std::size_t>(position);
}

Step::Step(Inference::State& inference, Node visited, const Overrides& overrides)
    : state(inference),
      node(visited),
      overrides_(overrides),
      is_set_(visited.output_count(), false) {
  for (std::size_t i = 0; i < node.input_count(); ++i) {
    const auto given = overrides.find(i);
    const Fact& fact =
        given != overrides.end() ? *state.keep(given->second) : state.fact(node.input(i));
    inputs_.push_back(&fact);
    if (!has(i)) continue;
    source_ = std::max(source_, fact.source);
    reads_data_ |= i > 0 && fact.source == Source::data && !fact.elements;
  }
  if (!node.subgraphs().empty() || node.op().starts_with("Random")) source_ = Source::data;
}

const Fact& Step::input(std::size_t i) const {
  return i < inputs_.size() ? *inputs_[i] : state.fact({});
}

const Dims* Step::dims(std::size_t i) const { return input(i).dims ? &*input(i).dims : nullptr; }

const Fact* Step::small(std::size_t i) const {
  const Fact& fact = overrides_.contains(i) ? input(i) : state.fact_with_elements(node.input(i));
  return fact.elements ? &fact : nullptr;
}

std::optional<Dims> Step::elements(std::size_t i) const {
  if (const Fact* fact = small(i); fact != nullptr && fact->denominator == 1) return fact->elements;
  const auto count = dims(i) != nullptr ? small_count(*dims(i)) : std::nullopt;
  return count ? std::optional(Dims(*count, Size::unknown())) : std::nullopt;
}

std::optional<Ints> Step::ints(std::size_t i) const {
  const auto sizes = elements(i);
  return sizes ? constants_of(*sizes) : std::nullopt;
}

std::optional<Dims> Step::operand(std::string_view attribute, std::size_t i) const {
  const auto numbers = node.ints_attr(attribute);
  return numbers ? Dims(numbers->begin(), numbers->end()) : elements(i);
}

std::optional<std::size_t> Step::axis(std::size_t rank, std::int64_t by_default) const {
  return axis_in(node.int_attr("axis").value_or(by_default), rank);
}

std::optional<std::vector<std::size_t>> Step::axes(std::size_t rank, std::size_t i) const {
  const auto given = node.has_attr("axes") ? node.ints_attr("axes") : has(i) ? ints(i) : Ints{};
  if (!given) return std::nullopt;
  std::vector<std::size_t> positions;
  for (const std::int64_t axis : *given) {
    const auto position = axis_in(axis, rank);
    if (!position || std::ranges::count(positions, *position) > 0) return std::nullopt;
    positions.push_back(*position);
  }
  return positions;
}

void Step::set(Dims dims, std::size_t output) { set(Fact{.dims = std::move(dims)}, output); }

void Step::set(Fact fact, std::size_t output) {
  const Value value = node.output(output);
  if (!value) return;
  fact.source = source_;
  if (fact.dims && !std::ranges::all_of(*fact.dims, &Size::is_known) &&
      value.rank() == std::ssize(*fact.dims) && agrees_with_types()) {
    for (std::size_t i = 0; i < fact.dims->size(); ++i) {
      Size& size = (*fact.dims)[i];
      if (!size.is_known()) size = size_from_type((*value.type().shape)[i]);
    }
  }
  if (fact.source == Source::constants && fact.dims && !constants_of(*fact.dims))
    fact.source = Source::sizes;
  const bool is_from_data = reads_data_ ||
                            (source_ == Source::data && node.is("ConstantOfShape")) ||
                            (source_ == Source::data && node.is("Range"));
  share(state.keep(std::move(fact), is_from_data ? Atom::Kind::data : Atom::Kind::opaque), output);
}

void Step::set_like(std::size_t input, std::size_t output) {
  const Fact& fact = this->input(input);
  if (!fact.dims) return;
  if (fact.source == source_ && !fact.elements) {
    share(&fact, output);
  } else {
    set(*fact.dims, output);
  }
}

void Step::share(const Fact* fact, std::size_t output) {
  if (!node.output(output)) return;
  state.by_value[node.output(output).data()] = fact;
  is_set_[output] = true;
}

// The types describe the graph as it stands, and not a repair that is being tried out.
bool Step::agrees_with_types() const {
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const Value value = node.input(i);
    if (overrides_.contains(i) || (input(i).source != Source::constants && value.constant()))
      return false;
    const auto& shape = value.type().shape;
    if (!shape) continue;
    if (dims(i) == nullptr || dims(i)->size() != shape->size()) return false;
    for (std::size_t axis = 0; axis < shape->size(); ++axis) {
      const auto size = (*shape)[axis].size;
      if (size >= 0 && (*dims(i))[axis] != *size) return false;
    }
  }
  return true;
}

Size Step::size_from_type(const Dim& dim) const {
  if (dim.size) return *dim.size;
  for (std::size_t i = 0; i < inputs_.size() && !dim.symbol.empty(); ++i) {
    const auto& shape = node.input(i).type().shape;
    if (!shape) continue;
    const auto found = std::ranges::find(*shape, dim);
    if (found != shape->end()) return (*dims(i))[static_cast<std::size_t>(found - shape->begin())];
  }
  return Size::unknown();
}

void Step::finish() {
  for (std::size_t output = 0; output < is_set_.size(); ++output) {
    if (is_set_[output]) continue;
    const auto rank = node.output(output).rank();
    // The rank after a Squeeze or an If can depend on the sizes.
    if (rank && agrees_with_types()) {
      set(Dims(static_cast<std::size_t>(*rank), Size::unknown()), output);
    } else {
      set(Fact{}, output);
    }
  }
}

void Step::require(Requirement::Kind kind, Size left, Size right, Requirement::Cause cause) {
  const bool is_symmetric =
      kind == Requirement::Kind::equal || kind == Requirement::Kind::broadcast;
  if (is_symmetric && left.is_constant()) std::swap(left, right);
  state.require({.kind = kind, .left = left, .right = right, .cause = cause, .node = node});
}

void Step::relate(Requirement::Kind kind, Side a, Side b, bool is_weight) {
  using Cause = Requirement::Cause;
  if (a.size == b.size) return;
  if (a.size.is_constant()) std::swap(a, b);
  const Fact& fixed = input(b.place.input);
  // A vector that is broadcast along the last axis, or over an image's channels, is a bias or a
  // scale.
  const std::size_t rank = dims(a.place.input)->size();
  const bool is_per_channel =
      fixed.dims->size() == 1 || (rank >= 4 && a.place.axis == 1 && product(*fixed.dims) == b.size);
  is_weight |= kind == Requirement::Kind::broadcast && is_per_channel &&
               is_float(node.input(b.place.input).dtype());
  Cause cause = is_weight ? Cause::weight : Cause::literal;
  if (fixed.source == Source::data || !b.size.is_constant()) cause = Cause::operand;
  state.require({kind, a.size, b.size, cause, node, b.place});
}

Size Step::unify(OperandAxis a, OperandAxis b, Requirement::Kind kind) {
  const Size first = (*dims(a.input))[a.axis];
  const Size second = (*dims(b.input))[b.axis];
  if (kind == Requirement::Kind::broadcast && (first == 1 || second == 1)) return first * second;
  relate(kind, {first, a}, {second, b}, false);
  if (kind == Requirement::Kind::broadcast) return broadcast_size(first, second);
  return second.is_constant() || !first.follows_from_inputs() ? second : first;
}

void Step::match_weight(OperandAxis a, OperandAxis b) {
  const auto exists = [&](OperandAxis place) {
    return dims(place.input) != nullptr && place.axis < dims(place.input)->size();
  };
  if (!exists(a) || !exists(b)) return;
  relate(Requirement::Kind::equal, {(*dims(a.input))[a.axis], a}, {(*dims(b.input))[b.axis], b},
         true);
}

Size Step::broadcast_size(Size a, Size b) {
  if (a == b || b == 1) return a;
  if (a == 1 || b.is_constant()) return b;
  if (a.is_constant() || a.lower() > 1) return a;
  if (b.lower() > 1) return b;
  // The greater of the two is wrong only for a 0 that meets a 1.
  const auto is_filled = [](Size size) { return size.follows_from_inputs() || size.lower() >= 1; };
  return is_filled(a) && is_filled(b) ? max(a, b) : state.fresh(Atom::Kind::data);
}

std::optional<Dims> Step::broadcast(std::size_t first, std::size_t count, std::size_t skipped) {
  std::size_t rank = 0;
  for (std::size_t i = first; i < first + count; ++i) {
    if (dims(i) == nullptr) return std::nullopt;
    rank = std::max(rank, dims(i)->size());
  }
  Dims result(rank - std::min(rank, skipped), 1);
  for (std::size_t axis = 0; axis < result.size(); ++axis) {
    std::optional<OperandAxis> widest;
    for (std::size_t i = first; i < first + count; ++i) {
      if (axis + dims(i)->size() < rank) continue;
      const OperandAxis place{i, axis + dims(i)->size() - rank};
      const Size size = (*dims(i))[place.axis];
      if (size == 1) continue;
      if (widest) unify(*widest, place, Requirement::Kind::broadcast);
      if (!widest) widest = place;
      result[axis] = broadcast_size(result[axis], size);
    }
  }
  return result;
}

}  // namespace onnx_fix::sizes
