#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "apps/onnx-fix/commands.h"
#include "apps/onnx-fix/console.h"
#include "apps/onnx-fix/flags.h"
#include "apps/onnx-fix/rule_catalog.h"
#include "apps/onnx-fix/values.h"
#include "lib/platform/error.h"

namespace onnx_fix::cli {
namespace {

constexpr std::array<std::string_view, 2> shell_names{"bash", "zsh"};

std::string spaced(const auto& words) { return fmt::to_string(fmt::join(words, " ")); }

std::string command_words() {
  std::vector<std::string_view> names;
  for (const CommandInfo& info : commands()) {
    if (!info.name.empty()) names.push_back(info.name);
  }
  return spaced(names);
}

/// Sets the arguments of compgen for a flag's value.
std::string bash_action(const Flag& flag) {
  if (flag.takes == Flag::Takes::file) return "offer=(-f)";
  if (flag.takes == Flag::Takes::folder) return "offer=(-d)";
  if (flag.takes == Flag::Takes::rules) {
    // Only the part after the last comma is completed.
    return R"sh(offer=(-W "$rules" -P "${word%"${word##*,}"}") word=${word##*,})sh";
  }
  return fmt::format("offer=(-W '{}')", spaced(flag.choices));
}

std::string bash_script() {
  std::string cases;
  std::string shared_flags;
  std::string repair_flags;
  for (const FlagGroup& group : flag_groups()) {
    for (const Flag& flag : group.flags) {
      (group.for_check ? shared_flags : repair_flags) += " " + flag.spelling();
      if (flag.kind == Flag::Kind::toggle) continue;
      cases += fmt::format("    {}) {} ;;\n", fmt::join(flag.spellings(), "|"), bash_action(flag));
    }
  }
  return fmt::format(R"(_onnx_fix() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}} offer
  local rules='{rules}'
  local flags='{shared}'
  [[ ${{COMP_WORDS[1]}} == check || ${{COMP_WORDS[1]}} == compare ]] || flags+='{repair}'
  # bash splits --flag=value into three words.
  if [[ $word == = ]]; then
    word=
  elif [[ $previous == = ]]; then
    previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  fi
  case $previous in
{cases}    rule) offer=(-W "$rules") ;;
    completions) offer=(-W '{shells}') ;;
    *)
      offer=(-f -X '!*.[oO][nN][nN][xX]' -o plusdirs)
      [[ $word == -* ]] && offer=(-W "$flags")
      ;;
  esac
  mapfile -t COMPREPLY < <(
    compgen "${{offer[@]}}" -- "$word"
    ((COMP_CWORD == 1)) && compgen -W '{commands}' -- "$word"
  )
}}
complete -o filenames -F _onnx_fix onnx-fix
)",
                     fmt::arg("rules", spaced(rule_names())), fmt::arg("shared", shared_flags),
                     fmt::arg("repair", repair_flags), fmt::arg("cases", cases),
                     fmt::arg("shells", spaced(shell_names)),
                     fmt::arg("commands", command_words()));
}

/// For use inside a single-quoted specification of _arguments.
std::string zsh_text(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if (c == '[' || c == ']' || c == ':') out += '\\';
    out += c == '\'' ? R"('\'')" : std::string(1, c);
  }
  return out;
}

std::string zsh_action(const Flag& flag) {
  if (flag.takes == Flag::Takes::file) return "_files";
  if (flag.takes == Flag::Takes::folder) return "_files -/";
  if (flag.takes == Flag::Takes::rules) return "_sequence compadd - $rules";
  return flag.choices.empty() ? " " : fmt::format("({})", spaced(flag.choices));
}

std::string zsh_specifications(const Flag& flag) {
  std::string out;
  for (const std::string& spelling : flag.spellings()) {
    const bool has_value = flag.kind != Flag::Kind::toggle;
    const std::string_view joint = spelling.starts_with("--") ? "=" : "+";
    const std::string value = fmt::format(":{}:{}", zsh_text(flag.placeholder), zsh_action(flag));
    out += fmt::format("    '{}{}{}[{}]{}'\n", flag.kind == Flag::Kind::list ? "*" : "", spelling,
                       has_value ? joint : "", zsh_text(flag.help), has_value ? value : "");
  }
  return out;
}

std::string zsh_script() {
  std::string shared_flags;
  std::string repair_flags;
  for (const FlagGroup& group : flag_groups()) {
    for (const Flag& flag : group.flags) {
      (group.for_check ? shared_flags : repair_flags) += zsh_specifications(flag);
    }
  }
  return fmt::format(R"zsh(#compdef onnx-fix
_onnx-fix() {{
  local -a rules=({rules})
  if ((CURRENT > 2)); then
    case $words[2] in
      rule) compadd -a rules; return ;;
      completions) compadd {shells}; return ;;
    esac
  fi
  local -a flags=(
{shared}  )
  [[ $words[2] == (check|compare) ]] || flags+=(
{repair}  )
  ((CURRENT == 2)) && compadd {commands}
  _arguments -s -S $flags '*:model:_files -g "*.(#i)onnx(-.)"'
}}
if [[ $funcstack[1] == _onnx-fix ]]; then _onnx-fix "$@"; else compdef _onnx-fix onnx-fix; fi
)zsh",
                     fmt::arg("rules", spaced(rule_names())), fmt::arg("shared", shared_flags),
                     fmt::arg("repair", repair_flags), fmt::arg("shells", spaced(shell_names)),
                     fmt::arg("commands", command_words()));
}

}  // namespace

ExitCode completions_command(const Options& options) {
  if (options.arguments.size() != 1) {
    throw Error("name one shell: `onnx-fix completions bash|zsh`.");
  }
  print(parse_choice(options.arguments.front(), shell_names) == 0 ? bash_script() : zsh_script());
  return ExitCode::success;
}

}  // namespace onnx_fix::cli
