#include "apps/onnx-fix/help.h"

#include <fmt/format.h>

#include <array>

#include "apps/onnx-fix/flags.h"

namespace onnx_fix::cli {
namespace {

struct Usage {
  Command command;
  std::string_view form;
  std::string_view effect;
};

constexpr std::array<Usage, 8> usages{{
    {Command::repair, "MODEL -o OUT", "Repair one model"},
    {Command::repair, "PATH... --output-dir DIR", "Repair many; folders are searched for *.onnx"},
    {Command::repair, "PATH... --in-place", "The same, replacing them"},
    {Command::repair, "PATH... --diff", "Show the nodes that would change"},
    {Command::check, "check PATH...", "Report only: the CI step"},
    {Command::compare, "compare A.onnx B.onnx", "Run both, and name the first value that departs"},
    {Command::rule, "rule [NAME|GLOB]", "Print a rule's page, or list the rules"},
    {Command::completions, "completions bash|zsh", "Print a completion script"},
}};

std::string flag_help(const Flag& flag) {
  const std::string letter = flag.letter == 0 ? "" : fmt::format("-{},", flag.letter);
  const std::string form = flag.has_optional_list()
                               ? fmt::format("{}[={}]", flag.spelling(), flag.placeholder)
                               : fmt::format("{} {}", flag.spelling(), flag.placeholder);
  return fmt::format("  {:3} {:27} {}\n", letter, form, flag.help);
}

}  // namespace

std::string help_text(Command command) {
  const CommandInfo& info = command_info(command);
  std::string text = fmt::format("{}.\n\nUsage:\n", info.help);
  for (const Usage& usage : usages) {
    if (command != Command::repair && usage.command != command) continue;
    text += fmt::format("  onnx-fix {:26} {}\n", usage.form, usage.effect);
  }
  if (!info.reads_models) return text;

  for (const FlagGroup& group : flag_groups()) {
    if (!takes_flags(command, group)) continue;
    text += fmt::format("\n{}:\n", group.title);
    for (const Flag& flag : group.flags) text += flag_help(flag);
  }
  text += command == Command::compare ? "\nExit status: 0 the files agree, 1 they differ"
          : command == Command::check
              ? "\nExit status: 0 no error found, 1 errors found"
              : "\nExit status: 0 no error remains, 1 errors remain (--diff: a model would change)";
  return text + ", 2 failure.\n";
}

}  // namespace onnx_fix::cli
