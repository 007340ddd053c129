#include "apps/onnx-fix/own_lowerings.h"

#include <fmt/format.h>

#include "lib/platform/error.h"

namespace onnx_fix::cli {
namespace {

std::shared_ptr<const Profile> without_own_lowerings(const Profile& profile) {
  auto plain = std::make_shared<Profile>(profile);
  plain->lowerings.clear();
  if (plain->device) plain->device = without_own_lowerings(*plain->device);
  return plain;
}

}  // namespace

void test_own_lowerings(const Job& job, const Options& options, StepTimer& timer,
                        std::vector<std::string>& notices) {
  const auto& target = options.settings.target;
  if (!target || target->lowerings.empty()) return;
  platform::Temporaries temporaries;
  Options trial = options;
  trial.in_place = false;
  trial.verification.target.reset();
  trial.verification.target_without_runner.clear();
  const auto repaired = [&] {
    const Job copy{.input = job.input, .output = temporaries.new_folder() + "/model.onnx"};
    Attempt attempt = run_rules(copy, trial, {}, timer);
    attempt.stage(copy, trial);
    return attempt;
  };
  const Attempt with = repaired();
  trial.settings.target = without_own_lowerings(*target);
  const Attempt without = repaired();

  const verify::Verdict verdict =
      verify::Verifier(trial.verification)
          .compare_files(without.repair.repaired_path, with.repair.repaired_path);
  timer.finished("test the profile's lowerings");
  using Status = report::Verification::Status;
  if (verdict.verification.status == Status::not_run) {
    notices.emplace_back(
        "the profile's lowerings were not tested, since ONNX Runtime does not run the model "
        "without them");
  }
  for (const Finding& finding : verdict.findings) {
    if (finding.severity != Severity::error || !finding.departure) continue;
    throw Error(fmt::format(
        "verification failed, so nothing was written: the profile's lowering departs from its "
        "operator: \"{}\" {}. Correct the function in {}",
        finding.departure->value, finding.departure->detail, options.target));
  }
}

}  // namespace onnx_fix::cli
