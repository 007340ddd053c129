#include "lib/verify/execute.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <memory>
#include <utility>

#include "lib/platform/child_process.h"
#include "lib/platform/packing.h"
#include "lib/verify/ort_session.h"
#include "lib/verify/runtime_api.h"

namespace onnx_fix::verify {

// An unnamed namespace would hide it from lookup by argument.
// NOLINTNEXTLINE(misc-use-anonymous-namespace)
static auto members_of(Run& run) { return std::tie(run.error, run.values); }

namespace {

using Clock = std::chrono::steady_clock;
/// Called in the child process.
using Loader = std::function<LoadedModel()>;

template <class Work>
void send_outcome(const platform::Channel& parent, Work work) {
  Run run;
  try {
    run.values = work();
  } catch (const std::exception& error) {
    run.error = parse_runtime_error(error.what());
  }
  parent.send(platform::pack(std::move(run)));
}

/// Sends one message once the model is loaded, and one for each set.
void serve_runs(const platform::Channel& parent, const Loader& load,
                std::span<const DataSet> sets) {
  platform::discard_output();
  LoadedModel model;
  send_outcome(parent, [&] {
    model = load();
    return std::vector<Datum>();
  });
  if (!model) return;
  for (const DataSet& set : sets) send_outcome(parent, [&] { return model(set.inputs); });
}

/// Adds the runs that one child process gets through.
void run_in_child(const Loader& load, std::span<const DataSet> sets, Clock::time_point deadline,
                  Execution& execution) {
  platform::ChildProcess child(
      [&](const platform::Channel& parent) { serve_runs(parent, load, sets); });
  const std::array<const platform::ChildProcess*, 1> watched{&child};
  for (std::size_t step = 0; step <= sets.size(); ++step) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (!platform::wait_for_any(watched, left)) {
      child.kill();
      execution.timed_out = true;
      return;
    }
    const auto message = child.channel().receive();
    Run run = message
                  ? platform::unpack<Run>(*message)
                  : Run{.error = RuntimeError{.text = "the runtime crashed: " + child.finish()}};
    if (step == 0) {
      execution.load_error = std::move(run.error);
    } else {
      execution.runs.push_back(std::move(run));
    }
    if (!message || execution.load_error) return;
  }
}

Execution run_in_children(const Loader& load, std::span<const DataSet> sets, double seconds) {
  const std::chrono::duration<double> allowed(std::min(seconds, 1e6));
  const auto deadline = Clock::now() + std::chrono::ceil<Clock::duration>(allowed);
  Execution execution;
  while (execution.runs.size() < sets.size() && !execution.load_error && !execution.timed_out)
    run_in_child(load, sets.subspan(execution.runs.size()), deadline, execution);
  return execution;
}

}  // namespace

Execution execute(const Session& session, std::span<const DataSet> sets,
                  const VerifySettings& settings) {
  const auto load = [&]() -> LoadedModel {
    const auto model =
        std::make_shared<OrtModel>(settings.runtime.library, session.path, session.optimizes);
    return [model, &session](const std::vector<Datum>& inputs) {
      std::vector<Datum> values = model->run(inputs, session.fetched);
      if (session.summarize) std::ranges::for_each(values, session.summarize);
      return values;
    };
  };
  return run_in_children(load, sets, settings.seconds);
}

Execution execute_in_target(const std::string& path, const std::vector<std::string>& outputs,
                            std::span<const DataSet> sets, const VerifySettings& settings) {
  const TargetRuntime& target = *settings.target;
  return run_in_children([&] { return target.api->load(target.installed.library, path, outputs); },
                         sets, settings.seconds);
}

}  // namespace onnx_fix::verify
