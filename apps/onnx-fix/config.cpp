#include "apps/onnx-fix/config.h"

#include <fmt/format.h>

#include <toml++/toml.h>
#include <algorithm>
#include <filesystem>

#include "apps/onnx-fix/flags.h"
#include "apps/onnx-fix/values.h"
#include "lib/platform/error.h"
#include "lib/platform/path.h"
#include "lib/platform/suggest.h"
#include "lib/platform/text_file.h"

namespace onnx_fix::cli {
namespace {

namespace fs = std::filesystem;

const Flag& flag_for_key(std::string_view key, const toml::node& value) {
  std::vector<std::string_view> keys;
  for (const FlagGroup& group : flag_groups()) {
    for (const Flag& flag : group.flags) {
      if (flag.name == key && flag.not_in_config.empty()) return flag;
      if (flag.name == key) {
        throw Error(
            fmt::format("{}. Give {} on the command line.", flag.not_in_config, flag.spelling()));
      }
      if (flag.not_in_config.empty()) keys.push_back(flag.name);
    }
  }
  if (value.is_table()) throw Error("unknown table. Keys go at the top of the file, under none.");
  throw Error(fmt::format("unknown key.{} The keys are the long flags of `onnx-fix --help`.",
                          did_you_mean(key, keys)));
}

/// The value as it would be typed after the flag.
std::string as_flag_value(const toml::node& value, const Flag& flag) {
  if (flag.kind == Flag::Kind::toggle) {
    if (const auto* toggle = value.as_boolean()) return toggle->get() ? "true" : "false";
    const auto* text = value.as_string();
    if (flag.has_optional_list() && text != nullptr && !is_bool(text->get())) return text->get();
    throw Error(fmt::format("expected true or false, without quotes{}.",
                            flag.has_optional_list() ? ", or a list of rules" : ""));
  }
  if (const auto* text = value.as_string()) return text->get();
  if (const auto* whole = value.as_integer()) return fmt::to_string(whole->get());
  if (const auto* real = value.as_floating_point()) return fmt::to_string(real->get());
  throw Error(flag.kind == Flag::Kind::list ? fmt::format("expected a list, as in {} = [\"{}\"].",
                                                          flag.name, flag.placeholder)
                                            : "expected one string or number.");
}

void apply_key(const Flag& flag, const toml::node& value, Options& options) {
  const bool takes_list = flag.kind == Flag::Kind::list || flag.has_optional_list();
  const toml::array* list = takes_list ? value.as_array() : nullptr;
  if (list == nullptr) {
    flag.apply(options, as_flag_value(value, flag));
    return;
  }
  if (list->empty() && flag.name == "select") {
    throw Error("the list is empty. To run no rule, write ignore = [\"*\"].");
  }
  for (const toml::node& element : *list) flag.apply(options, as_flag_value(element, flag));
}

/// A file that came with a checkout may have results written beside it, and nowhere else.
void place_in_folder(std::string& destination, std::string_view key, const std::string& config) {
  if (destination.empty()) return;
  const std::string folder = platform::resolved_path(platform::folder_of(config));
  destination = platform::resolved_path((fs::path(folder) / destination).string());
  if (platform::is_within(destination, folder)) return;
  throw Error(fmt::format(
      "{0}: {1}: the path must lead into the file's own folder. For another, give --{1}.", config,
      key));
}

}  // namespace

std::optional<std::string> find_config() {
  std::error_code error;
  for (fs::path folder = fs::current_path(error); !folder.empty(); folder = folder.parent_path()) {
    const fs::path candidate = folder / "onnx-fix.toml";
    if (fs::is_regular_file(candidate, error)) return candidate.generic_string();
    if (!folder.has_relative_path()) break;
  }
  return std::nullopt;
}

void read_config(const std::string& path, Options& options) {
  toml::table table;
  try {
    table = toml::parse(platform::read_text_file(path));
  } catch (const toml::parse_error& error) {
    throw Error(fmt::format("{}:{}: not valid TOML: {}", path, error.source().begin.line,
                            error.description()));
  }
  options.base_folder = fs::path(path).parent_path().string();
  for (const auto& [key, value] : table) {
    try {
      apply_key(flag_for_key(key.str(), value), value, options);
    } catch (const Error& error) {
      throw Error(
          fmt::format("{}:{}: {}: {}", path, key.source().begin.line, key.str(), error.what()));
    }
  }
  // A path in the file means the same from every working directory.
  if (std::string& data = options.verification.test_data; !data.empty()) {
    data = (fs::path(path).parent_path() / data).generic_string();
  }
  place_in_folder(options.save_profile, "save-profile", path);
  place_in_folder(options.save_reproducer, "save-reproducer", path);
  if (!options.save_profile.empty() && !options.save_profile.ends_with(".toml"))
    throw Error(fmt::format("{}: save-profile: the name must end in .toml.", path));
  options.base_folder.clear();
  options.config = path;
}

}  // namespace onnx_fix::cli
