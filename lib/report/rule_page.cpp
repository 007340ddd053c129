#include "lib/report/rule_page.h"

#include <fmt/format.h>

#include <algorithm>

namespace onnx_fix::report {
namespace {

std::string without_link(std::string_view text, std::string_view target) {
  const std::string_view name = target.substr(0, target.find(".md"));
  if (name.starts_with("../"))
    return fmt::format("{} (onnx-fix's docs/{}.md)", text, name.substr(3));
  if (text.find(name) != std::string_view::npos) return fmt::format("`onnx-fix rule {}`", name);
  return fmt::format("{} (`onnx-fix rule {}`)", text, name);
}

}  // namespace

std::string without_relative_links(std::string_view page) {
  std::string out;
  for (auto middle = page.find("]("); middle != std::string_view::npos; middle = page.find("](")) {
    const std::size_t start = page.rfind('[', middle);
    const std::size_t end = std::min(page.find(')', middle), page.size() - 1);
    const std::string_view target = page.substr(middle + 2, end - middle - 2);
    if (start == std::string_view::npos || target.find(".md") == std::string_view::npos ||
        target.find("://") != std::string_view::npos) {
      out += page.substr(0, end + 1);
    } else {
      out += page.substr(0, start);
      out += without_link(page.substr(start + 1, middle - start - 1), target);
    }
    page.remove_prefix(end + 1);
  }
  return out.append(page);
}

std::string description_in(std::string_view page) {
  std::string description;
  for (int taken = 0; taken < 2 && !page.empty();) {
    const std::string_view paragraph = page.substr(0, page.find("\n\n"));
    page.remove_prefix(std::min(page.size(), paragraph.size() + 2));
    if (paragraph.starts_with('#')) continue;
    if (paragraph.starts_with('|') || paragraph.starts_with("```")) break;
    description += fmt::format("{}{}", taken++ == 0 ? "" : " ", paragraph);
  }
  std::ranges::replace(description, '\n', ' ');
  return description;
}

}  // namespace onnx_fix::report
