#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lib/rewrite/finding.h"
#include "lib/rewrite/model_facts.h"

// What a run has to say, as plain data. Each output format is a function of it.

namespace onnx_fix::report {

/// Only `repair` writes models. In the others a finding that is `fixed` would be.
enum class Mode : std::uint8_t { repair, check, diff, compare };
std::string_view format_as(Mode mode);

/// A value that two files both compute, named after the node of the first file.
struct Layer {
  std::string op;
  std::string node;
  /// Its name in the second file.
  std::string value;
  std::string module_path;
  std::optional<SourceLine> source;
  /// The nodes of the first file that a converter must leave alone for the value to stay exact.
  std::vector<std::string> nodes;
  /// In a run of the whole model, and when the layer is given the first file's values. Either may
  /// be infinite.
  double snr_db = 0;
  double own_snr_db = 0;
  /// Of the worst output, if only this layer added noise. It is measured for quantised files.
  std::optional<double> output_snr_db;
  /// Whether it adds more noise than rounding would.
  bool is_broken = false;
};

/// What running the models showed.
struct Verification {
  /// `not_run` is a verification that could not be carried out.
  enum class Status : std::uint8_t { passed, failed, not_run };
  Status status = Status::not_run;
  /// Such as "ONNX Runtime 1.26.0".
  std::string runtime;
  /// One sentence each. Unless the status is `passed`, they give the reason.
  std::vector<std::string> details;

  /// The model on one set of inputs.
  struct Run {
    /// It `runs` where nothing is expected of it.
    enum class Outcome : std::uint8_t { runs, matches, differs, fails };
    /// The file or folder of test data, or the types of generated inputs.
    std::string inputs;
    Outcome outcome = Outcome::runs;
  };
  std::vector<Run> runs;
  /// Whether the target's runtime or a --runner was among the runtimes.
  bool ran_in_target = false;

  /// What the outputs were judged by: "full", "float16", "int8" …
  std::string precision = "full";
  /// How far an output is from its expected value, or from the other file's.
  struct Output {
    std::string name;
    bool agrees = false;
    std::optional<double> max_error;
    std::optional<double> cosine;
    std::optional<double> snr_db;
  };
  std::vector<Output> outputs;
  /// In the order of computation. Only `compare` has them.
  std::vector<Layer> layers;
};
std::string_view format_as(Verification::Status status);
std::string_view format_as(Verification::Run::Outcome outcome);

struct FileReport {
  std::string path;
  /// Where the result was written; empty if it was not.
  std::string output;
  /// Whether the result differs from the input.
  bool changed = false;
  /// Why the model could not be processed; empty if it was.
  std::string error;
  std::vector<Finding> findings;
  ModelFacts facts;
  /// What else the user should know about the files written.
  std::vector<std::string> notices;
  std::optional<Verification> verification;
};

/// `remaining` means that an error has no repair, whatever else has one.
enum class Status : std::uint8_t { clean, repaired, repairable, remaining, failed };
std::string_view format_as(Status status);
Status status_of(const FileReport& file, Mode mode);

/// Whether the repair was written, as against only possible.
bool is_fixed_on_disk(const Finding& finding, Mode mode);

/// A repair of something that was no fault, such as a negative axis.
bool is_normalisation(const Finding& finding);

struct RuleInfo {
  std::string_view name;
  std::string_view summary;
  /// What a count of its findings is called; may be empty.
  std::string_view plural;
  Severity severity = Severity::error;
  /// Markdown; empty if the rule has no page.
  std::string_view page;
};

struct Report {
  Mode mode = Mode::repair;
  Severity fail_on = Severity::error;
  std::string_view tool_version;
  std::span<const RuleInfo> rules;
  /// The runtime that --target names, as messages call it. Empty for the specification alone.
  std::string target;
  /// The profile's path, or the name of a built-in one. Empty for the specification alone.
  std::string target_source;
  /// Whether that runtime is ONNX Runtime.
  bool targets_onnxruntime = false;
  /// Whether --select or --ignore may have left out rules that run by default.
  bool leaves_out_rules = false;
  /// Whether the JSON has the nodes that each repair removes and adds.
  bool lists_changes = false;
  std::vector<FileReport> files;

  /// Whether the finding is grave enough to fail the run, and the user's model still has it.
  [[nodiscard]] bool fails_on(const Finding& finding) const;
  /// An empty entry for a name that is not listed.
  [[nodiscard]] RuleInfo rule(std::string_view name) const;
};

struct Totals {
  // Models, by status. `repaired` counts the repairable ones too.
  std::size_t clean = 0;
  std::size_t repaired = 0;
  std::size_t remaining = 0;
  std::size_t failed = 0;

  // Findings, by severity, in the models that did not fail.
  struct Counts {
    std::size_t errors = 0;
    std::size_t warnings = 0;
    std::size_t notes = 0;
    [[nodiscard]] std::size_t all() const { return errors + warnings + notes; }
  };
  Counts fixed;
  Counts unfixed;
  /// These are not counted as fixed.
  std::size_t normalisations = 0;
};
Totals totals_of(const Report& report);

}  // namespace onnx_fix::report
