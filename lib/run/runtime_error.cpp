#include "lib/run/runtime_error.h"

#include <algorithm>
#include <array>
#include <utility>

namespace onnx_fix::verify {
namespace {

constexpr auto nowhere = std::string_view::npos;

/// The last mention counts, since a failure in a subgraph first names the nodes around it.
std::string_view blamed_node(std::string_view message) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 7> mentions{{
      {" node. Name:'", "' Status Message:"},
      {" node with name '", "'"},
      {"Node (", ") Op ("},
      {"Node(", ") with schema"},
      {"In Node, (\"", "\", "},
      {" node (", ")"},
      {"Node:", " Output:"},
  }};
  for (const auto& [before, after] : mentions) {
    const std::size_t start = message.rfind(before);
    if (start == nowhere) continue;
    const std::string_view rest = message.substr(start + before.size());
    if (const std::size_t end = rest.find(after); end != nowhere) return rest.substr(0, end);
  }
  return {};
}

/// Drops the text up to the end of the last `marker`. False if there is none.
bool drop_through(std::string_view& text, std::string_view marker) {
  const std::size_t at = text.rfind(marker);
  if (at != nowhere) text.remove_prefix(at + marker.size());
  return at != nowhere;
}

/// Where the bracket that opens at `start` is closed.
std::size_t end_of_brackets(std::string_view text, std::size_t start, char open, char close) {
  int depth = 0;
  for (std::size_t i = start; i < text.size(); ++i) {
    depth += text[i] == open ? 1 : text[i] == close ? -1 : 0;
    if (depth == 0) return i + 1;
  }
  return text.size();
}

/// The function is a bare name, or a whole signature as the compiler prints it.
void drop_function(std::string_view& text) {
  const std::size_t parameters = text.find('(');
  const std::size_t scope = text.find("::");
  const bool is_signature = parameters != nowhere && scope < parameters &&
                            std::ranges::count(text.substr(0, scope), ' ') < 3;
  if (!is_signature) {
    text.remove_prefix(std::min(text.find(' '), text.size()));
    return;
  }
  // A lambda's signature goes on after that of the function around it.
  text.remove_prefix(end_of_brackets(text, parameters, '(', ')'));
  if (text.starts_with(" const")) text.remove_prefix(6);
  if (text.starts_with("::<")) text.remove_prefix(end_of_brackets(text, 2, '<', '>'));
  if (text.starts_with(" [with ")) text.remove_prefix(end_of_brackets(text, 1, '[', ']'));
}

/// The runtime starts with "file.cc:LINE FUNCTION", once for each level that passed the error on.
void drop_source_places(std::string_view& text) {
  for (const std::string_view extension : {".cc:", ".h:"}) {
    std::string_view rest = text;
    if (!drop_through(rest, extension)) continue;
    const std::size_t digits = rest.find_first_not_of("0123456789");
    if (digits == 0 || digits == nowhere || rest[digits] != ' ') continue;
    text = rest.substr(digits + 1);
    drop_function(text);
  }
}

}  // namespace

RuntimeError parse_runtime_error(std::string_view message) {
  RuntimeError error{.node = std::string(blamed_node(message))};
  std::string_view text = message.substr(0, message.find("\nStacktrace:"));
  if (text.starts_with("Load model from ")) {
    constexpr std::string_view failed = " failed:";
    if (const std::size_t at = text.find(failed); at != nowhere)
      text.remove_prefix(at + failed.size());
  }
  drop_through(text, " Status Message: ");
  drop_source_places(text);
  // The failed condition is C++, and is kept only where nothing explains it.
  if (std::string_view rest = text;
      drop_through(rest, " was false.") && rest.find_first_not_of(" \n") != nowhere) {
    text = rest;
  }
  for (const char c : text) {
    const bool is_blank = c == ' ' || c == '\n' || c == '\t';
    if (!is_blank) {
      error.text += c;
    } else if (!error.text.empty() && error.text.back() != ' ') {
      error.text += ' ';
    }
  }
  error.text.erase(error.text.find_last_not_of(" .") + 1);
  constexpr std::size_t longest = 400;
  if (error.text.size() > longest) error.text.replace(longest, nowhere, "…");
  if (error.text.empty()) error.text = "the runtime gives no reason";
  return error;
}

}  // namespace onnx_fix::verify
