#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "apps/onnx-fix/options.h"

// The one table behind the command line, the configuration file, --help and shell completion.

namespace onnx_fix::cli {

struct Flag {
  enum class Kind : std::uint8_t {
    toggle,
    value,
    list,  // may be repeated, and is an array in the configuration file
  };
  /// What a shell should offer, apart from `choices`.
  enum class Takes : std::uint8_t { text, file, folder, rules };

  std::string_view name;
  char letter = 0;
  Kind kind = Kind::value;
  std::string_view placeholder;
  std::string_view help;
  std::vector<std::string_view> choices;
  Takes takes = Takes::text;
  /// Why the configuration file cannot set it; empty if it can.
  std::string_view not_in_config;
  /// Gets one value, or "true" or "false" for a toggle. Throws Error. Null for a flag that the
  /// parser of the command line acts on itself.
  void (*apply)(Options& options, std::string_view value) = nullptr;

  [[nodiscard]] std::string spelling() const { return "--" + std::string(name); }
  /// A toggle with a placeholder also takes a list, after an equals sign.
  [[nodiscard]] bool has_optional_list() const {
    return kind == Kind::toggle && !placeholder.empty();
  }
  /// With the short one, if it has a letter.
  [[nodiscard]] std::vector<std::string> spellings() const;
};

struct FlagGroup {
  std::string_view title;
  /// Whether `check` takes these too.
  bool for_check = true;
  bool for_compare = true;
  std::vector<Flag> flags;
};

struct CommandInfo {
  Command command = Command::repair;
  /// Empty for a repair, which needs no word.
  std::string_view name;
  std::string_view help;
  /// The others take no flag, and read no configuration.
  bool reads_models = false;
};

std::span<const FlagGroup> flag_groups();
std::span<const CommandInfo> commands();
const CommandInfo& command_info(Command command);
bool takes_flags(Command command, const FlagGroup& group);

}  // namespace onnx_fix::cli
