#include "apps/onnx-fix/command_line.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <span>

#include "apps/onnx-fix/config.h"
#include "apps/onnx-fix/console.h"
#include "apps/onnx-fix/flags.h"
#include "apps/onnx-fix/foreign_flags.h"
#include "apps/onnx-fix/help.h"
#include "apps/onnx-fix/rule_catalog.h"
#include "apps/onnx-fix/values.h"
#include "lib/platform/error.h"
#include "lib/platform/suggest.h"

namespace onnx_fix::cli {
namespace {

void declare_flag(CLI::App& app, const Flag& flag) {
  const std::string names = fmt::to_string(fmt::join(flag.spellings(), ","));
  CLI::Option* option = flag.kind == Flag::Kind::toggle
                            ? app.add_flag(names)
                            : app.add_option(names)->type_name(std::string(flag.placeholder));
  option->take_all();
}

const Flag* find_flag(std::string_view word) {
  for (const FlagGroup& group : flag_groups()) {
    for (const Flag& flag : group.flags) {
      if (std::ranges::count(flag.spellings(), word) > 0) return &flag;
    }
  }
  return nullptr;
}

[[noreturn]] void refuse_unknown_flag(const std::string& argument) {
  const std::string name = argument.substr(0, argument.find('='));
  if (const std::string_view advice = advice_on_foreign_flag(name); !advice.empty()) {
    throw Error(fmt::format("unknown flag {}. {}", name, advice));
  }
  std::vector<std::string> spellings;
  for (const FlagGroup& group : flag_groups()) {
    for (const Flag& flag : group.flags) spellings.push_back(flag.spelling());
  }
  const std::vector<std::string_view> candidates(spellings.begin(), spellings.end());
  throw Error(fmt::format("unknown flag {}.{} `onnx-fix --help` lists them.", name,
                          did_you_mean(name, candidates)));
}

/// After a space the rules would count as a missing model, and the flag would hold for all rules.
void refuse_detached_rules(const Flag& flag, std::string_view next) {
  const std::string_view first = next.substr(0, next.find(','));
  const auto is_named = [&](std::string_view rule) { return glob_matches(first, rule); };
  std::error_code error;
  if (std::filesystem::exists(next, error) || std::ranges::none_of(rule_names(), is_named)) return;
  throw Error(
      fmt::format("{0} takes its rules after an equals sign: {0}={1}", flag.spelling(), next));
}

/// CLI11 takes any next word as the value, so `-o --verify` would write a file of that name.
void refuse_missing_values(std::span<const char* const> words) {
  for (std::size_t i = 1; i < words.size() && std::string_view(words[i]) != "--"; ++i) {
    const Flag* flag = find_flag(words[i]);
    if (flag == nullptr) continue;
    const std::string_view next = i + 1 < words.size() ? words[i + 1] : "--";
    if (flag->has_optional_list()) refuse_detached_rules(*flag, next);
    if (flag->kind == Flag::Kind::toggle) continue;
    if (next.starts_with("--") || find_flag(next) != nullptr) {
      throw Error(fmt::format("{0} needs a value: {0} {1}.", words[i], flag->placeholder));
    }
  }
}

/// Else the word would count as a missing model, and the others would be repaired.
void refuse_unknown_command(const std::string& word) {
  std::error_code error;
  if (std::filesystem::exists(word, error)) return;
  if (const std::string_view advice = advice_on_foreign_flag(word); !advice.empty()) {
    throw Error(fmt::format("\"{}\" is no command or file. {}", word, advice));
  }
  std::vector<std::string_view> names;
  for (const CommandInfo& info : commands()) names.push_back(info.name);
  if (const std::string hint = did_you_mean(word, names); !hint.empty()) {
    throw Error(fmt::format("\"{}\" is no command or file.{}", word, hint));
  }
}

void take_command(Options& options) {
  if (options.arguments.empty() || options.arguments.front().empty()) return;
  const auto info = std::ranges::find(commands(), options.arguments.front(), &CommandInfo::name);
  if (info == commands().end()) {
    refuse_unknown_command(options.arguments.front());
    return;
  }
  options.command = info->command;
  options.arguments.erase(options.arguments.begin());
}

[[noreturn]] void refuse_flag_of_other_command(const Flag& flag, Command command) {
  const std::string_view advice =
      command == Command::check ? " For that, leave out the word \"check\"." : "";
  throw Error(fmt::format("`onnx-fix {}` takes no {}.{}", command_info(command).name,
                          flag.spelling(), advice));
}

void apply_given_flags(const CLI::App& app, Options& options) {
  // A selection on the command line starts afresh; the other lists add to the file's.
  if (app.count("--select") > 0) {
    options.settings.select.clear();
    options.settings.extend_select.clear();
    options.settings.ignore.clear();
  }
  for (const FlagGroup& group : flag_groups()) {
    for (const Flag& flag : group.flags) {
      for (const std::string& value : app.get_option(flag.spelling())->results()) {
        if (!takes_flags(options.command, group))
          refuse_flag_of_other_command(flag, options.command);
        try {
          if (flag.apply != nullptr) flag.apply(options, value);
        } catch (const Error& error) {
          throw Error(fmt::format("{}: {}", flag.spelling(), error.what()));
        }
      }
    }
  }
}

void refuse_idle_flags(const CLI::App& app, const Options& options) {
  // Passing over them would let the user believe that a model was verified.
  const auto refuse_unless = [&](bool has_effect, std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if (app.count(name) == 0 || has_effect) continue;
      throw Error(fmt::format("{} has no effect without --verify. Add --verify.", name));
    }
  };
  refuse_unless(options.verify, {"--input-shape", "--rtol", "--atol", "--min-snr", "--save-profile",
                                 "--save-reproducer"});
  // Rules that need to see values run the model on the test data too.
  refuse_unless(options.verify || !options.verification.test_data.empty(),
                {"--verify-timeout", "--onnxruntime-library"});
  if (app.count("--input-shape") > 0 && !options.verification.test_data.empty()) {
    throw Error("--input-shape shapes generated inputs, and the test data brings its own.");
  }
  if (app.count("--save-profile") > 0) {
    const auto& target = options.settings.target;
    const bool has_runner = target && verify::built_in_runner(target->runtime, target->title);
    if (options.command == Command::compare)
      throw Error("`onnx-fix compare` takes no --save-profile. Give it to `check` or to a repair.");
    if (options.runner.empty() && !has_runner)
      throw Error(
          "--save-profile writes what a runtime refuses. Add --runner, or a --target that can be "
          "run.");
    if (!options.save_profile.ends_with(".toml"))
      throw Error("--save-profile: the name must end in .toml, so that --target reads it.");
  }
  if (app.count("--min-snr") > 0 && app.count("--rtol") + app.count("--atol") > 0) {
    throw Error("--min-snr takes the place of --rtol and --atol. Give one kind of bound.");
  }
  if (app.count("--verify") + app.count("--runner") > 0 && options.verify && options.diff) {
    throw Error("--diff runs no model. Use --verify with -o, --output-dir or --in-place.");
  }
}

void read_chosen_config(const CLI::App& app, Options& options) {
  const bool is_isolated =
      app.count("--isolated") > 0 && parse_bool(app.get_option("--isolated")->results().back());
  if (app.count("--config") > 0) {
    if (is_isolated)
      throw Error("--config names a file and --isolated reads none. Give one of them.");
    const std::string& path = app.get_option("--config")->results().back();
    if (path.empty()) throw Error("--config: the path is empty.");
    read_config(path, options);
  } else if (!is_isolated) {
    if (const auto nearest = find_config()) read_config(*nearest, options);
  }
}

}  // namespace

