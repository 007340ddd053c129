#include "lib/platform/suggest.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>
#include <vector>

namespace onnx_fix {
namespace {

/// Insertions, deletions and substitutions, ignoring case.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return std::tolower(static_cast<unsigned char>(c)); };
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t substitution = diagonal + (lower(c) == lower(b[j - 1]) ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({substitution, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string did_you_mean(std::string_view word, std::span<const std::string_view> candidates) {
  const std::string_view stem = word.substr(std::min(word.find_first_not_of('-'), word.size()));
  std::string_view best;
  std::size_t least = std::string_view::npos;
  for (const std::string_view candidate : candidates) {
    const std::size_t distance = edit_distance(word, candidate);
    const bool is_typo =
        distance < stem.size() && distance <= std::max<std::size_t>(stem.size(), 6) / 3;
    const bool is_part = stem.size() > 2 && candidate.find(stem) != std::string_view::npos;
    if ((is_typo || is_part) && distance < least) {
      best = candidate;
      least = distance;
    }
  }
  return best.empty() ? "" : fmt::format(" Did you mean \"{}\"?", best);
}

}  // namespace onnx_fix
