#include "lib/graph/versions.h"

#include <onnx/common/version.h>

#include <algorithm>
#include <array>

#include "lib/graph/detail/data.h"

namespace onnx_fix {
namespace {

auto& import_field(Graph root) {
  auto* function = root.data()->function;
  return function != nullptr ? *function->mutable_opset_import()
                             : *root.data()->model->proto->mutable_opset_import();
}

bool is_import_of(const onnx::OperatorSetIdProto& entry, std::string_view domain) {
  return domain.empty() ? is_default_domain(entry.domain()) : entry.domain() == domain;
}

}  // namespace

std::vector<Import> imports(Graph root) {
  std::vector<Import> all;
  for (const auto& entry : import_field(root)) {
    all.push_back({is_default_domain(entry.domain()) ? "" : entry.domain(), entry.version()});
  }
  return all;
}

OpsetPreview::OpsetPreview(Graph root, int opset) : root_(root), original_(imports(root)) {
  edit::set_import(root, "", opset);
}

OpsetPreview::~OpsetPreview() {
  auto entry = import_field(root_).begin();
  for (const Import& original : original_) (entry++)->set_version(original.version);
}

bool is_optional(Value value) {
  return value && value.data()->type != nullptr && value.data()->type->proto.has_optional_type();
}

DType innermost_dtype(Value value) {
  if (!value || value.data()->type == nullptr) return DType::unknown;
  const onnx::TypeProto* type = &value.data()->type->proto;
  if (type->has_optional_type()) type = &type->optional_type().elem_type();
  if (type->has_sequence_type()) type = &type->sequence_type().elem_type();
  return dtype_from_onnx(type->tensor_type().elem_type());
}

std::string_view onnx_release() { return onnx::LAST_RELEASE_VERSION; }

std::int64_t newest_ir_version() { return onnx::IR_VERSION; }

std::int64_t ir_version_of_opset(int opset) {
  // The first opset of IR versions 4, 5 and so on.
  constexpr std::array first_opsets{9, 10, 11, 12, 15, 19, 21, 23, 24, 25, 28};
  return 3 + std::ranges::count_if(first_opsets, [&](int first) { return first <= opset; });
}

void edit::set_import(Graph root, std::string_view domain, int version) {
  auto& field = import_field(root);
  const auto matches = [&](const auto& entry) { return is_import_of(entry, domain); };
  if (std::ranges::none_of(field, matches)) field.Add()->set_domain(domain);
  for (auto& entry : field) {
    if (matches(entry)) entry.set_version(version);
  }
}

void edit::remove_import(Graph root, std::string_view domain) {
  auto& field = import_field(root);
  for (auto entry = field.begin(); entry != field.end();) {
    entry = is_import_of(*entry, domain) ? field.erase(entry) : std::next(entry);
  }
}

void edit::set_ir_version(Model& model, std::int64_t version) {
  model.data().proto->set_ir_version(version);
}

}  // namespace onnx_fix
