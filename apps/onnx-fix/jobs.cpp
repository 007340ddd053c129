#include "apps/onnx-fix/jobs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <map>
#include <set>

#include "apps/onnx-fix/data_collisions.h"
#include "lib/platform/error.h"
#include "lib/platform/folder.h"
#include "lib/platform/path.h"

namespace onnx_fix::cli {
namespace {

namespace fs = std::filesystem;
using platform::is_folder;

bool has_model_extension(const fs::path& path) {
  std::string extension = path.extension().string();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension == ".onnx";
}

/// Installed packages carry test models by the thousand, and none is the user's.
bool is_python_environment(const std::string& folder) {
  return platform::file_status(folder + "/pyvenv.cfg") ||
         platform::file_status(folder + "/conda-meta");
}

/// Gives every spelling of a folder entry the same name. A link is an entry of its own, since
/// writing replaces it. A batch has many files in few folders, so each folder is resolved once.
class PathResolver {
 public:
  std::string resolved(const std::string& path) {
    const auto [folder, is_new] = folders_.try_emplace(platform::folder_of(path));
    if (is_new) folder->second = platform::resolved_path(folder->first);
    return platform::comparable_path(platform::join_path(folder->second, platform::name_of(path)));
  }

 private:
  std::map<std::string, std::string> folders_;
};

/// Empty for anything but a link to a file that exists.
std::string link_target(const std::string& path) {
  if (!platform::is_link(path)) return {};
  return platform::comparable_path(platform::real_path(path).value_or(""));
}

class JobPlanner {
 public:
  explicit JobPlanner(const Options& options)
      : options_(options), outputs_(platform::file_status(options.output_dir)) {}

  std::vector<Job> plan() && {
    for (const std::string& argument : options_.arguments) {
      if (argument.empty()) throw Error("a path is empty. Is a shell variable unset?");
      if (is_folder(argument)) {
        search(argument);
      } else {
        add(argument, fs::path(argument).filename());
      }
    }
    if (jobs_.empty()) {
      throw Error(
          fmt::format("no *.onnx file in {}. Hidden folders and Python environments are searched "
                      "only if named.",
                      fmt::join(options_.arguments, ", ")));
    }
    if (!options_.output_dir.empty()) refuse_collisions();
    if (options_.in_place) {
      // Repairing the file repairs the link, which stays one.
      std::erase_if(jobs_,
                    [&](const Job& job) { return seen_.contains({link_target(job.input), ""}); });
    }
    return std::move(jobs_);
  }

 private:
  void search(const std::string& root) {
    std::vector<std::string> found;
    std::vector<std::string> pending{"."};
    while (!pending.empty()) {
      const std::string folder = std::move(pending.back());
      pending.pop_back();
      const std::string path = folder == "." ? root : platform::join_path(root, folder);
      const auto entries = platform::entries_of(path);
      if (!entries) {
        jobs_.push_back(
            {.input = path,
             .error = fmt::format("cannot be searched: {}.", platform::last_failure())});
        continue;
      }
      for (const auto& [name, is_a_folder] : *entries) {
        if (name.starts_with('.')) continue;
        if (is_a_folder ? !is_skipped(platform::join_path(path, name)) : has_model_extension(name))
          (is_a_folder ? pending : found).push_back(platform::join_path(folder, name));
      }
    }
    std::ranges::sort(found);
    for (const std::string& relative : found) add(platform::join_path(root, relative), relative);
  }

  [[nodiscard]] bool is_skipped(const std::string& folder) const {
    // Else a second run would take the first one's outputs for inputs.
    const auto status = outputs_ ? platform::file_status(folder) : std::nullopt;
    return (status && status->same_file(*outputs_)) || platform::is_link(folder) ||
           is_python_environment(folder);
  }

  void add(const std::string& input, const fs::path& relative) {
    Job job{.input = input, .output = options_.in_place ? input : options_.output};
    const bool has_own_output = !options_.output_dir.empty();
    if (has_own_output) job.output = (options_.output_dir / relative).generic_string();
    const bool is_new =
        seen_.emplace(paths_.resolved(job.input), has_own_output ? job.output : "").second;
    if (is_new) jobs_.push_back(std::move(job));
  }

  void refuse_collisions() {
    std::set<std::string> inputs;
    for (const auto& [input, output] : seen_) inputs.insert({input, link_target(input)});
    std::map<std::string, const Job*> writers;
    for (const Job& job : jobs_) {
      if (job.output.empty()) continue;
      const std::string output = paths_.resolved(job.output);
      if (inputs.contains(output)) {
        throw Error(fmt::format(
            "the output of {} would replace the input {}. Choose another --output-dir, or use "
            "--in-place.",
            job.input, job.output));
      }
      const auto [writer, is_first] = writers.emplace(output, &job);
      if (!is_first) {
        throw Error(fmt::format(
            "{} and {} would both be written to {}. Name a folder that holds both, so that their "
            "relative paths are kept.",
            writer->second->input, job.input, job.output));
      }
    }
  }

  const Options& options_;
  std::optional<platform::FileStatus> outputs_;
  PathResolver paths_;
  /// The resolved input, and the output if that is under --output-dir.
  std::set<std::pair<std::string, std::string>> seen_;
  std::vector<Job> jobs_;
};

void refuse_wrong_kind_of_path(const Options& options) {
  std::error_code error;
  if (fs::exists(options.output_dir, error) && !is_folder(options.output_dir)) {
    throw Error(fmt::format("--output-dir: {} is not a folder. To write one file, use -o.",
                            options.output_dir));
  }
  if (options.output.empty()) return;
  if (options.arguments.size() > 1 || is_folder(options.arguments.front())) {
    throw Error("-o takes one model. For several, or a folder, use --output-dir or --in-place.");
  }
  if (is_folder(options.output) || !fs::path(options.output).has_filename()) {
    throw Error(
        fmt::format("-o: {} is a folder. Name the file, or use --output-dir.", options.output));
  }
  if (options.output == "-") throw Error("-o: a model cannot go to standard output. Name a file.");
}

/// onnx.load goes by the extension, and would parse such a file as text.
void refuse_text_extension(const fs::path& output) {
  constexpr std::array text_extensions{".json",  ".onnxjson", ".onnxtext",  ".onnxtxt",
                                       ".pbtxt", ".prototxt", ".textproto", ".txtpb"};
  const std::string extension = output.extension().string();
  if (std::ranges::count(text_extensions, extension) == 0) return;
  throw Error(fmt::format(
      "-o: ONNX reads a {} file as text, and onnx-fix writes only the binary form. Name a .onnx "
      "file; onnx.load and onnx.save convert it.",
      extension));
}

}  // namespace

std::vector<Job> plan_jobs(const Options& options) {
  refuse_wrong_kind_of_path(options);
  refuse_text_extension(options.output);
  std::vector<Job> jobs = JobPlanner(options).plan();
  refuse_data_collisions(jobs, options);
  return jobs;
}

}  // namespace onnx_fix::cli
