#include "lib/rewrite/settings.h"

#include <algorithm>

namespace onnx_fix {

bool glob_matches(std::string_view glob, std::string_view text) {
  // Only the last star ever needs another try.
  std::size_t at_glob = 0;
  std::size_t at_text = 0;
  std::size_t after_star = std::string_view::npos;
  std::size_t star_end = 0;
  while (at_text < text.size()) {
    if (at_glob < glob.size() && glob[at_glob] == '*') {
      after_star = ++at_glob;
      star_end = at_text;
    } else if (at_glob < glob.size() && (glob[at_glob] == '?' || glob[at_glob] == text[at_text])) {
      ++at_glob;
      ++at_text;
    } else if (after_star != std::string_view::npos) {
      at_glob = after_star;
      at_text = ++star_end;
    } else {
      return false;
    }
  }
  return glob.find_first_not_of('*', at_glob) == std::string_view::npos;
}

bool any_glob_matches(const std::vector<std::string>& globs, std::string_view text) {
  return std::ranges::any_of(globs, [&](const auto& glob) { return glob_matches(glob, text); });
}

bool Settings::allows_unsafe_fixes(std::string_view rule) const {
  return any_glob_matches(unsafe_fixes, rule);
}

}  // namespace onnx_fix
