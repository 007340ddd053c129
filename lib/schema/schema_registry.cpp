#include "lib/schema/schema_registry.h"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <string_view>
#include <unordered_map>

#include "lib/schema/early_inference.h"
#include "lib/schema/inference_guards.h"
#include "lib/schema/schema.h"

// ONNX's own registry builds every schema on first use, which takes longer than repairing a small
// model. This one calls the same builders, but only for the operators that are asked for.

namespace onnx {
#define SCHEMA(domain, version, op) class ONNX_OPERATOR_SET_SCHEMA_CLASS_NAME(domain, version, op);
#include "schemas.def"
#undef SCHEMA
}  // namespace onnx

namespace onnx_fix {
namespace {

struct SchemaBuilder {
  std::string_view op;
  std::string_view domain;
  int version;
  onnx::OpSchema (*build)();
};

constexpr std::string_view domain_of_Onnx = onnx::ONNX_DOMAIN;
constexpr std::string_view domain_of_OnnxML = onnx::AI_ONNX_ML_DOMAIN;

// Sorted by operator, then by version.
constexpr auto schema_builders = std::to_array<SchemaBuilder>({
#define SCHEMA(domain, version, op)  \
  {#op, domain_of_##domain, version, \
   &onnx::GetOpSchema<onnx::ONNX_OPERATOR_SET_SCHEMA_CLASS_NAME(domain, version, op)>},
#include "schemas.def"
#undef SCHEMA
});
static_assert(std::ranges::is_sorted(schema_builders, {}, [](const SchemaBuilder& builder) {
  return std::pair(builder.op, builder.version);
}));

class LazySchemaRegistry final : public onnx::ISchemaRegistry {
 public:
  const onnx::OpSchema* GetSchema(const std::string& op, int opset,
                                  const std::string& domain) const override {
    if (domain.starts_with(onnx::AI_ONNX_PREVIEW_DOMAIN)) {
      return onnx::OpSchemaRegistry::Schema(op, opset, domain);
    }
    const SchemaBuilder* newest = nullptr;
    for (const SchemaBuilder& builder : versions_of(op)) {
      if (builder.version <= opset && builder.domain == domain) newest = &builder;
    }
    if (newest == nullptr) return nullptr;
    auto& schema = built_[newest - schema_builders.data()];
    if (!schema) {
      schema = std::make_unique<onnx::OpSchema>(newest->build());
      add_early_inference(*schema);
      guard_inference(*schema);
      schema->Finalize();
    }
    return schema.get();
  }

 private:
  std::span<const SchemaBuilder> versions_of(std::string_view op) const {
    if (const auto known = versions_.find(op); known != versions_.end()) return known->second;
    const auto found = std::ranges::equal_range(schema_builders, op, {}, &SchemaBuilder::op);
    if (found.empty()) return {};
    return versions_.emplace(found.front().op, found).first->second;
  }

  mutable std::unordered_map<std::string_view, std::span<const SchemaBuilder>> versions_;
  mutable std::array<std::unique_ptr<onnx::OpSchema>, schema_builders.size()> built_;
};

}  // namespace

const onnx::ISchemaRegistry& schema_registry() {
  static const LazySchemaRegistry registry;
  return registry;
}

std::vector<std::string_view> operator_names() {
  std::vector<std::string_view> names;
  for (const SchemaBuilder& builder : schema_builders) {
    if (names.empty() || names.back() != builder.op) names.push_back(builder.op);
  }
  return names;
}

}  // namespace onnx_fix
