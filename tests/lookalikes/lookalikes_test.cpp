// Real exports of honest programs that resemble a fault: alone, merged with the faulty program, and
// after a conversion to float16. tests/fixtures/export_lookalikes.py makes them.
//
// An export stays "silent" where the file has no evidence of the fault, or where float16 itself
// cannot give PyTorch's float32 result. ONNX_FIX_UPDATE=1 rewrites outcomes.txt.

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <map>
#include <nlohmann/json.hpp>
#include <string>

#include "tests/support/array.h"
#include "tests/support/files.h"
#include "tests/support/process.h"
#include "tests/support/processor.h"
#include "tests/support/runtime.h"
#include "tests/support/text.h"

namespace onnx_fix::testing {
namespace {

/// The inputs and PyTorch's outputs, which the model holds in its doc_string.
struct Example {
  Arrays feeds;
  Arrays outputs;
};

Example example_in(const std::string& path) {
  onnx::ModelProto model;
  REQUIRE(model.ParseFromString(read_file(path)));
  Example example;
  for (const auto& line : lines(model.doc_string())) {
    const bool is_output = line.starts_with("->");
    const auto [name, array] = cut(std::string_view(line).substr(is_output ? 2 : 0), "=");
    (is_output ? example.outputs : example.feeds)[std::string(name)] = parse_array(array);
  }
  return example;
}

/// "right" or "warned" for an export that matches PyTorch; else "repaired", "reported" or "silent".
std::string outcome_of(const std::string& path) {
  const TempDir folder;
  const auto repaired = folder / "fixed.onnx";
  const auto result = run_onnx_fix({path, "-o", repaired, "--isolated", "--output-format=json"});
  INFO(result.out << result.err);
  REQUIRE(result.exit <= 1);
  const auto findings = nlohmann::json::parse(result.out).at("files").at(0).at("findings");
  const bool is_reported = std::ranges::any_of(findings, [](const nlohmann::json& finding) {
    return finding.at("fixed") == false && finding.at("severity") != "note";
  });

  const auto [feeds, outputs] = example_in(path);
  const bool is_changed = read_file(repaired) != read_file(path);
  const std::string before = run_failure(path, feeds, outputs);
  const std::string after = is_changed ? run_failure(repaired, feeds, outputs) : before;
  CAPTURE(before, after);
  if (before.empty()) CHECK(after.empty());
  if (is_changed) {
    run_onnx_fix({repaired, "-o", folder / "again.onnx", "--isolated"});
    const bool second_run_changed = read_file(folder / "again.onnx") != read_file(repaired);
    CHECK_FALSE(second_run_changed);
  }
  if (before.empty()) return is_reported ? "warned" : "right";
  if (after.empty()) return "repaired";
  return is_reported ? "reported" : "silent";
}

TEST_CASE("no lookalike is broken, and each has its known outcome") {
  const auto folder = source_path("tests/fixtures/lookalikes/");
  const auto listing = source_path("tests/lookalikes/outcomes.txt");
  std::map<std::string, std::string> known;
  for (const auto& line : lines(read_file(listing))) known.emplace(cut(line, " "));

  const bool is_update = std::getenv("ONNX_FIX_UPDATE") != nullptr;
  std::string text;
  const auto files = list_files(folder);
  for (const auto& file : files) {
    CAPTURE(file);
    const std::string outcome = outcome_of(folder + file);
    text += fmt::format("{} {}\n", file, outcome);
    // On Arm, ONNX Runtime computes in float16 what it computes in float32 elsewhere.
    if (is_arm && file.ends_with(".float16.onnx")) continue;
    if (!is_update) CHECK(outcome == known[file]);
  }
  if (is_update) {
    write_file(listing, text);
  } else {
    CHECK(known.size() == files.size());
  }
}

}  // namespace
}  // namespace onnx_fix::testing
