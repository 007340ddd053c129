#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lib/platform/child_process.h"
#include "lib/platform/temporary.h"
#include "lib/run/execution.h"
#include "lib/run/protocol.h"
#include "lib/run/runtime.h"

namespace onnx_fix::verify {

/// A runtime in a process of its own, which may print, hang or abort. The process starts on first
/// use and again after a crash, and neither it nor its temporary files outlive the Runner.
/// The members throw Error for a runner that breaks its contract.
class Runner {
 public:
  /// `seconds` are allowed for starting, and for each execution.
  Runner(Runtime runtime, double seconds);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  /// Empty if the runtime is installed, and otherwise a clause.
  [[nodiscard]] std::string why_absent();
  /// With its version, once it has started.
  [[nodiscard]] const std::string& title() const { return runtime_.title; }
  [[nodiscard]] Runtime::Kind kind() const { return runtime_.kind; }
  /// Whether it has turned out to be a parser, whose runs give no values.
  [[nodiscard]] bool only_loads() const { return only_loads_; }
  [[nodiscard]] std::size_t executions() const { return executions_; }

  /// Loads a model and runs it on each set. A set that crashes the runtime fails alone.
  Execution execute(const Request& load, std::span<const DataSet> sets);
  /// The advice for a model that ran out of time.
  [[nodiscard]] std::string too_slow(std::string_view model) const;

 private:
  using Clock = std::chrono::steady_clock;
  [[nodiscard]] Clock::time_point deadline() const;
  [[nodiscard]] platform::Program program();
  /// Nothing if time ran out. A crash is a failure.
  std::optional<Reply> receive(Clock::time_point deadline);
  void stop();

  Runtime runtime_;
  double seconds_;
  platform::Temporaries temporaries_;
  std::string scratch_;
  std::unique_ptr<platform::ChildProcess> process_;
  bool only_loads_ = false;
  std::size_t executions_ = 0;
};

}  // namespace onnx_fix::verify
