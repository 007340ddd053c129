#include "passes/sizes/support/pins.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "lib/provenance/exporter.h"
#include "lib/sizes/repeats.h"
#include "lib/sizes/sizes.h"
#include "passes/sizes/support/own_numbers.h"
#include "passes/sizes/support/weights.h"

namespace onnx_fix::passes {

using sizes::Assignment;
using sizes::Dims;
using sizes::Requirement;
using sizes::Size;

namespace {

std::string are_dynamic(Size size) {
  std::vector<std::string_view> names;
  for (const sizes::Atom* symbol : size.symbols()) names.push_back(symbol->name);
  return fmt::format("`{}` {} dynamic", fmt::join(names, "` and `"),
                     names.size() == 1 ? "is" : "are");
}

/// The values that the numbers in a Reshape give to the dynamic sizes in the same places.
Assignment values_by_position(Node reshape, const sizes::Sizes& sizes) {
  const Dims from = sizes.dims(reshape.input(0)).value_or(Dims{});
  const Dims to = sizes.dims(reshape.output()).value_or(Dims{});
  Assignment values;
  for (std::size_t i = 0; i < std::min(from.size(), to.size()); ++i) {
    if (from[i] == to[i]) continue;
    // A 1 on a later axis may be a new axis beside merged ones.
    if (!to[i].is_constant() || (i > 0 && to[i] == 1)) break;
    const auto value = least_reaching(from[i], to[i].offset());
    if (!value) break;
    values.emplace(from[i].symbols().front(), *value);
  }
  return values;
}

/// The example's values for the sizes that a requirement pins, if only one set of them is likely.
Assignment solve(const Requirement& pin, const sizes::Sizes& sizes) {
  Assignment values;
  for (const sizes::Atom* symbol : pin.left.symbols()) values[symbol] = 1;
  if (pin.left.evaluate(values) == pin.right.offset() && values.size() > 1) return values;
  if (const auto value = least_reaching(pin.left, pin.right.offset())) {
    values.begin()->second = *value;
  } else if (pin.node.is("Reshape")) {
    for (const auto& [symbol, found] : values_by_position(pin.node, sizes)) {
      if (values.contains(symbol)) values[symbol] = found;
    }
  }
  if (pin.left.evaluate(values) != pin.right.offset()) {
    for (auto& [symbol, value] : values) value = 0;
  }
  return values;
}

/// The numbers that the graph gives its outputs where those are declared with a size of the inputs,
/// and the annotated values.
Assignment stated_values(const Model& model, const sizes::Sizes& sizes) {
  Assignment values = annotated_values(model);
  for (const Value output : model.main_graph().outputs()) {
    const Shape declared = output.declared_type().value_or(Type{}).shape.value_or(Shape{});
    for (const sizes::InputSize& size : sizes.input_sizes()) {
      const auto named = std::ranges::find(declared, size.symbol->name, &Dim::symbol);
      const auto number = sizes.dim(output, named - declared.begin()).constant();
      if (named != declared.end() && number > 0) values.emplace(size.symbol, *number);
    }
  }
  return values;
}

std::string describe(const Requirement& pin) {
  const auto least = least_reaching(pin.left, pin.right.offset());
  const auto beyond = least_reaching(pin.left, pin.right.offset() + 1);
  std::string where = fmt::format("where {} is {}", pin.left, pin.right);
  if (least && beyond > least)
    where = *beyond - 1 == *least ? fmt::format("for {}", *least)
                                  : fmt::format("for {} to {}", *least, *beyond - 1);
  return fmt::format("{}, but this {} works only {}", are_dynamic(pin.left), pin.node.op(), where);
}

Pin::Kind kind_of(const Requirement& pin, const sizes::Sizes& sizes) {
  if (pin.cause == Requirement::Cause::weight) return Pin::Kind::needed;
  if (!pin.operand)
    return pin.cause == Requirement::Cause::literal ? Pin::Kind::literal : Pin::Kind::needed;
  const Value operand = pin.node.input(pin.operand->input);
  if (is_literal(operand, sizes)) return Pin::Kind::constant;
  const bool is_expanded = pin.right != 1 && repeats_along(sizes, operand, pin.operand->axis);
  if (is_expanded && !is_module_state(operand)) return Pin::Kind::constant;
  return pin.cause == Requirement::Cause::literal ? Pin::Kind::weight : Pin::Kind::needed;
}

/// `x.view(-1, 6, width)` has `batch*length//6` rows. Where those must be `batch`, the length is 6.
std::optional<Requirement> without_shared_sizes(Requirement requirement) {
  if (requirement.kind != Requirement::Kind::equal &&
      requirement.kind != Requirement::Kind::broadcast)
    return std::nullopt;
  if (requirement.left.symbols().size() < requirement.right.symbols().size())
    std::swap(requirement.left, requirement.right);
  const sizes::Atom* quotient = floor_divide(requirement.left, content(requirement.left)).atom();
  if (quotient == nullptr || quotient->kind != sizes::Atom::Kind::floor_divide) return std::nullopt;
  Assignment shared;
  for (const sizes::Atom* symbol : requirement.right.symbols()) {
    if (!exact_quotient(quotient->left, size_of(symbol))) return std::nullopt;
    shared[symbol] = 1 << 10;  // large, so that rounding leaves one value
  }
  Requirement pin{Requirement::Kind::equal, requirement.left.substitute(shared),
                  requirement.right.substitute(shared), Requirement::Cause::literal,
                  requirement.node};
  return pin.left.symbols().size() == 1 && pin.is_pin() ? std::optional(pin) : std::nullopt;
}

void add_declared(const Model& model, const sizes::Sizes& sizes, std::vector<Pin>& pins) {
  for (const Value output : model.main_graph().outputs()) {
    const auto declared = output.declared_type().value_or(Type{}).shape;
    const auto& dims = sizes.dims(output);
    if (!declared || !dims || declared->size() != dims->size() || dims->empty()) continue;
    const auto named = std::ranges::find(sizes.input_sizes(), declared->front().symbol,
                                         [](const auto& size) { return size.symbol->name; });
    // Names are given loosely, and only that of the batch is worth a warning.
    if (named == sizes.input_sizes().end() || named->axis != 0) continue;
    const auto other =
        without_shared_sizes({.left = dims->front(), .right = size_of(named->symbol)});
    if (!other && dims->front().constant() < 1) continue;
    pins.push_back(
        {Pin::Kind::declared, output.producer(),
         other ? solve(*other, sizes) : Assignment{{named->symbol, dims->front().offset()}},
         fmt::format(
             "`{0}` is dynamic, and the output \"{1}\" is declared with it but has the shape {2}",
             named->symbol->name, output.name(), dims_text(*dims))});
  }
}

/// An output of `batch*length//6` rows. A model that cuts a length into windows puts them together
/// again, unless it only returns frames as the rows of a matrix.
std::optional<Pin> absorbed_length(Value output, const sizes::Sizes& sizes) {
  const auto& dims = sizes.dims(output);
  const sizes::Atom* rows = dims && dims->size() > 2 ? dims->front().atom() : nullptr;
  if (rows == nullptr || rows->kind != sizes::Atom::Kind::floor_divide ||
      rows->right.constant() < 2)
    return std::nullopt;
  const auto symbols = rows->left.symbols();
  const auto batch = symbols.size() == 2 ? std::ranges::find(sizes.input_sizes(), symbols[0],
                                                             &sizes::InputSize::symbol)
                                         : sizes.input_sizes().end();
  if (batch == sizes.input_sizes().end() || batch->axis != 0 || !rows->left.follows_from_inputs() ||
      rows->left != size_of(symbols[0]) * size_of(symbols[1]))
    return std::nullopt;
  return Pin{
      Pin::Kind::absorbed,
      output.producer(),
      {{symbols[1], rows->right.offset()}},
      fmt::format(
          "`{}` is dynamic, but the output \"{}\" has the shape {}, which looks right only for {}",
          symbols[1]->name, output.name(), dims_text(*dims), rows->right)};
}

/// The annotation of the first value with a batch axis shows whether the export was static.
std::optional<Pin> annotated_batch(const Nodes& nodes, const sizes::Sizes& sizes) {
  for (const Node node : nodes) {
    const auto declared = node.output().declared_type();
    if (!declared || !declared->shape || node.output().is_graph_output()) continue;
    const auto& dims = sizes.dims(node.output());
    for (std::size_t axis = 0;
         dims && dims->size() == declared->shape->size() && axis < dims->size(); ++axis) {
      const auto named =
          std::ranges::find(sizes.input_sizes(), (*dims)[axis].atom(), &sizes::InputSize::symbol);
      if (named == sizes.input_sizes().end() || named->axis != 0) continue;
      const auto size = (*declared->shape)[axis].size;
      if (size < 1) return std::nullopt;
      return Pin{Pin::Kind::annotated,
                 node,
                 {{named->symbol, *size}},
                 fmt::format("`{}` is dynamic, but the graph was exported for {}",
                             named->symbol->name, *size)};
    }
  }
  return std::nullopt;
}

/// [3*batch, 2, 4] to [1, 6, -1]: the first axes stay, and each row takes in parts of other items.
std::optional<Pin> absorbed_batch(Node reshape, const sizes::Sizes& sizes) {
  const auto& from = sizes.dims(reshape.input(0));
  const auto& to = sizes.dims(reshape.output());
  if (!from || !to || from->size() < 2 || to->size() < 2 || !to->front().is_constant())
    return std::nullopt;
  const Size rows = content(from->front());
  const sizes::Atom* batch = floor_divide(from->front(), rows).atom();
  const auto named = std::ranges::find(sizes.input_sizes(), batch, &sizes::InputSize::symbol);
  const auto target = sizes.elements(reshape.input(1));
  if (named == sizes.input_sizes().end() || named->axis != 0 || !target ||
      target->size() != to->size())
    return std::nullopt;
  const auto open =
      static_cast<std::size_t>(std::ranges::find(*target, Size(-1)) - target->begin());
  if (open == to->size() || !exact_quotient((*to)[open], size_of(batch))) return std::nullopt;
  const Size outer = product(std::span(*to).first(open));
  if (!outer.is_constant() || exact_quotient(rows, outer)) return std::nullopt;
  const Size example = exact_quotient(to->front(), rows).value_or(to->front());
  return Pin{
      Pin::Kind::absorbed,
      reshape,
      {{batch, example.offset()}},
      fmt::format(
          "`{}` is dynamic, but this Reshape turns {} into {}, which looks right only for {}",
          batch->name, dims_text(*from), dims_text(*to), example)};
}

/// torch.export makes a size static if the code reads it as a number. Where its annotations still
/// have the size by name, the numbers in the shapes are the program's own.
bool stayed_symbolic(const Model& model, const sizes::Atom* symbol) {
  const auto names_it = [&](Node node) {
    const Shape declared = node.output().declared_type().value_or(Type{}).shape.value_or(Shape{});
    return !node.output().is_graph_output() && std::ranges::any_of(declared, [&](const Dim& dim) {
      return dim.symbol.find(symbol->name) != std::string::npos;
    });
  };
  return torch::has_traced_shapes(model.main_graph()) &&
         std::ranges::any_of(model.main_graph().nodes(), names_it) &&
         !annotated_values(model).contains(symbol);
}

}  // namespace

Assignment annotated_values(const Model& model) {
  const sizes::Sizes& sizes = sizes::of(model);
  Assignment values;
  for (const Node node : model.main_graph().nodes()) {
    const Value value = node.output();
    const Shape declared = value.declared_type().value_or(Type{}).shape.value_or(Shape{});
    const Dims dims = sizes.dims(value).value_or(Dims{});
    for (std::size_t i = 0; dims.size() == declared.size() && i < dims.size(); ++i) {
      const sizes::Atom* symbol = dims[i].atom();
      if (symbol != nullptr && symbol->kind == sizes::Atom::Kind::input && declared[i].size > 0)
        values.emplace(symbol, *declared[i].size);
    }
  }
  return values;
}

std::vector<Pin> find_pins(const Model& model) {
  const sizes::Sizes& sizes = sizes::of(model);
  std::vector<Pin> pins;
  Assignment known;
  std::optional<Assignment> stated;
  // More would be consequences of these.
  constexpr std::size_t max_pins = 64;
  for (Requirement pin : sizes.requirements()) {
    if (pins.size() == max_pins) break;
    if (!pin.right.is_constant()) pin = without_shared_sizes(pin).value_or(pin);
    if (!pin.node || !pin.is_pin()) continue;
    const Pin::Kind kind = kind_of(pin, sizes);
    const std::string message = describe(pin);
    Assignment values;
    for (const sizes::Atom* symbol : pin.left.symbols()) {
      if (known.contains(symbol)) values[symbol] = known[symbol];
    }
    pin.left = pin.left.substitute(known);
    if (pin.left.symbols().size() > 1 && !stated) stated = stated_values(model, sizes);
    const bool is_stated =
        pin.left.symbols().size() > 1 && pin.left.evaluate(*stated) == pin.right.offset();
    for (const sizes::Atom* symbol : pin.left.symbols()) {
      if (is_stated) values[symbol] = stated->at(symbol);
    }
    if (!pin.left.is_constant()) values.merge(solve(pin, sizes));
    for (const auto& [symbol, value] : values) {
      if (value > 0) known.emplace(symbol, value);
    }
    pins.push_back({kind, pin.node, std::move(values), message, is_stated});
  }
  add_declared(model, sizes, pins);
  const Nodes nodes = model.main_graph().nodes();
  if (auto pin = annotated_batch(nodes, sizes)) pins.push_back(std::move(*pin));
  for (const Node node : nodes) {
    if (auto pin = node.is("Reshape") ? absorbed_batch(node, sizes) : std::nullopt) {
      pins.push_back(std::move(*pin));
      break;
    }
  }
  for (const Value output : model.main_graph().outputs()) {
    if (auto pin = absorbed_length(output, sizes)) pins.push_back(std::move(*pin));
  }
  std::erase_if(pins, [&](const Pin& pin) {
    return !pin.is_required() && std::ranges::all_of(pin.values, [&](const auto& entry) {
      return stayed_symbolic(model, entry.first);
    });
  });
  return pins;
}

}  // namespace onnx_fix::passes
