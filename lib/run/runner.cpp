#include "lib/run/runner.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <system_error>
#include <utility>

#include "lib/platform/error.h"
#include "lib/platform/packing.h"
#include "lib/platform/text_file.h"
#include "lib/run/ort_server.h"

namespace onnx_fix::verify {
namespace {

/// The model is a temporary file, whose path means nothing to the user.
RuntimeError error_without_path(std::string text, const std::string& path) {
  for (auto at = text.find(path); at != std::string::npos; at = text.find(path, at + 1))
    text.replace(at, path.size(), "model.onnx");
  return parse_runtime_error(text);
}

}  // namespace

Runner::Runner(Runtime runtime, double seconds) : runtime_(std::move(runtime)), seconds_(seconds) {}

Runner::~Runner() { stop(); }

void Runner::stop() {
  if (process_) process_->kill();
  process_.reset();
}

Runner::Clock::time_point Runner::deadline() const {
  const std::chrono::duration<double> allowed(std::min(seconds_, 1e6));
  return Clock::now() + std::chrono::ceil<Clock::duration>(allowed);
}

platform::Program Runner::program() {
  if (kind() == Runtime::Kind::onnxruntime)
    return {.command = {runtime_.program, std::string(ort_server_word), runtime_.source}};
  if (scratch_.empty()) scratch_ = temporaries_.new_folder();
  const auto written = [&](const std::string& name) {
    std::string path = fmt::format("{}/{}.py", scratch_, name);
    platform::write_file(path, runner_source(name));
    return path;
  };
  // A built-in runner starts in the scratch folder, so that no setting of Python's can lead it to
  // import from the user's.
  const bool is_built_in = kind() == Runtime::Kind::built_in_runner;
  return {.command = {runtime_.program, "-B", written("host"),
                      is_built_in ? written(runtime_.source) : runtime_.source},
          .environment = {{"TMPDIR", scratch_}, {"TMP", scratch_}, {"ORT_DISABLE_TELEMETRY", "1"}},
          .folder = is_built_in ? scratch_ : ""};
}

std::optional<Reply> Runner::receive(Clock::time_point deadline) {
  const std::array<const platform::ChildProcess*, 1> watched{process_.get()};
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  if (!platform::wait_for_any(watched, left)) {
    stop();
    return std::nullopt;
  }
  if (const auto message = process_->channel().receive()) {
    auto reply = platform::unpack<Reply>(*message);
    if (reply.kind != Reply::Kind::broken) return reply;
    stop();
    throw Error(fmt::format("{} {}", title(), parse_runtime_error(reply.text).text));
  }
  const std::string end = process_->finish();
  stop();
  return Reply{.kind = Reply::Kind::failed, .text = "the runtime crashed: " + end};
}

std::string Runner::why_absent() {
  if (process_) return {};
  if (runtime_.program.empty()) return "there is no Python on PATH";
  try {
    process_ = std::make_unique<platform::ChildProcess>(program());
  } catch (const std::system_error& error) {
    throw Error(
        fmt::format("{} does not start in {} ({})", title(), runtime_.program, error.what()));
  }
  const std::optional<Reply> greeting = receive(deadline());
  if (!greeting) throw Error(too_slow("starting " + title()));
  if (greeting->kind == Reply::Kind::done) {
    if (!greeting->text.empty()) runtime_.title = greeting->text;
    return {};
  }
  stop();
  if (greeting->kind == Reply::Kind::absent) return greeting->text;
  throw Error(
      fmt::format("{} does not start in {} ({})", title(), runtime_.program, greeting->text));
}

Execution Runner::execute(const Request& load, std::span<const DataSet> sets) {
  ++executions_;
  Request absolute = load;
  absolute.path = std::filesystem::absolute(load.path).generic_string();
  Execution execution;
  Clock::time_point end;
  const auto ask = [&](Request request) {
    process_->channel().send(platform::pack(std::move(request)));
    std::optional<Reply> reply = receive(end);
    execution.timed_out = !reply;
    if (!reply) return Run{};
    only_loads_ |= reply->kind == Reply::Kind::only_loads;
    if (reply->kind != Reply::Kind::failed) return Run{.values = std::move(reply->values)};
    return Run{.error = error_without_path(reply->text, absolute.path)};
  };
  for (const DataSet& set : sets) {
    if (execution.runs.empty() || !process_) {
      if (const std::string absent = why_absent(); !absent.empty())
        throw Error(fmt::format("{} cannot be run, since {}", title(), absent));
      if (execution.runs.empty()) end = deadline();
      execution.load_error = ask(absolute).error;
      if (execution.load_error || execution.timed_out) break;
    }
    Run run = ask({.inputs = set.inputs});
    if (execution.timed_out) break;
    execution.runs.push_back(std::move(run));
  }
  // ONNX Runtime starts in a moment, and only an exit gives all its memory back.
  if (kind() == Runtime::Kind::onnxruntime) stop();
  return execution;
}

std::string Runner::too_slow(std::string_view model) const {
  return fmt::format("{} did not finish in {} s. Raise --verify-timeout, or give smaller inputs",
                     model, seconds_);
}

}  // namespace onnx_fix::verify
