#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "apps/onnx-fix/options.h"

namespace onnx_fix::cli {

struct Job {
  std::string input;
  /// Empty if nothing is to be written.
  std::string output;
  /// Set for a folder that could not be searched, which fails like a model that cannot be read.
  std::string error;
};

inline auto members_of(Job& job) { return std::tie(job.input, job.output, job.error); }

/// The models that the arguments name, each once, in the order of the report. Throws Error if there
/// is none, or if outputs would overwrite each other or another input.
std::vector<Job> plan_jobs(const Options& options);

}  // namespace onnx_fix::cli
