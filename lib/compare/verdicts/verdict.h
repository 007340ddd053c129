#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "lib/compare/comparison.h"
#include "lib/compare/locate/lessons.h"
#include "lib/compare/locate/part.h"
#include "lib/report/report.h"

namespace onnx_fix::verify {

struct Verdict {
  /// It has failed if a finding is an error, or if a repair changed what it should not have.
  report::Verification verification;
  std::vector<Finding> findings;
  /// The first fault, as a model of its own. Null unless the settings ask for one.
  std::shared_ptr<const Reproducer> reproducer;

  /// Whether the target's runtime has a fault on some inputs, which may be only a warning.
  bool fails_in_target = false;
  /// Whether it lies in a node that the legalizer built.
  bool blames_lowering = false;
  std::vector<Lesson> lessons;

  /// Keeps the figures of each output, and the precision that they were judged by.
  void record_outputs(const Comparison& comparison, const Criteria& criteria,
                      const Interface& interface);
  /// Adds a detail for each pair of an output and what is said of it. Neighbours of which the same
  /// is said share a line.
  void describe_outputs(const std::vector<std::pair<std::string, std::string>>& clauses,
                        std::string_view place = {});
};

/// The difference, and the bound that it breaks.
std::string explain(const Difference& difference, const Criteria& criteria);
/// "cosine 0.9987, SNR 25.9 dB". Empty where these are not numbers.
std::string accuracy_text(const Difference& difference);

}  // namespace onnx_fix::verify
