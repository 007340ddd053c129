#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <catch2/generators/catch_generators.hpp>

#include "tests/cli/workspace.h"

namespace onnx_fix::testing {
namespace {

void close_stdout() { close(STDOUT_FILENO); }

void fill_stdout() { dup2(open("/dev/full", O_WRONLY), STDOUT_FILENO); }

void break_stdout() {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) _exit(99);
  close(ends[0]);
  dup2(ends[1], STDOUT_FILENO);
}

}  // namespace

TEST_CASE("a repair whose report is lost still writes every model, and has their status") {
  const auto spoil_stdout = GENERATE(&close_stdout, &fill_stdout, &break_stdout);
  const std::string workers = GENERATE("-j1", "-j2");
  const Workspace here;
  here.write("in/a.onnx", repairable_model());
  here.write("in/b.onnx", repairable_model());
  REQUIRE(here.run({"in/a.onnx", "-o", "expected.onnx"}).exit == 0);

  const auto result =
      here.run({"in", "--output-dir", "out", workers}, {.before_start = spoil_stdout});

  CHECK(result.exit == 0);
  CHECK_THAT(result.err, has("warning: the report could not be written"));
  CHECK((here.read("out/a.onnx") == here.read("expected.onnx")));
  CHECK((here.read("out/b.onnx") == here.read("expected.onnx")));
}

TEST_CASE("a report that cannot be written is a failure") {
  const Workspace here;
  here.write("m.onnx", clean_model());

  const auto result = here.run({"check", "m.onnx"}, {.before_start = fill_stdout});

  CHECK(result.exit == 2);
  CHECK_THAT(result.err, has("could not be written"));
}

TEST_CASE("a name cannot start a line of the report with a runner's command") {
  const Workspace here;
  here.write("::error::m.onnx", repairable_model());

  const std::string out = here.run({"check", "::error::m.onnx"}).out;

  CHECK(out.starts_with("\\x3a:error::m.onnx: error"));
}

}  // namespace onnx_fix::testing