std::optional<Options> parse_command_line(int argc, const char* const* argv) {
  Options options;
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  for (const FlagGroup& group : flag_groups()) {
    for (const Flag& flag : group.flags) declare_flag(app, flag);
  }
  refuse_missing_values({argv, static_cast<std::size_t>(argc)});
  // Paths are taken from what is left over: as a positional, CLI11 would read "[a,b]" as a list.
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    throw Error(fmt::format("{}. See `onnx-fix --help`.", error.what()));
  }
  bool flags_ended = false;
  for (const std::string& argument : app.remaining()) {
    if (flags_ended || argument.size() < 2 || !argument.starts_with('-')) {
      options.arguments.push_back(argument);
    } else if (argument == "--") {
      flags_ended = true;
    } else {
      refuse_unknown_flag(argument);
    }
  }
  take_command(options);

  if (app.count("--help") > 0) {
    print(help_text(options.command));
    return std::nullopt;
  }
  if (app.count("--version") > 0) {
    print("onnx-fix " ONNX_FIX_VERSION "\n");
    return std::nullopt;
  }

  if (command_info(options.command).reads_models) read_chosen_config(app, options);
  if (options.command == Command::check) {
    // A file that asks for verified repairs must not make every check need a runtime.
    options.verification = {};
    options.verify = app.count("--test-data") > 0;
  }
  if (options.command != Command::repair) options.save_profile = options.save_reproducer = "";
  if (app.count("--rtol") + app.count("--atol") > 0)
    options.verification.tolerance.min_snr_db.reset();
  apply_given_flags(app, options);
  options.verify |= !options.runner.empty() || options.command == Command::compare;
  refuse_idle_flags(app, options);
  return options;
}

}  // namespace onnx_fix::cli
