#include "lib/legalize/site.h"

#include <fmt/format.h>

namespace onnx_fix {

const Schema* Site::schema() const {
  return node.schema() != nullptr ? node.schema() : later_schema(node);
}

int Site::version() const { return schema() != nullptr ? schema()->since_version : 0; }

DType Site::dtype() const {
  require(x->dtype() != DType::unknown, "the type of its input is not known");
  return x->dtype();
}

std::int64_t Site::rank() const {
  if (const auto rank = x->rank()) return *rank;
  throw Obstacle("the rank of its input is not known");
}

std::int64_t Site::axis(std::int64_t given) const {
  require(given >= -rank() && given < rank(), "its axis is out of range");
  return given < 0 ? given + rank() : given;
}

std::int64_t Site::size(std::int64_t axis) const {
  if (const auto size = x->dim(axis); size && *size > 0 && *size <= max_table_size) return *size;
  throw Obstacle(fmt::format("the size of its axis {} is not fixed, or is 0 or very large", axis));
}

std::optional<AttrValue> Site::attribute(std::string_view name) const {
  if (node.has_attr(name)) {
    auto value = node.attr(name);
    require(value.has_value(), fmt::format("the value of {} is not known here", name));
    return value;
  }
  const auto* formal = schema() != nullptr ? schema()->attribute(name) : nullptr;
  return formal != nullptr ? formal->default_value : std::nullopt;
}

Attrs Site::attributes() const {
  Attrs attrs;
  for (const std::string& name : node.attr_names()) attrs.push_back({name, *attribute(name)});
  return attrs;
}

bool Site::may_assume(std::string condition) {
  has_shortcut_ = true;
  if (takes_shortcuts_) assume(std::move(condition));
  return takes_shortcuts_;
}

Ints Site::list(std::string_view name) const {
  const auto position = schema() != nullptr ? schema()->input_position(name) : std::nullopt;
  if (!position) return get<Ints>(name);
  const Value given = input(*position);
  if (!given || given.static_shape() == Ints{0}) return {};
  if (auto elements = given.ints()) return *std::move(elements);
  const std::string_view plural = name == "split" ? "split sizes" : name;
  throw Obstacle(fmt::format("its {} are only known at run time", plural));
}

}  // namespace onnx_fix
