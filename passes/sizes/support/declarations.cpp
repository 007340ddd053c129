#include "passes/sizes/support/declarations.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace onnx_fix::passes {
namespace {

Shape shape_to_declare(const sizes::Dims& dims, const Shape& declared, bool keeps_names) {
  Shape shape;
  for (const sizes::Size size : dims) {
    const Dim old = declared.size() == dims.size() ? declared[shape.size()] : Dim{};
    if (size.is_constant()) {
      shape.push_back({.size = size.offset()});
    } else if (!size.follows_from_inputs()) {
      shape.push_back({.symbol = old.symbol});
    } else {
      shape.push_back(keeps_names && !old.size ? old : Dim{.symbol = format_as(size)});
    }
  }
  return shape;
}

Type tensor_type(Value value, Shape shape) {
  return {.kind = Type::Kind::tensor, .dtype = value.dtype(), .shape = std::move(shape)};
}

/// Pins a size that --dim names, or whose name is an expression in such sizes.
void pin(Dim& dim, const Settings& settings, std::set<std::string>& names) {
  const auto look_up = [&](std::string_view name) {
    names.emplace(name);
    const auto found = settings.pinned_sizes.find(std::string(name));
    return found == settings.pinned_sizes.end() ? sizes::Size::unknown() : found->second;
  };
  if (dim.size || dim.symbol.empty() || settings.pinned_sizes.empty()) return;
  const sizes::Size named = look_up(dim.symbol);
  const auto size = (named.is_known() ? named : sizes::parse_size(dim.symbol, look_up)).constant();
  if (size >= 0) dim = {.size = size};
}

}  // namespace

std::string redeclare(const Model& model, const sizes::Inference& inference, Rewriter& rw,
                      bool keeps_names) {
  const auto new_shape = [&](Value value) -> std::optional<Shape> {
    const auto& dims = inference.dims(value);
    const auto declared = dims ? value.declared_type() : std::nullopt;
    if (!declared || !declared->shape) return std::nullopt;
    auto shape = shape_to_declare(*dims, *declared->shape, keeps_names);
    return shape != *declared->shape ? std::optional(std::move(shape)) : std::nullopt;
  };
  for (const Graph graph : model.graphs()) {
    for (const Node node : graph.nodes()) {
      for (const Value value : node.outputs()) {
        if (!value.is_graph_output() && new_shape(value)) rw.drop_annotation(value);
      }
    }
  }
  std::string text;
  for (const Value output : model.main_graph().outputs()) {
    auto shape = new_shape(output);
    if (!shape || output.is_graph_input()) continue;
    Type type = tensor_type(output, std::move(*shape));
    type.dtype = output.declared_type()->dtype;
    text += fmt::format("; the output \"{}\" is now {}", output.name(), type);
    rw.declare(output, std::move(type));
  }
  return text;
}

Request requested_shapes(const Model& model, const Settings& settings) {
  Request request;
  std::vector<std::string_view> names;
  for (const Value input : model.main_graph().inputs()) {
    if (input.is_initializer() || input.type().kind != Type::Kind::tensor) continue;
    names.push_back(input.name());
    const auto& own = input.type().shape;
    const auto given = settings.shapes.find(std::string(input.name()));
    auto shape = given != settings.shapes.end() ? given->second : own;
    if (!shape) continue;
    if (own && own->size() != shape->size()) {
      request.problem = fmt::format("--shape gives {} sizes for \"{}\", which is {}", shape->size(),
                                    input.name(), input.type());
    }
    for (Dim& dim : *shape) pin(dim, settings, request.size_names);
    if (shape != own) request.shapes.emplace(input.name(), std::move(*shape));
  }
  for (const auto& [name, shape] : settings.shapes) {
    if (std::ranges::count(names, name) > 0) continue;
    request.problem = fmt::format("--shape names \"{}\", and the model's inputs are \"{}\"", name,
                                  fmt::join(names, "\", \""));
  }
  if (!request.problem.empty()) request.shapes.clear();
  return request;
}

std::string declare_inputs(const Model& model, const sizes::InputShapes& shapes, Rewriter& rw) {
  std::string text;
  for (const Value input : model.main_graph().inputs()) {
    const auto given = shapes.find(std::string(input.name()));
    if (given == shapes.end()) continue;
    const Type type = tensor_type(input, given->second);
    text += fmt::format("{}\"{}\" was {} and is now {}", text.empty() ? "" : "; ", input.name(),
                        input.type(), type);
    rw.declare(input, type);
  }
  return text;
}

bool sets_sizes(const Settings& settings) {
  return !settings.shapes.empty() || !settings.pinned_sizes.empty();
}

bool pins_sizes(const Settings& settings) {
  return !settings.pinned_sizes.empty() ||
         std::ranges::any_of(settings.shapes, [](const auto& entry) {
           return std::ranges::any_of(entry.second,
                                      [](const Dim& dim) { return dim.size.has_value(); });
         });
}

std::vector<std::size_t> misinferred_axes(Value value, const sizes::Inference& inference) {
  const auto& inferred = value.type().shape;
  const auto& real = inference.dims(value);
  std::vector<std::size_t> axes;
  for (std::size_t i = 0; inferred && real && real->size() == inferred->size() && i < real->size();
       ++i) {
    const auto size = (*inferred)[i].size;
    if (size && (*real)[i].is_constant() && (*real)[i] != *size) axes.push_back(i);
  }
  return axes;
}

}  // namespace onnx_fix::passes
