#pragma once

#include <toml++/toml.h>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Typed access to a TOML file. A mistake throws Error, with the file, the line and the key.

namespace onnx_fix {

/// A value in the file, or the absence of one.
class TomlEntry {
 public:
  TomlEntry(const toml::node* node, std::string_view key) : node_(node), key_(key) {}

  explicit operator bool() const { return node_ != nullptr; }
  TomlEntry operator[](std::string_view key) const;
  [[nodiscard]] TomlEntry required(std::string_view key) const;
  void allow_keys(std::span<const std::string_view> keys) const;
  void allow_keys(std::initializer_list<std::string_view> keys) const {
    allow_keys(std::span(keys));
  }
  [[nodiscard]] bool is_table() const { return node_->is_table(); }

  /// The elements of a list. A single value counts as a list of one, and an absent one as empty.
  [[nodiscard]] std::vector<TomlEntry> items() const;
  [[nodiscard]] std::vector<std::pair<std::string, TomlEntry>> members() const;

  [[nodiscard]] std::string text() const;
  /// A string or a number, as text.
  [[nodiscard]] std::string as_text() const;
  [[nodiscard]] std::string one_of(std::span<const std::string_view> choices) const;
  [[nodiscard]] int number(int least, int most) const;
  [[nodiscard]] double real() const;
  [[nodiscard]] bool boolean() const;

  [[nodiscard]] std::string file_stem() const;
  [[noreturn]] void fail(std::string_view cause) const;

 private:
  [[nodiscard]] const toml::table& table() const;

  const toml::node* node_;
  std::string_view key_;
};

class TomlFile {
 public:
  TomlFile(const std::string& text, const std::string& path);
  [[nodiscard]] TomlEntry root() const { return {&table_, {}}; }

 private:
  toml::table table_;
};

}  // namespace onnx_fix
