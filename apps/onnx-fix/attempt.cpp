#include "apps/onnx-fix/attempt.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "apps/onnx-fix/console.h"
#include "lib/compare/value_ranges.h"
#include "lib/graph/infer/infer.h"
#include "lib/instrument/reach.h"
#include "lib/io/strip_source.h"
#include "lib/platform/error.h"
#include "lib/platform/path.h"
#include "lib/platform/text_file.h"
#include "passes/rules.h"
#include "passes/targets/profiles.h"

namespace onnx_fix::cli {
namespace {

std::string learnt_profile(std::span<const verify::Lesson> lessons, const Options& options,
                           const std::string& extends) {
  const auto& target = options.settings.target;
  const auto& runtime = options.verification.target;
  const Profile& base = target ? *target : passes::built_in_profile("onnx");
  return verify::as_profile(lessons, target || !runtime ? base.title : runtime->title,
                            target ? extends : "", base.advises);
}

/// The lessons go through a file, so that a saved profile gives just the repair that was measured.
std::shared_ptr<const Profile> taught_target(std::span<const verify::Lesson> lessons,
                                             const Options& options) {
  platform::Temporaries temporaries;
  const std::string path = temporaries.new_folder() + "/learnt.toml";
  platform::write_file(path, learnt_profile(lessons, options, options.target));
  return passes::load_target(path, {});
}

bool breaks_any(const Model& model, std::span<const verify::Lesson> lessons) {
  for (const verify::Lesson& lesson : lessons) {
    const auto is_refused = [&](Node node) { return lesson.objects_to(node); };
    for (const Graph graph : model.graphs()) {
      if (std::ranges::any_of(graph.nodes(), is_refused)) return true;
    }
  }
  return false;
}

}  // namespace

void StepTimer::finished(std::string_view step) {
  const auto now = std::chrono::steady_clock::now();
  log(step, std::chrono::duration<double>(now - std::exchange(start_, now)).count());
}

void StepTimer::log(std::string_view step, double seconds) const {
  if (logs_) log_debug(fmt::format("{}: {:8.2f} ms  {}", path_, seconds * 1e3, step));
}

void Attempt::stage(const Job& job, const Options& options) {
  if (const int nodes = options.strip_source ? io::strip_source(file->proto()) : 0) {
    result.changed = true;
    result.explanations.push_back(fmt::format("removed the paths and source lines of {} node{}",
                                              nodes, nodes == 1 ? "" : "s"));
  }
  if (result.changed || !options.in_place) {
    staged.emplace(
        file->stage(job.output, result.changed, {.create_folders = !options.output_dir.empty()}));
  }
  repair.repaired_path = staged ? staged->path() : job.input;
}

Attempt run_rules(const Job& job, const Options& options, std::span<const verify::Lesson> lessons,
                  StepTimer& timer) {
  Attempt attempt{.file = std::make_unique<io::ModelFile>(
                      job.input, io::LoadOptions{.follow_data_links = options.follow_data_links}),
                  .repair = {.original_path = job.input}};
  io::ModelFile& file = *attempt.file;
  RunResult& result = attempt.result;
  verify::Repair& repair = attempt.repair;
  timer.finished("load");
  Model model(file.proto(), &file);
  infer::load(model);
  timer.finished("index");
  Settings settings = options.settings;
  if (!lessons.empty()) settings.target = taught_target(lessons, options);
  if (!options.verification.test_data.empty()) {
    settings.measure_values = [&](Model& edited) {
      return verify::measure_value_ranges(edited, file, options.verification);
    };
  }
  settings.record_changes |= options.diff || options.format == Format::markdown;
  result = run_passes(model, passes::pipeline(), settings);
  for (const auto& [stage, seconds] : result.timings) {
    // A line for every rule would bury the findings that -v is asked for.
    if (seconds >= 1e-3) timer.log("  " + stage, seconds);
  }
  if (options.verify && result.changed) {
    repair.changed = true;
    repair.corrected_values = verify::corrected_values(model);
    repair.corrected_values.insert(result.corrected_outputs.begin(),
                                   result.corrected_outputs.end());
  }
  attempt.breaks_lesson = breaks_any(model, lessons);
  timer.finished("rules and validation");
  return attempt;
}

void save_profile(std::span<const verify::Lesson> lessons, const Options& options) {
  namespace fs = std::filesystem;
  const std::string& path = options.save_profile;
  std::error_code error;
  if (fs::equivalent(path, options.target, error) ||
      (fs::exists(path, error) &&
       !platform::read_text_file(path).starts_with(verify::learnt_profile_mark))) {
    throw Error(fmt::format(
        "--save-profile: {} is the target, or is no profile that onnx-fix wrote. Name a new file",
        path));
  }
  const fs::path extended = options.target;
  const std::string extends =
      extended.is_absolute()
          ? ("." / fs::proximate(extended, platform::folder_of(path), error)).generic_string()
          : options.target;
  platform::write_file(path, learnt_profile(lessons, options, extends));
}

}  // namespace onnx_fix::cli
