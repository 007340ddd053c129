#include "apps/onnx-fix/command_line.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "apps/onnx-fix/config.h"
#include "apps/onnx-fix/console.h"
#include "apps/onnx-fix/flags.h"
#include "apps/onnx-fix/help.h"
#include "apps/onnx-fix/suggest.h"
#include "lib/graph/error.h"

namespace onnx_fix::cli {
namespace {

void declare_flag(CLI::App& app, const Flag& flag) {
  std::string names = flag.spelling();
  if (flag.letter != 0) names += fmt::format(",-{}", flag.letter);
  CLI::Option* option = flag.kind == Flag::Kind::toggle
                            ? app.add_flag(names)
                            : app.add_option(names)->type_name(std::string(flag.placeholder));
  option->take_all();
}

[[noreturn]] void refuse_unknown_flag(const std::string& argument) {
  std::vector<std::string> spellings;
  for (const FlagGroup& group : flag_groups()) {
    for (const Flag& flag : group.flags) spellings.push_back(flag.spelling());
  }
  const std::string name = argument.substr(0, argument.find('='));
  const std::vector<std::string_view> candidates(spellings.begin(), spellings.end());
  throw Error(fmt::format("unknown flag {}.{} `onnx-fix --help` lists them.", name,
                          did_you_mean(name, candidates)));
}

void take_command(Options& options) {
  for (const CommandInfo& info : commands()) {
    if (info.name.empty() || options.arguments.empty()) continue;
    if (options.arguments.front() != info.name) continue;
    options.command = info.command;
    options.arguments.erase(options.arguments.begin());
    return;
  }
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
        if (!takes_flags(options.command, group)) {
          throw Error(fmt::format("{} belongs to a repair, as in `onnx-fix MODEL -o OUT`.",
                                  flag.spelling()));
        }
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
  for (const char* name : {"--test-data", "--input-shape", "--rtol", "--atol"}) {
    if (app.count(name) > 0 && !options.verify) {
      throw Error(fmt::format("{} has no effect without --verify. Add --verify.", name));
    }
  }
  if (app.count("--input-shape") > 0 && !options.verification.test_data.empty()) {
    throw Error("--input-shape shapes generated inputs, and the test data brings its own.");
  }
  if (app.count("--verify") > 0 && options.verify && options.diff) {
    throw Error("--diff runs no model. Use --verify with -o, --output-dir or --in-place.");
  }
  if (app.count("--config") > 0 && app.count("--isolated") > 0) {
    throw Error("--config names a file and --isolated reads none. Give one of them.");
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

  const bool reads_models = options.command == Command::repair || options.command == Command::check;
  if (app.count("--config") > 0) {
    read_config(app.get_option("--config")->results().back(), options);
  } else if (reads_models && app.count("--isolated") == 0) {
    if (const auto nearest = find_config()) read_config(*nearest, options);
  }
  apply_given_flags(app, options);
  refuse_idle_flags(app, options);
  return options;
}

}  // namespace onnx_fix::cli
