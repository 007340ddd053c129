#include "apps/onnx-fix/data_collisions.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "lib/io/model_file.h"
#include "lib/platform/error.h"
#include "lib/platform/file.h"

namespace onnx_fix::cli {
namespace {

/// Whether the outputs mirror one folder, in which no two files have the same path.
bool mirrors_one_folder(const std::vector<Job>& jobs, const Options& options) {
  std::set<std::string> folders;
  for (const Job& job : jobs) folders.insert(platform::folder_of(job.input));
  return options.arguments.size() == 1 ||
         (folders.size() == 1 && std::ranges::all_of(jobs, [&](const Job& job) {
            return platform::folder_of(job.output) == platform::folder_of(jobs.front().output);
          }));
}

std::map<std::string, std::string> data_files_of(const Job& job, const Options& options) {
  try {
    return io::ModelFile(job.input, {.follow_data_links = options.follow_data_links}).data_files();
  } catch (const Error&) {
    // The job fails in its turn, with the same message.
    return {};
  }
}

bool have_same_bytes(const std::string& a, const std::string& b) {
  return a == b || platform::InputFile(a, a).same_bytes(platform::InputFile(b, b));
}

}  // namespace

void refuse_data_collisions(const std::vector<Job>& jobs, const Options& options) {
  if (options.output_dir.empty() || mirrors_one_folder(jobs, options)) return;
  struct Writer {
    const Job* job;
    std::string source;
  };
  std::map<std::string, Writer> writers;
  for (const Job& job : jobs) {
    if (job.output.empty()) continue;
    const std::string folder = platform::folder_of(job.output);
    for (const auto& [location, source] : data_files_of(job, options)) {
      const std::string path = platform::normal_path(platform::join_path(folder, location));
      const Writer& first =
          writers.try_emplace(platform::comparable_path(path), Writer{&job, source}).first->second;
      if (have_same_bytes(first.source, source)) continue;
      throw Error(fmt::format(
          "{} and {} have different data files that would both be written to {}. Name a folder "
          "that holds both, so that their relative paths are kept.",
          first.job->input, job.input, path));
    }
  }
}

}  // namespace onnx_fix::cli
