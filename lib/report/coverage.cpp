#include "lib/report/coverage.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "lib/report/phrases.h"

namespace onnx_fix::report {
namespace {

bool was_run(const FileReport& file) { return file.verification.has_value(); }

bool was_compared(const FileReport& file) {
  const auto matches = [](const auto& run) {
    return run.outcome == Verification::Run::Outcome::matches;
  };
  return was_run(file) && (!file.verification->outputs.empty() ||
                           std::ranges::any_of(file.verification->runs, matches));
}

std::vector<std::string> checked_in(const FileReport& file, const Report& report) {
  std::vector<std::string> checked;
  if (file.facts.is_understood) checked.emplace_back("the ONNX specification");
  if (file.facts.is_understood && !report.leaves_out_rules) {
    if (file.facts.has_recorded_calls) checked.emplace_back("the recorded PyTorch calls");
    if (file.facts.has_dynamic_inputs) checked.emplace_back("the dynamic sizes");
    if (!report.target.empty()) checked.push_back("the known limits of " + report.target);
  } else if (file.facts.is_understood) {
    checked.emplace_back("the selected rules");
  }
  if (was_run(file)) checked.push_back("a run in " + file.verification->runtime);
  if (was_compared(file)) checked.emplace_back("the test data's expected values");
  return checked;
}

std::vector<std::string> not_checked_in(const FileReport& file, const Report& report) {
  std::vector<std::string> open;
  if (!file.facts.is_understood) {
    open.emplace_back("the graph");
  } else if (report.leaves_out_rules) {
    open.emplace_back("the rules that --select or --ignore leaves out");
  }
  if (file.facts.has_lost_calls()) {
    open.emplace_back(
        "faults that only recorded calls reveal (TorchScript and optimizers leave none)");
  }
  const bool is_elsewhere = !report.target.empty() && !report.targets_onnxruntime &&
                            !(was_run(file) && file.verification->ran_in_target);
  if (is_elsewhere) {
    open.push_back("whether the model runs in " + report.target);
  } else if (!was_run(file)) {
    open.emplace_back("whether the model runs");
  }
  if (was_compared(file)) {
    open.emplace_back("its results on other inputs");
  } else {
    open.emplace_back(file.facts.is_from_pytorch ? "whether its results match PyTorch's"
                                                 : "whether its results are right");
  }
  return open;
}

std::string next_step_for(const FileReport& file, Mode mode) {
  if (!was_run(file)) {
    return mode == Mode::diff ? "repair with -o OUT --verify, which also runs the model"
                              : "add --verify to run the model in ONNX Runtime";
  }
  if (file.facts.is_from_pytorch) {
    return "compare the file with its module in Python: onnx_fix.compare(model, args, path)";
  }
  return was_compared(file) ? "" : "give --test-data with the outputs that you expect";
}

/// Each phrase once, with its count if some of the files lack it.
template <class PhrasesOf>
std::vector<std::string> merged(const std::vector<const FileReport*>& files, PhrasesOf phrases_of) {
  using Counted = std::pair<std::string, std::size_t>;
  std::vector<Counted> counts;
  for (const FileReport* file : files) {
    for (std::string& phrase : phrases_of(*file)) {
      const auto known = std::ranges::find(counts, phrase, &Counted::first);
      ++(known == counts.end() ? counts.emplace_back(std::move(phrase), 0) : *known).second;
    }
  }
  std::vector<std::string> phrases;
  for (const auto& [phrase, count] : counts) {
    phrases.push_back(
        count == files.size() ? phrase : fmt::format("{} for {}", phrase, counted(count, "model")));
  }
  return phrases;
}

}  // namespace

Coverage coverage_of(std::span<const FileReport> files, const Report& report) {
  std::vector<const FileReport*> processed;
  for (const FileReport& file : files) {
    if (file.error.empty()) processed.push_back(&file);
  }
  if (report.mode == Mode::compare && !processed.empty()) {
    const Verification& verification = *processed.front()->verification;
    return {
        .checked = {fmt::format("both files on {} of inputs in {}",
                                counted(verification.runs.size(), "set"), verification.runtime)},
        .not_checked = {"their results on other inputs"}};
  }
  Coverage coverage{
      .checked = merged(processed, [&](const auto& file) { return checked_in(file, report); }),
      .not_checked =
          merged(processed, [&](const auto& file) { return not_checked_in(file, report); })};
  for (const FileReport* file : processed) {
    if (coverage.next_step.empty()) coverage.next_step = next_step_for(*file, report.mode);
  }
  return coverage;
}

std::vector<std::string> coverage_lines(const Report& report) {
  const Coverage coverage = coverage_of(report.files, report);
  std::vector<std::string> lines;
  const auto add = [&](std::string_view label, const std::string& text) {
    if (!text.empty()) lines.push_back(fmt::format("{}: {}.", label, text));
  };
  add("Checked", as_list(coverage.checked));
  add("Not checked", as_list(coverage.not_checked));
  add("Next", coverage.next_step);
  return lines;
}

}  // namespace onnx_fix::report
