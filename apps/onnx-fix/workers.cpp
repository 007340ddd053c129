#include "apps/onnx-fix/workers.h"

#include <fmt/format.h>

#include <memory>
#include <system_error>

#include "apps/onnx-fix/process_model.h"
#include "lib/platform/child_process.h"
#include "lib/platform/environment.h"
#include "lib/platform/error.h"
#include "lib/platform/packing.h"
#include "lib/report/transfer.h"

namespace onnx_fix::cli {
namespace {

platform::ChildBody worker_for(const Options& options) {
  return [&options](const platform::Channel& parent) {
    while (const auto job = parent.receive())
      parent.send(report::pack(process_model(platform::unpack<Job>(*job), options)));
  };
}

class WorkerPool {
 public:
  WorkerPool(std::span<const Job> jobs, const Options& options)
      : jobs_(jobs),
        options_(options),
        size_(
            static_cast<std::size_t>(options.jobs > 0 ? options.jobs : platform::usable_cores())) {}

  void run(const JobDone& done) {
    platform::stop_children_on_signal();
    for (start_workers(); !workers_.empty(); start_workers()) {
      std::vector<const platform::ChildProcess*> processes;
      processes.reserve(workers_.size());
      for (const Worker& worker : workers_) processes.push_back(worker.process.get());
      const auto ready = static_cast<std::ptrdiff_t>(platform::wait_for_any(processes).value_or(0));
      Worker worker = std::move(*(workers_.begin() + ready));
      workers_.erase(workers_.begin() + ready);

      const std::size_t position = worker.position;
      const auto answer = worker.process->channel().receive();
      if (!answer) {
        done(position, crash_report(position, worker.process->finish()));
        continue;
      }
      if (next_ < jobs_.size()) assign(std::move(worker));
      done(position, report::unpack(*answer));
    }
  }

 private:
  struct Worker {
    std::unique_ptr<platform::ChildProcess> process;
    std::size_t position = 0;
  };

  /// Starts workers while there are places and jobs, which also replaces one that died.
  void start_workers() {
    while (workers_.size() < size_ && next_ < jobs_.size()) {
      try {
        assign({.process = std::make_unique<platform::ChildProcess>(worker_for(options_))});
      } catch (const std::system_error& error) {
        if (workers_.empty())
          throw Error(
              fmt::format("{}. Check the system's limits, as with `ulimit -a`.", error.what()));
        size_ = workers_.size();
      }
    }
  }

  void assign(Worker worker) {
    worker.position = next_++;
    worker.process->channel().send(platform::pack(jobs_[worker.position]));
    workers_.push_back(std::move(worker));
  }

  [[nodiscard]] report::FileReport crash_report(std::size_t position, std::string_view end) const {
    return {.path = jobs_[position].input,
            .error = fmt::format("the process that was working on it ended ({}). Unless it was "
                                 "stopped from outside, this is a bug in onnx-fix.",
                                 end)};
  }

  std::span<const Job> jobs_;
  const Options& options_;
  std::size_t size_;
  std::size_t next_ = 0;
  std::vector<Worker> workers_;
};

}  // namespace

void serve_if_worker(const Options& options) { platform::continue_if_copy(worker_for(options)); }

void run_jobs(std::span<const Job> jobs, const Options& options, const JobDone& done) {
  // For a debugger, a profiler or a leak checker, which watch one process.
  if (!platform::environment_variable("ONNX_FIX_NO_FORK").empty()) {
    for (std::size_t i = 0; i < jobs.size(); ++i) done(i, process_model(jobs[i], options));
    return;
  }
  WorkerPool(jobs, options).run(done);
}

}  // namespace onnx_fix::cli
