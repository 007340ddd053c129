#include "lib/report/transfer.h"

#include <cstring>
#include <tuple>
#include <type_traits>

#include "lib/graph/error.h"

namespace onnx_fix::report {
namespace {

// Structured bindings, so that a member which is added and not listed here does not compile.
auto members_of(SourceLine& source) {
  auto& [file, line, code] = source;
  return std::tie(file, line, code);
}

auto members_of(NodeText& node) {
  auto& [op, attributes, inputs, outputs] = node;
  return std::tie(op, attributes, inputs, outputs);
}

auto members_of(Finding& finding) {
  auto& [rule, severity, fixed, message, hint, evidence, changes_results, scope, op, node, source,
         removed, added] = finding;
  return std::tie(rule, severity, fixed, message, hint, evidence, changes_results, scope, op, node,
                  source, removed, added);
}

auto members_of(Verification& verification) {
  auto& [status, runtime, details] = verification;
  return std::tie(status, runtime, details);
}

auto members_of(FileReport& file) {
  auto& [path, output, changed, error, findings, unchecked, notices, verification] = file;
  return std::tie(path, output, changed, error, findings, unchecked, notices, verification);
}

/// One walk serves both directions: `copy(address, size)` either reads or writes those bytes.
template <class Value, class Copy>
void walk_bytes(Value& value, const Copy& copy) {
  if constexpr (std::is_scalar_v<Value>) {
    copy(&value, sizeof value);
  } else if constexpr (requires { value.has_value(); }) {
    bool present = value.has_value();
    walk_bytes(present, copy);
    if (present) walk_bytes(value ? *value : value.emplace(), copy);
  } else if constexpr (requires { value.size(); }) {
    std::size_t size = value.size();
    walk_bytes(size, copy);
    value.resize(size);
    if constexpr (std::is_same_v<Value, std::string>) {
      copy(value.data(), size);
    } else {
      for (auto& element : value) walk_bytes(element, copy);
    }
  } else {
    std::apply([&](auto&... member) { (walk_bytes(member, copy), ...); }, members_of(value));
  }
}

}  // namespace

std::string pack(FileReport file) {
  std::string bytes;
  walk_bytes(file, [&](const void* from, std::size_t size) {
    bytes.append(static_cast<const char*>(from), size);
  });
  return bytes;
}

FileReport unpack(std::string_view bytes) {
  FileReport file;
  walk_bytes(file, [&](void* to, std::size_t size) {
    if (size > bytes.size()) throw InternalError("a worker's report is cut short");
    std::memcpy(to, bytes.data(), size);
    bytes.remove_prefix(size);
  });
  return file;
}

}  // namespace onnx_fix::report
