#include "lib/legalize/toml_entry.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "lib/platform/error.h"
#include "lib/platform/suggest.h"

namespace onnx_fix {

TomlFile::TomlFile(const std::string& text, const std::string& path) {
  try {
    table_ = toml::parse(text, path);
  } catch (const toml::parse_error& error) {
    throw Error(fmt::format("{}:{}: not valid TOML: {}", path, error.source().begin.line,
                            error.description()));
  }
  if (table_.empty())
    throw Error(fmt::format(
        "{}: is empty. A profile lists at least its `operators`, or the one that it `extends`.",
        path));
}

void TomlEntry::fail(std::string_view cause) const {
  const auto& source = node_->source();
  throw Error(fmt::format("{}:{}: {}{}{}", *source.path, source.begin.line, key_,
                          key_.empty() ? "" : ": ", cause));
}

std::string TomlEntry::file_stem() const {
  return std::filesystem::path(*node_->source().path).stem().string();
}

const toml::table& TomlEntry::table() const {
  if (!node_->is_table()) fail("expected a table of keys and values.");
  return *node_->as_table();
}

TomlEntry TomlEntry::operator[](std::string_view key) const { return {table().get(key), key}; }

TomlEntry TomlEntry::required(std::string_view key) const {
  if (!table().contains(key)) fail(fmt::format("the key \"{}\" is missing.", key));
  return (*this)[key];
}

void TomlEntry::allow_keys(std::span<const std::string_view> keys) const {
  for (const auto& [key, value] : table()) {
    if (std::ranges::count(keys, key.str()) > 0) continue;
    const std::string suggestion = did_you_mean(key.str(), {keys.begin(), keys.end()});
    TomlEntry(&value, key.str())
        .fail(suggestion.empty()
                  ? fmt::format("unknown key. The keys here are {}.", fmt::join(keys, ", "))
                  : "unknown key." + suggestion);
  }
}

std::vector<TomlEntry> TomlEntry::items() const {
  if (node_ == nullptr) return {};
  if (!node_->is_array()) return {*this};
  std::vector<TomlEntry> entries;
  for (const toml::node& item : *node_->as_array()) entries.emplace_back(&item, key_);
  return entries;
}

std::vector<std::pair<std::string, TomlEntry>> TomlEntry::members() const {
  std::vector<std::pair<std::string, TomlEntry>> entries;
  if (node_ == nullptr) return entries;
  for (const auto& [key, value] : table())
    entries.emplace_back(key.str(), TomlEntry(&value, key.str()));
  return entries;
}

std::string TomlEntry::text() const {
  if (!node_->is_string()) fail("expected text in quotes.");
  return node_->as_string()->get();
}

std::string TomlEntry::as_text() const {
  if (const auto* whole = node_->as_integer()) return fmt::to_string(whole->get());
  if (const auto* real = node_->as_floating_point())
    return fmt::to_string(static_cast<float>(real->get()));
  if (const auto* truth = node_->as_boolean()) return truth->get() ? "1" : "0";
  return text();
}

std::string TomlEntry::one_of(std::span<const std::string_view> choices) const {
  std::string word = text();
  if (std::ranges::count(choices, word) == 0) {
    fail(fmt::format("\"{}\" is not one of {}.{}", word, fmt::join(choices, ", "),
                     did_you_mean(word, choices)));
  }
  return word;
}

int TomlEntry::number(int least, int most) const {
  const auto* whole = node_->as_integer();
  if (whole == nullptr) fail("expected a whole number, without quotes.");
  if (whole->get() < least || whole->get() > most)
    fail(fmt::format("expected a number from {} to {}.", least, most));
  return static_cast<int>(whole->get());
}

double TomlEntry::real() const {
  if (const auto* whole = node_->as_integer()) return static_cast<double>(whole->get());
  if (!node_->is_floating_point()) fail("expected a number, without quotes.");
  return node_->as_floating_point()->get();
}

bool TomlEntry::boolean() const {
  if (!node_->is_boolean()) fail("expected true or false, without quotes.");
  return node_->as_boolean()->get();
}

}  // namespace onnx_fix
