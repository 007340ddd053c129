#include "lib/schema/schema.h"

#include <onnx/defs/schema.h>

#include <algorithm>

#include "lib/schema/operator.h"
#include "lib/schema/schema_registry.h"
#include "lib/tensor/proto.h"

namespace onnx_fix {
namespace {

std::vector<Schema::Formal> to_formals(const std::vector<onnx::OpSchema::FormalParameter>& source) {
  constexpr std::string_view prefix = "tensor(";
  std::vector<Schema::Formal> formals;
  for (const auto& parameter : source) {
    auto& formal = formals.emplace_back(
        Schema::Formal{.name = parameter.GetName(),
                       .type_parameter = parameter.GetTypeStr(),
                       .optional = parameter.GetOption() == onnx::OpSchema::Optional,
                       .variadic = parameter.GetOption() == onnx::OpSchema::Variadic,
                       .homogeneous = parameter.GetIsHomogeneous()});
    for (const auto* type : parameter.GetTypes()) {
      if (!type->starts_with(prefix)) continue;
      const auto element = type->substr(prefix.size(), type->size() - prefix.size() - 1);
      if (const auto dtype = parse_dtype(element)) formal.dtypes.push_back(*dtype);
    }
    std::ranges::sort(formal.dtypes);
  }
  return formals;
}

Schema to_schema(const onnx::OpSchema& source) {
  Schema schema{.since_version = source.SinceVersion(),
                .deprecated = source.Deprecated(),
                .inputs = to_formals(source.inputs()),
                .outputs = to_formals(source.outputs())};
  for (const auto& [name, attribute] : source.attributes()) {
    schema.attributes.push_back(
        {name, attribute.required, decode_attribute(attribute.default_value, nullptr)});
  }
  std::ranges::sort(schema.attributes, {}, &Schema::Attribute::name);
  return schema;
}

const Schema::Formal* formal_at(const std::vector<Schema::Formal>& formals, std::size_t position) {
  if (position < formals.size()) return &formals[position];
  return !formals.empty() && formals.back().variadic ? &formals.back() : nullptr;
}

}  // namespace

bool Schema::Formal::allows(DType dtype) const { return std::ranges::binary_search(dtypes, dtype); }

const Schema::Formal* Schema::input(std::size_t position) const {
  return formal_at(inputs, position);
}

const Schema::Formal* Schema::output(std::size_t position) const {
  return formal_at(outputs, position);
}

std::optional<std::size_t> Schema::input_position(std::string_view name) const {
  const auto found = std::ranges::find(inputs, name, &Formal::name);
  if (found == inputs.end()) return std::nullopt;
  return static_cast<std::size_t>(found - inputs.begin());
}

const Schema::Attribute* Schema::attribute(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

Operator find_operator(std::string_view op, int opset, std::string_view domain) {
  // The cache needs no lock, since a batch runs in processes and not in threads.
  static std::unordered_map<std::string, Operator> by_name;
  static std::unordered_map<const onnx::OpSchema*, Schema> schemas;
  if (is_default_domain(domain)) domain = {};
  std::string key(op);
  key.append(1, '\0').append(domain).append(1, '\0').append(std::to_string(opset));
  const auto [entry, is_new] = by_name.try_emplace(std::move(key));
  if (!is_new) return entry->second;
  const auto* source = schema_registry().GetSchema(std::string(op), opset, std::string(domain));
  if (source == nullptr) return {};
  if (!schemas.contains(source)) schemas.emplace(source, to_schema(*source));
  return entry->second = {source, &schemas.at(source)};
}

const Schema* find_schema(std::string_view op, int opset, std::string_view domain) {
  return find_operator(op, opset, domain).schema;
}

std::optional<int> newest_opset(std::string_view domain) {
  const auto& ranges = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  const auto found = ranges.find(is_default_domain(domain) ? "" : std::string(domain));
  return found == ranges.end() ? std::nullopt : std::optional(found->second.second);
}

}  // namespace onnx_fix
