#include "apps/onnx-fix/flags.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <algorithm>

#include <array>
#include <filesystem>

#include "apps/onnx-fix/values.h"
#include "lib/platform/error.h"
#include "lib/schema/schema.h"
#include "passes/targets/profiles.h"

namespace onnx_fix::cli {
namespace {

using namespace std::string_view_literals;
using Kind = Flag::Kind;
using Takes = Flag::Takes;

// In the order of the enumerations.
constexpr std::array format_names{"text"sv, "json"sv, "github"sv, "sarif"sv, "markdown"sv};
constexpr std::array failing_severities{"error"sv, "warning"sv};
constexpr std::array color_names{"auto"sv, "always"sv, "never"sv};

// A file may have come with a checkout or a download, and is read without being asked for.
constexpr auto sets_destination = "a configuration file cannot set a destination"sv;
constexpr auto widens_access = "a configuration file cannot widen what is read or loaded"sv;
constexpr auto steers_this_run = "it is not a setting"sv;

template <bool Options::* Member>
void set_toggle(Options& options, std::string_view value) {
  options.*Member = parse_bool(value);
}

std::string parse_path(std::string_view value) {
  if (value.empty()) throw Error("the path is empty.");
  return std::string(value);
}

template <std::string Options::* Member>
void set_path(Options& options, std::string_view value) {
  options.*Member = parse_path(value);
}

template <std::optional<double> verify::Tolerance::* Member>
void set_tolerance(Options& options, std::string_view value) {
  options.verification.tolerance.*Member = parse_amount(value);
}

template <std::vector<std::string> Settings::* Member>
void add_rule_globs(Options& options, std::string_view value) {
  for (std::string& glob : parse_rule_globs(value)) {
    (options.settings.*Member).push_back(std::move(glob));
  }
}

void allow_unsafe_fixes(Options& options, std::string_view value) {
  if (!is_bool(value)) return add_rule_globs<&Settings::unsafe_fixes>(options, value);
  options.settings.unsafe_fixes.assign(parse_bool(value) ? 1 : 0, "*");
}

std::vector<Flag> destination_flags() {
  return {
      {.name = "output",
       .letter = 'o',
       .placeholder = "OUT",
       .help = "Write the one model here, even if it needs no repair",
       .takes = Takes::file,
       .not_in_config = sets_destination,
       .apply = set_path<&Options::output>},
      {.name = "output-dir",
       .placeholder = "DIR",
       .help = "Write every model under this folder, keeping relative paths",
       .takes = Takes::folder,
       .not_in_config = sets_destination,
       .apply = set_path<&Options::output_dir>},
      {.name = "in-place",
       .kind = Kind::toggle,
       .help = "Replace each model that needs repair",
       .not_in_config = sets_destination,
       .apply = set_toggle<&Options::in_place>},
      {.name = "diff",
       .kind = Kind::toggle,
       .help = "Show the nodes that would change, and write nothing",
       .not_in_config = sets_destination,
       .apply = set_toggle<&Options::diff>},
  };
}

std::vector<Flag> rule_flags() {
  return {
      {.name = "select",
       .kind = Kind::list,
       .placeholder = "GLOBS",
       .help = "Run only these rules",
       .takes = Takes::rules,
       .apply = add_rule_globs<&Settings::select>},
      {.name = "extend-select",
       .kind = Kind::list,
       .placeholder = "GLOBS",
       .help = "Run these rules too",
       .takes = Takes::rules,
       .apply = add_rule_globs<&Settings::extend_select>},
      {.name = "ignore",
       .kind = Kind::list,
       .placeholder = "GLOBS",
       .help = "Do not run these rules",
       .takes = Takes::rules,
       .apply = add_rule_globs<&Settings::ignore>},
      {.name = "unsafe-fixes",
       .kind = Kind::toggle,
       .placeholder = "GLOBS",
       .help = "Also make repairs that rest on a guess or lose precision: all, or these rules'",
       .takes = Takes::rules,
       .apply = allow_unsafe_fixes},
      {.name = "assume",
       .kind = Kind::list,
       .placeholder = "NODE:KEY=VALUE",
       .help = "Say what a node meant. Keys: reduce, include_self, dtype, output_size, epsilon, "
               "follows_size",
       .apply = [](Options& o,
                   std::string_view v) { o.settings.assumptions.push_back(parse_assumption(v)); }},
      {.name = "opset",
       .placeholder = "N",
       .help = "Convert the model to this opset",
       .apply =
           [](Options& o, std::string_view v) {
             o.settings.opset = parse_int(v, 1, newest_opset().value_or(1));
           }},
      {.name = "shape",
       .kind = Kind::list,
       .placeholder = "NAME:DIMS",
       .help = "Set an input's shape, as in x:batch,3,224,224. A name makes a size dynamic",
       .apply =
           [](Options& o, std::string_view v) {
             auto [name, shape] = parse_shape(v);
             o.settings.shapes[name] = std::move(shape);
           }},
      {.name = "dim",
       .kind = Kind::list,
       .placeholder = "NAME=N",
       .help = "Pin a named size wherever it occurs",
       .apply =
           [](Options& o, std::string_view v) {
             const auto [name, size] = parse_pinned_size(v);
             o.settings.pinned_sizes[name] = size;
           }},
      {.name = "strip-source",
       .kind = Kind::toggle,
       .help = "Remove the paths and source lines that PyTorch recorded",
       .apply = set_toggle<&Options::strip_source>},
  };
}

std::vector<Flag> runtime_flags() {
  static const std::string target_help =
      fmt::format("{}, or your own FILE.toml", fmt::join(passes::built_in_targets(), ", "));
  return {
      {.name = "target",
       .placeholder = "RUNTIME",
       .help = target_help,
       .choices = passes::built_in_targets(),
       .apply =
           [](Options& o, std::string_view v) {
             o.settings.target = passes::load_target(v, o.base_folder);
             const bool is_built_in =
                 std::ranges::count(passes::built_in_targets(), v.substr(0, v.find(':'))) > 0;
             o.target = is_built_in
                            ? std::string(v)
                            : std::filesystem::absolute(std::filesystem::path(o.base_folder) / v)
                                  .generic_string();
           }},
      {.name = "runner",
       .placeholder = "FILE.py",
       .help = "Also run the model in the runtime that this file loads. Implies --verify",
       .takes = Takes::file,
       .not_in_config = "a configuration file cannot make onnx-fix run code",
       .apply = set_path<&Options::runner>},
  };
}

std::vector<Flag> verification_flags() {
  return {
      {.name = "verify",
       .kind = Kind::toggle,
       .help = "Run the model in ONNX Runtime; a repaired one beside the original, before writing",
       .apply = set_toggle<&Options::verify>},
      {.name = "test-data",
       .placeholder = "PATH",
       .help = "Inputs, and any expected values: .npz files, or test_data_set_N folders",
       .takes = Takes::file,
       .apply = [](Options& o, std::string_view v) { o.verification.test_data = parse_path(v); }},
      {.name = "input-shape",
       .kind = Kind::list,
       .placeholder = "NAME:DIMS",
       .help = "The shape of a generated input, as in x:1x3x224x224",
       .apply =
           [](Options& o, std::string_view v) {
             auto [name, dims] = parse_input_shape(v);
             o.verification.input_shapes[name] = std::move(dims);
           }},
      {.name = "rtol",
       .placeholder = "X",
       .help = "Relative tolerance (default: by element type)",
       .apply = set_tolerance<&verify::Tolerance::relative>},
      {.name = "atol",
       .placeholder = "X",
       .help = "Absolute tolerance (default: by element type and the output's scale)",
       .apply = set_tolerance<&verify::Tolerance::absolute>},
      {.name = "min-snr",
       .placeholder = "DB",
       .help = "Judge outputs by their signal-to-noise ratio (default: for float16 and int8)",
       .apply = set_tolerance<&verify::Tolerance::min_snr_db>},
      {.name = "verify-timeout",
       .placeholder = "SECONDS",
       .help = "Time allowed for each model in a runtime (default: 300)",
       .apply = [](Options& o, std::string_view v) { o.verification.seconds = parse_amount(v); }},
      {.name = "save-profile",
       .placeholder = "FILE.toml",
       .help = "Write what the run learnt about the runtime, as a profile for --target",
       .takes = Takes::file,
       .apply = set_path<&Options::save_profile>},
      {.name = "save-reproducer",
       .placeholder = "DIR",
       .help = "Write the smallest model that shows the fault, with its data",
       .takes = Takes::folder,
       .apply = set_path<&Options::save_reproducer>},
      {.name = "onnxruntime-library",
       .placeholder = "FILE",
       .help = "The libonnxruntime to load (default: search for one)",
       .takes = Takes::file,
       .not_in_config = widens_access,
       .apply = set_path<&Options::onnxruntime_library>},
  };
}

std::vector<Flag> report_flags() {
  return {
      {.name = "output-format",
       .placeholder = "FORMAT",
       .help = "text (default), json, github, sarif or markdown",
       .choices = {format_names.begin(), format_names.end()},
       .apply = [](Options& o,
                   std::string_view v) { o.format = Format(parse_choice(v, format_names)); }},
      {.name = "fail-on",
       .placeholder = "SEVERITY",
       .help = "error (default) or warning: the least that gives exit 1 if it remains",
       .choices = {failing_severities.begin(), failing_severities.end()},
       .apply =
           [](Options& o, std::string_view v) {
             o.fail_on = Severity(parse_choice(v, failing_severities));
           }},
      {.name = "explain",
       .kind = Kind::list,
       .placeholder = "NODE",
       .help = "Say what each rule made of this node, and why it did not match",
       .apply = [](Options& o, std::string_view v) { o.settings.explain.emplace_back(v); }},
      {.name = "color",
       .placeholder = "WHEN",
       .help = "auto (default), always or never",
       .choices = {color_names.begin(), color_names.end()},
       .apply = [](Options& o,
                   std::string_view v) { o.color = Color(parse_choice(v, color_names)); }},
      {.name = "quiet",
       .letter = 'q',
       .kind = Kind::toggle,
       .help = "Print only the errors that are left",
       .apply =
           [](Options& o, std::string_view v) {
             o.quiet = parse_bool(v);
             o.verbose = o.verbose && !o.quiet;
           }},
      {.name = "verbose",
       .letter = 'v',
       .kind = Kind::toggle,
       .help = "List every finding, and log where the time goes",
       .apply =
           [](Options& o, std::string_view v) {
             o.verbose = parse_bool(v);
             o.quiet = o.quiet && !o.verbose;
           }},
  };
}

std::vector<Flag> general_flags() {
  return {
      {.name = "jobs",
       .letter = 'j',
       .placeholder = "N",
       .help = "Models to process at once (default: one a core)",
       .apply = [](Options& o, std::string_view v) { o.jobs = parse_int(v, 1, 256); }},
      {.name = "follow-data-links",
       .kind = Kind::toggle,
       .help = "Read external data through links that lead out of the model's folder",
       .not_in_config = widens_access,
       .apply = set_toggle<&Options::follow_data_links>},
      {.name = "config",
       .placeholder = "FILE",
       .help = "Read this file instead of the nearest onnx-fix.toml",
       .takes = Takes::file,
       .not_in_config = steers_this_run},
      {.name = "isolated",
       .kind = Kind::toggle,
       .help = "Read no configuration file",
       .not_in_config = steers_this_run},
      {.name = "version",
       .letter = 'V',
       .kind = Kind::toggle,
       .help = "Print the version",
       .not_in_config = steers_this_run},
      {.name = "help",
       .letter = 'h',
       .kind = Kind::toggle,
       .help = "Print this help",
       .not_in_config = steers_this_run},
  };
}

}  // namespace

std::vector<std::string> Flag::spellings() const {
  std::vector<std::string> all{spelling()};
  if (letter != 0) all.push_back({'-', letter});
  return all;
}

std::span<const FlagGroup> flag_groups() {
  static const std::array groups{
      FlagGroup{.title = "Destination",
                .for_check = false,
                .for_compare = false,
                .flags = destination_flags()},
      FlagGroup{.title = "Rules", .for_compare = false, .flags = rule_flags()},
      FlagGroup{.title = "Runtime", .flags = runtime_flags()},
      FlagGroup{.title = "Verification", .flags = verification_flags()},
      FlagGroup{.title = "Report", .flags = report_flags()},
      FlagGroup{.title = "General", .flags = general_flags()},
  };
  return groups;
}

std::span<const CommandInfo> commands() {
  static constexpr std::array<CommandInfo, 5> all{{
      {.command = Command::repair,
       .help = "Repair ONNX models exported from PyTorch",
       .reads_models = true},
      {.command = Command::check,
       .name = "check",
       .help = "Report faults and write nothing",
       .reads_models = true},
      {.command = Command::compare,
       .name = "compare",
       .help = "Run two models, and name the first value that departs",
       .reads_models = true},
      {.command = Command::rule, .name = "rule", .help = "Print a rule's page, or list the rules"},
      {.command = Command::completions,
       .name = "completions",
       .help = "Print a completion script for bash or zsh"},
  }};
  return all;
}

const CommandInfo& command_info(Command command) {
  return *std::ranges::find(commands(), command, &CommandInfo::command);
}

bool takes_flags(Command command, const FlagGroup& group) {
  return command == Command::repair || (command == Command::check && group.for_check) ||
         (command == Command::compare && group.for_compare);
}

}  // namespace onnx_fix::cli
