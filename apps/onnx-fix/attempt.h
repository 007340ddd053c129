#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "apps/onnx-fix/jobs.h"
#include "lib/compare/verdicts/verifier.h"
#include "lib/io/model_file.h"
#include "lib/rewrite/pass_manager.h"

namespace onnx_fix::cli {

/// Logs, under --verbose, where the time goes.
class StepTimer {
 public:
  StepTimer(const Job& job, const Options& options) : path_(job.input), logs_(options.verbose) {}

  /// Logs the time since the last step.
  void finished(std::string_view step);
  void log(std::string_view step, double seconds) const;

 private:
  std::string_view path_;
  bool logs_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// One pass of the rules over a job's model, and what becomes of the result.
struct Attempt {
  std::unique_ptr<io::ModelFile> file;
  RunResult result;
  /// Whether the rules left a node that one of the lessons objects to.
  bool breaks_lesson = false;
  verify::Repair repair;
  /// Nothing if there is nothing to write.
  std::optional<io::StagedOutput> staged;
  verify::Verdict verdict;

  /// Writes the result under a temporary name, unless it would replace the input by itself.
  void stage(const Job& job, const Options& options);
};

/// Runs the rules, under a target that extends the user's by the lessons.
Attempt run_rules(const Job& job, const Options& options, std::span<const verify::Lesson> lessons,
                  StepTimer& timer);

/// Writes the lessons for --save-profile. Throws Error, and replaces only another such profile.
void save_profile(std::span<const verify::Lesson> lessons, const Options& options);

}  // namespace onnx_fix::cli
