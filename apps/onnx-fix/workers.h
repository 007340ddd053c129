#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "apps/onnx-fix/jobs.h"
#include "lib/report/report.h"

namespace onnx_fix::cli {

using JobDone = std::function<void(std::size_t position, report::FileReport file)>;

/// Where workers cannot be forked, each comes the same way from main, and stays here.
void serve_if_worker(const Options& options);

/// Processes every job, and calls `done` as each finishes. Workers are processes rather than
/// threads, so that a model which crashes a library fails alone.
void run_jobs(std::span<const Job> jobs, const Options& options, const JobDone& done);

}  // namespace onnx_fix::cli
