#include "apps/onnx-fix/foreign_flags.h"

#include <algorithm>
#include <array>

namespace onnx_fix::cli {
namespace {

struct ForeignFlag {
  std::string_view word;
  std::string_view advice;
};

constexpr std::string_view how_to_repair =
    "To repair, run `onnx-fix MODEL -o OUT` or `onnx-fix PATH... --in-place`.";

constexpr std::array<ForeignFlag, 10> foreign_flags{{
    {"fix", how_to_repair},
    {"repair", how_to_repair},
    {"--fix", how_to_repair},
    {"--check", "To report and write nothing, run `onnx-fix check PATH...`."},
    {"--dry-run", "To see what would change, use --diff."},
    {"diff", "To see what would change, run `onnx-fix PATH... --diff`."},
    {"verify", "To verify a repair, run `onnx-fix MODEL -o OUT --verify`."},
    {"--json", "Use --output-format json."},
    {"help", "Run `onnx-fix --help`."},
    {"version", "Run `onnx-fix --version`."},
}};

}  // namespace

std::string_view advice_on_foreign_flag(std::string_view word) {
  const auto found = std::ranges::find(foreign_flags, word, &ForeignFlag::word);
  return found == foreign_flags.end() ? "" : found->advice;
}

}  // namespace onnx_fix::cli
