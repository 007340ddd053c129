#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <csignal>
#include <filesystem>
#include <set>

#include "tests/io/linux/system_calls.h"
#include "tests/io/models.h"

namespace onnx_fix::testing {
namespace {

/// A repair of a model with inline weights in place, or of one with a data file to another folder
/// where an older output stands.
struct Repair {
  TempDir dir;
  bool in_place;
  std::string data = weights(9000);
  std::vector<ExternalWeight> external{{"sub/w.bin", "0", 9000}};
  std::string input = in_place ? inline_model(data) : external_model(external);
  std::string old_output = in_place ? input : "an older output";
  std::string source = dir / "in/m.onnx";
  std::string destination = in_place ? source : dir / "out/m.onnx";
  std::string new_output;

  explicit Repair(bool replace_input) : in_place(replace_input) {
    reset();
    run();
    new_output = read_file(destination);
    REQUIRE(new_output != old_output);
    reset();
  }

  void reset() const {
    for (const char* folder : {"in", "out"}) std::filesystem::remove_all(dir / folder);
    write_file(source, input);
    write_file(destination, old_output);
    if (!in_place) dir.write("in/sub/w.bin", data);
  }

  void run() const {
    io::ModelFile file(source);
    edit_model(file);
    file.save(destination, true);
  }

  ProcessResult run_after(const std::function<void()>& set_up) const {
    return Process([&] {
             set_up();
             run();
             return 0;
           })
        .wait();
  }

  /// Whether the destination is the complete new output. If not, it must be the old one.
  [[nodiscard]] bool is_new() const {
    if (read_file(destination) == old_output) return false;
    REQUIRE((read_file(destination) == new_output));
    if (!in_place) REQUIRE((read_file(dir / "out/sub/w.bin") == data));
    return true;
  }

  [[nodiscard]] bool input_is_whole() const {
    return in_place || (read_file(source) == input && read_file(dir / "in/sub/w.bin") == data);
  }

  [[nodiscard]] bool left_temporary() const {
    return std::ranges::any_of(
        std::filesystem::recursive_directory_iterator(dir.path()),
        [](const auto& entry) { return entry.path().extension() == ".tmp"; });
  }

  void require_refusal(const ProcessResult& result, const std::string& cause) const {
    CHECK(result.exit == 1);
    CHECK_THAT(result.err, ContainsSubstring(cause) && ContainsSubstring("no file was replaced"));
    CHECK_FALSE(is_new());
    CHECK(input_is_whole());
    CHECK_FALSE(left_temporary());
  }
};

}  // namespace

TEST_CASE("a signal at any system call leaves the old output or the whole new one") {
  const int signal = GENERATE(SIGKILL, SIGINT, SIGTERM);
  const Repair repair(GENERATE(true, false));
  // As on a file system that has no nameless files.
  const bool named_temporaries = signal == SIGTERM;
  const auto job = [&] {
    if (named_temporaries) fail_system_call(SYS_openat, EOPNOTSUPP, O_TMPFILE);
    repair.run();
  };
  std::set<bool> outcomes;
  for (int step = 0; interfere_at(step, job, [&](pid_t child) { kill(child, signal); }); ++step) {
    CAPTURE(signal, repair.in_place, step);
    outcomes.insert(repair.is_new());
    REQUIRE(repair.input_is_whole());
    if (signal != SIGKILL) REQUIRE_FALSE(repair.left_temporary());
    repair.reset();
  }
  CHECK(outcomes.size() == 2);
}

TEST_CASE("an input that shrinks at any system call gives a message or a whole output") {
  const std::string shrinks = GENERATE("in/m.onnx", "in/sub/w.bin");
  const Repair repair(false);
  const auto shrink = [&](pid_t) { std::filesystem::resize_file(repair.dir / shrinks, 40); };
  std::string messages;
  for (int step = 0;
       const auto result = interfere_at(step, [&] { repair.run(); }, shrink); ++step) {
    CAPTURE(shrinks, step, result->err);
    REQUIRE(result->exit == (repair.is_new() ? 0 : 1));
    REQUIRE_FALSE(repair.left_temporary());
    messages += result->err;
    repair.reset();
  }
  CHECK_THAT(messages, ContainsSubstring("shrank while it was being read"));
}

TEST_CASE("a full disk replaces nothing") {
  skip_if_emulated();
  const Repair repair(GENERATE(true, false));
  repair.require_refusal(repair.run_after([] { fail_system_call(SYS_pwrite64, ENOSPC); }),
                         "No space left on device");
  const auto stop_part_way = [] {
    const rlimit limit{4000, 4000};
    setrlimit(RLIMIT_FSIZE, &limit);
  };
  repair.require_refusal(repair.run_after(stop_part_way), "File too large");
}

TEST_CASE("a read-only folder replaces nothing") {
  using std::filesystem::perms;
  const Repair repair(GENERATE(true, false));
  const auto folder = std::filesystem::path(repair.destination).parent_path();
  for (const auto& entry : std::filesystem::recursive_directory_iterator(repair.dir.path())) {
    permissions(entry, perms{0755});
  }
  std::filesystem::permissions(repair.dir.path(), perms{0755});
  permissions(folder, perms{0555});
  const auto give_up_root = [] {
    constexpr uid_t nobody = 65534;
    if (getuid() == 0 && setuid(nobody) != 0) throw std::runtime_error("still root");
  };
  repair.require_refusal(repair.run_after(give_up_root), "Permission denied");
  permissions(folder, perms{0755});
}

TEST_CASE("an input is not replaced until its replacement is on the disk") {
  skip_if_emulated();
  const Repair repair(true);
  repair.require_refusal(repair.run_after([] { fail_system_call(SYS_fsync, EIO); }),
                         "Input/output error");
}

TEST_CASE("in place, permissions stay, and a model that needs nothing is not touched") {
  const Repair repair(true);
  const std::filesystem::perms mode{0640};
  std::filesystem::permissions(repair.source, mode);
  std::filesystem::create_hard_link(repair.source, repair.dir / "witness");
  io::ModelFile(repair.source).save(repair.source, false);
  CHECK(std::filesystem::equivalent(repair.source, repair.dir / "witness"));
  repair.run();
  CHECK(repair.is_new());
  CHECK(std::filesystem::status(repair.source).permissions() == mode);
}

}  // namespace onnx_fix::testing
