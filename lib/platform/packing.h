#pragma once

#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

// Serialises plain data as a message for a Channel. Both ends are the same program, so the format
// need not be stable. A struct takes part by defining `members_of(T&)`, which returns a std::tie of
// its members.

namespace onnx_fix::platform {

/// One walk serves both directions: `copy(address, size)` either reads or writes those bytes.
template <class Value, class Copy>
void walk_bytes(Value& value, const Copy& copy) {
  if constexpr (std::is_scalar_v<Value>) {
    copy(&value, sizeof value);
  } else if constexpr (requires { value.has_value(); }) {
    bool present = value.has_value();
    walk_bytes(present, copy);
    if (present) walk_bytes(value ? *value : value.emplace(), copy);
  } else if constexpr (requires { value.resize(0); }) {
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

template <class Value>
std::string pack(Value value) {
  std::string bytes;
  walk_bytes(value, [&](const void* from, std::size_t size) {
    bytes.append(static_cast<const char*>(from), size);
  });
  return bytes;
}

template <class Value>
Value unpack(std::string_view bytes) {
  Value value;
  walk_bytes(value, [&](void* to, std::size_t size) {
    if (size > bytes.size()) throw std::length_error("a message between processes is cut short");
    std::memcpy(to, bytes.data(), size);
    bytes.remove_prefix(size);
  });
  return value;
}

}  // namespace onnx_fix::platform
