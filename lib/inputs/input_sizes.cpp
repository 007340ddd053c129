#include "lib/inputs/input_sizes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "lib/platform/error.h"
#include "lib/sizes/samples.h"
#include "lib/sizes/sizes.h"

namespace onnx_fix::verify {
namespace {

bool fits_port(const Ints& dims, const Port& port) {
  const auto fits = [](const Dim& dim, std::int64_t size) {
    return dim.size.value_or(size) == size;
  };
  return !port.element.shape || std::ranges::equal(*port.element.shape, dims, fits);
}

void require_fitting_shapes(const Interface& interface, const InputShapes& given) {
  for (const auto& [name, dims] : given) {
    const Port* port = find_port(interface.inputs, name);
    if (port == nullptr) {
      throw Error(fmt::format("--input-shape names \"{}\", and the model's inputs are {}", name,
                              port_names(interface.inputs)));
    }
    if (!fits_port(dims, *port)) {
      throw Error(fmt::format("--input-shape gives \"{}\" the shape [{}], and the model takes {}",
                              name, fmt::join(dims, ", "), port->element));
    }
  }
  for (const Port& port : interface.inputs) {
    if (port.element.shape || given.contains(port.name)) continue;
    throw Error(
        fmt::format("the rank of \"{0}\" is not declared. Give --input-shape {0}:DIMS", port.name));
  }
}

/// Sets the sizes that the given shapes name. A size that `proposal` makes equal to one of them
/// follows it, since the first proposal is unequal wherever the model allows.
sizes::Assignment with_given_sizes(sizes::Assignment values, const sizes::Assignment& proposal,
                                   const Model& model, const InputShapes& given) {
  sizes::Assignment named;
  for (const auto& [name, dims] : given) {
    const auto declared = sizes::of(model).dims(model.main_graph().find(name));
    for (std::size_t i = 0; declared && i < std::min(dims.size(), declared->size()); ++i) {
      if (proposal.contains((*declared)[i].atom())) named[(*declared)[i].atom()] = dims[i];
    }
  }
  for (const auto& [symbol, proposed] : proposal) {
    for (const auto& [other, size] : named) {
      if (proposal.at(other) == proposed) values[symbol] = size;
    }
  }
  for (const auto& [symbol, size] : named) values[symbol] = size;
  return values;
}

InputShapes shapes_at(const sizes::Assignment& values, const Model& model,
                      const Interface& interface, InputShapes shapes) {
  constexpr std::int64_t any_size = 3;
  for (const Port& port : interface.inputs) {
    if (shapes.contains(port.name)) continue;
    // Sizes are not followed into a sequence or an optional.
    const auto inferred = sizes::of(model).dims(model.main_graph().find(port.name));
    Ints& dims = shapes[port.name];
    for (const Dim& dim : *port.element.shape) {
      const bool is_inferred = inferred && dims.size() < inferred->size();
      const auto size = is_inferred ? (*inferred)[dims.size()].evaluate(values) : dim.size;
      dims.push_back(size.value_or(any_size));
    }
  }
  return shapes;
}

std::vector<sizes::Assignment> proposed_sizes(const Model& model) {
  const sizes::Inference& inference = sizes::of(model);
  auto proposals = sizes::propose_assignments(inference, 4, sizes::Meeting::source_model);
  // A model with a frozen size runs at none of those, so add sizes at which it does run.
  for (auto& values : sizes::propose_assignments(inference, 1, sizes::Meeting::graph)) {
    proposals.push_back(std::move(values));
  }
  if (!proposals.empty()) return proposals;
  // No sizes meet the constraints. A run then shows which node fails.
  sizes::Assignment& values = proposals.emplace_back();
  for (const auto& size : inference.input_sizes()) {
    values.emplace(size.symbol, size.symbol->least + 2 + std::ssize(values));
  }
  return proposals;
}

/// The shapes at which the original runs, for the inputs where the model takes
/// them. A repair of sizes can be held to the original's results only there.
InputShapes shapes_for(SizedModel original, const Interface& interface) {
  InputShapes shapes;
  const auto lacks_rank = [](const Port& port) { return !port.element.shape; };
  const auto runs = sizes::propose_assignments(sizes::of(original.model), 1, sizes::Meeting::graph);
  if (std::ranges::any_of(original.interface.inputs, lacks_rank)) return shapes;
  const sizes::Assignment values = runs.empty() ? sizes::Assignment{} : runs.front();
  for (const auto& [name, dims] : shapes_at(values, original.model, original.interface, {})) {
    const Port* port = find_port(interface.inputs, name);
    if (port != nullptr && fits_port(dims, *port)) shapes.emplace(name, dims);
  }
  return shapes;
}

}  // namespace

std::vector<InputShapes> choose_input_shapes(SizedModel tested, std::optional<SizedModel> original,
                                             const InputShapes& given) {
  require_fitting_shapes(tested.interface, given);
  const std::vector<sizes::Assignment> proposals = proposed_sizes(tested.model);
  std::vector<InputShapes> choices;
  const auto add = [&](const sizes::Assignment& values, const InputShapes& fixed) {
    InputShapes shapes = shapes_at(with_given_sizes(values, proposals.front(), tested.model, fixed),
                                   tested.model, tested.interface, fixed);
    if (std::ranges::count(choices, shapes) == 0) choices.push_back(std::move(shapes));
  };
  for (const sizes::Assignment& values : proposals) add(values, given);
  // Beside a given shape, another input's could break a constraint that both models have.
  if (original && given.empty()) add(proposals.front(), shapes_for(*original, tested.interface));
  return choices;
}

InputShapes with_equal_sizes(InputShapes shapes, const Interface& interface,
                             const InputShapes& given) {
  std::map<std::size_t, std::int64_t> by_axis;
  for (const bool is_given : {true, false}) {
    for (const Port& port : interface.inputs) {
      if (!port.element.shape || given.contains(port.name) != is_given) continue;
      Ints& dims = shapes.at(port.name);
      for (std::size_t axis = 0; axis < dims.size(); ++axis) {
        if ((*port.element.shape)[axis].size) continue;
        const std::int64_t size = by_axis.try_emplace(axis, dims[axis]).first->second;
        if (!is_given) dims[axis] = size;
      }
    }
  }
  return shapes;
}

}  // namespace onnx_fix::verify
