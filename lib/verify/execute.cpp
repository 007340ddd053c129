#include "lib/verify/execute.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "lib/platform/child_process.h"
#include "lib/platform/packing.h"
#include "lib/verify/ort_session.h"

namespace onnx_fix::verify {
namespace {

/// The child sends one once the model is loaded, and one for each set.
struct RuntimeStep {
  std::optional<std::string> error;
  std::vector<Datum> outputs;
};

auto members_of(RuntimeStep& step) { return std::tie(step.error, step.outputs); }

/// One line, without the path of a staged model, which differs from run to run.
std::string tidy_runtime_message(std::string message, const std::string& path) {
  const std::string preamble = fmt::format("Load model from {} failed:", path);
  if (message.starts_with(preamble)) message.erase(0, preamble.size());
  std::ranges::replace(message, '\n', ' ');
  message.erase(message.find_last_not_of(" .") + 1);
  return message;
}

}  // namespace

Execution execute(const Runtime& runtime, const std::string& path, const std::vector<DataSet>& sets,
                  const std::vector<Port>& outputs, double seconds) {
  platform::ChildProcess child([&](const platform::Channel& parent) {
    platform::discard_output();
    try {
      std::vector<std::string> names;
      names.reserve(outputs.size());
      for (const Port& port : outputs) names.push_back(port.name);
      const OrtModel model(runtime.library, path);
      parent.send(platform::pack(RuntimeStep{}));
      for (const DataSet& set : sets) {
        parent.send(platform::pack(RuntimeStep{.outputs = model.run(set.inputs, names)}));
      }
    } catch (const std::exception& error) {
      parent.send(platform::pack(RuntimeStep{.error = tidy_runtime_message(error.what(), path)}));
    }
  });

  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::duration<double>(std::min(seconds, 1e6));
  const std::array<const platform::ChildProcess*, 1> watched{&child};
  Execution execution;
  for (std::size_t step = 0; step <= sets.size(); ++step) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (!platform::wait_for_any(watched, left)) {
      child.kill();
      execution.end = Execution::End::timed_out;
      break;
    }
    const auto message = child.channel().receive();
    RuntimeStep result = message ? platform::unpack<RuntimeStep>(*message)
                                 : RuntimeStep{.error = "the runtime crashed: " + child.finish()};
    if (result.error) {
      execution.end = step == 0 ? Execution::End::not_loaded : Execution::End::not_run;
      execution.cause = *result.error;
      break;
    }
    if (step > 0) execution.outputs.push_back(std::move(result.outputs));
  }
  return execution;
}

}  // namespace onnx_fix::verify
