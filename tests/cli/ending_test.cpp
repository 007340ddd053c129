#include <filesystem>
#include <thread>

#include "lib/platform/temporary.h"
#include "tests/cli/workspace.h"

namespace onnx_fix::testing {
namespace {

void await(const std::function<bool()>& holds) {
  for (int attempt = 0; attempt < 3000 && !holds(); ++attempt)
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  REQUIRE(holds());
}

/// A batch whose first model never finishes in the runtime.
struct StuckBatch {
  Workspace here;
  TempDir temporaries;
  std::unique_ptr<Process> process;
  int worker = 0;
  int runtime = 0;

  StuckBatch() {
    here.write("a.onnx", endless_model());
    here.write("b.onnx", repairable_model());
    process = std::make_unique<Process>(
        std::vector<std::string>{onnx_fix_path(), ".", "--output-dir", "out", "--verify", "-j1"},
        here.inside({.environment = {{platform::temporary_variable, temporaries.path()}}}));
    await([&] {
      const bool has_staged = file_exists(here / "out") && !std::filesystem::is_empty(here / "out");
      for (const int child : has_staged ? children_of(process->id()) : std::vector<int>{}) {
        worker = child;
        for (const int grandchild : children_of(child)) runtime = grandchild;
      }
      return runtime != 0;
    });
  }
};

}  // namespace

TEST_CASE("a worker that crashes fails its model alone") {
  StuckBatch batch;

  const std::string end = crash(batch.worker);
  const auto result = batch.process->wait();

  CHECK(result.exit == 2);
  CHECK_THAT(result.err, has("a.onnx: the process that was working on it ended (" + end + ")"));
  CHECK_THAT(result.out, has("2 models: 1 repaired, 0 clean, 0 with errors remaining, 1 failed."));
  CHECK(batch.here.read("out/b.onnx") != repairable_model());
  await([&] { return !is_running(batch.runtime); });
}

TEST_CASE("Ctrl-C stops the workers and the runtime, and leaves no file") {
  StuckBatch batch;

  batch.process->interrupt();
  const auto result = batch.process->wait();

  CHECK((result.exit < 0 || result.exit > 2));
  CHECK(result.err.empty());
  CHECK_FALSE(is_running(batch.worker));
  CHECK_FALSE(is_running(batch.runtime));
  CHECK(std::filesystem::is_empty(batch.here / "out"));
  CHECK(std::filesystem::is_empty(batch.temporaries.path()));
}

TEST_CASE("the workers of a process that is killed clean up and end") {
  StuckBatch batch;

  batch.process->kill();

  await([&] { return !is_running(batch.worker) && !is_running(batch.runtime); });
  CHECK(std::filesystem::is_empty(batch.here / "out"));
  CHECK(std::filesystem::is_empty(batch.temporaries.path()));
}

}  // namespace onnx_fix::testing
