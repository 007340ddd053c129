#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/array.h"

namespace onnx_fix::testing {

/// One file under tests/rules; docs/contributing/testing.md describes the format.
struct RuleCase {
  enum class Expect : std::uint8_t { fixed, untouched, reported, rejected };
  enum class Original : std::uint8_t { fails, agrees, unreliable };
  struct Run {
    Arrays feeds;
    Arrays outputs;
  };

  std::string path;
  std::string rule;
  Expect expect = Expect::fixed;
  Original original = Original::fails;
  std::vector<std::string> flags;
  std::optional<double> tolerance;
  /// The text of `chip.toml`, which is then the target.
  std::string profile;
  /// False if another default rule rightly changes the numbers of its runs.
  bool holds_together = true;
  /// The bytes of the model file.
  std::string model;
  /// The bytes of `data.bin`, beside it.
  std::string data;
  std::vector<Run> runs;
  std::string findings;
  std::string diff;
};

/// Every case, as `<rule-name>/<what-it-shows>`.
std::vector<std::string> rule_case_names();
/// Throws on a mistake in the file.
RuleCase load_rule_case(const std::string& name);
/// Replaces the file's generated sections by those in `rule_case`.
void save_expectations(const RuleCase& rule_case);

}  // namespace onnx_fix::testing
