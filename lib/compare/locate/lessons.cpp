#include "lib/compare/locate/lessons.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <variant>

#include "lib/graph/follow.h"
#include "lib/legalize/node_form.h"
#include "lib/report/escape.h"

namespace onnx_fix::verify {
namespace {

bool describes(const Limit& limit, Node node) {
  return qualified_op(node) == limit.operators.front() && meets(node, limit) &&
         (limit.types.empty() || limit.types.front() == node.input(0).dtype());
}

/// The path from a node of the defect to its last one.
Nodes path_to_end(Node node, const Defect& defect) {
  Nodes path{node};
  for (const Node later : defect.is_prefix ? Nodes{} : defect.nodes) {
    const auto is_from_path = [&](Value read) { return read.producer() == path.back(); };
    if (std::ranges::any_of(reads_of(later), is_from_path)) path.push_back(later);
  }
  return path;
}

/// From `start`, through readers that have the same operators as the path.
Nodes path_like(const Nodes& path, Node start) {
  Nodes like{start};
  for (const Node next : std::span(path).subspan(1)) {
    const auto uses = like.back().output().uses();
    const auto same = std::ranges::find_if(
        uses, [&](Use use) { return use.node.op() == next.op() && use.node.graph().is_main(); });
    if (same == uses.end()) break;
    like.push_back(same->node);
  }
  return like;
}

class Teacher {
 public:
  Teacher(const Defect& defect, DefectSearch& search, const std::string& runtime)
      : defect_(defect), search_(search), runtime_(runtime) {}

  std::vector<Lesson> teach() && {
    const Nodes suspects = defect_.suspects();
    const bool is_alone = defect_.nodes.size() == 1;
    for (const Node suspect : suspects) {
      if (suspect.callee()) {
        lessons_.push_back({.refuses_functions = true});
        continue;
      }
      const Nodes path = path_to_end(suspect, defect_);
      if (suspect == suspects.front() && (is_alone || path.size() > 1)) generalise(path, is_alone);
      add_narrow(path, is_alone);
    }
    // What lies in a subgraph, or computes a constant, was never run by itself.
    for (const Node suspect : suspects) {
      add_inner(suspect);
      follow_values(reads_of(suspect), [&](Value value, Values& next) {
        if (search_.flow().varies(value) || !value.producer() || value.is_stored_constant()) return;
        add_narrow({value.producer()}, false);
        append_values(next, value.producer().inputs());
      });
    }
    return std::move(lessons_);
  }

 private:
  /// A wide limit names the attributes that the node sets. A narrow one also names its inputs.
  [[nodiscard]] Limit limit_on(const Nodes& path, bool is_narrow) const {
    const Node node = path.front();
    Limit limit{.operators = {qualified_op(node)}};
    const Schema* schema = node.schema();
    for (const auto& formal :
         schema != nullptr ? schema->attributes : decltype(schema->attributes){}) {
      const std::string name(formal.name);
      const auto value = node.attr(name);
      const bool has_text = value ? !std::holds_alternative<Tensor>(*value) : !node.has_attr(name);
      if (has_text && (value || is_narrow))
        limit.attributes[name].any_of = {attribute_text(node, name)};
    }
    if (is_narrow) limit.inputs = input_forms(node);
    if (path.size() > 1) limit.feeds = {qualified_op(path[1])};
    limit.reason =
        fmt::format("{} {}{}", runtime_,
                    defect_.error.empty() ? "computes this {op} wrongly" : "fails on this {op}",
                    path.size() > 1 ? fmt::format(" where {} reads it", path[1].op()) : "");
    return limit;
  }

  /// A limit on a type lets the legalizer try a wider one first. Float32 is never the trouble.
  static Limit with_type(Limit limit, Node node) {
    const DType dtype = node.input(0).dtype();
    if (dtype == DType::float32 || dtype == DType::unknown || node.schema() == nullptr)
      return limit;
    limit.types = {dtype};
    limit.parameter = node.schema()->inputs.front().type_parameter;
    return limit;
  }

  /// Tries one node of each other form that the wide limit describes.
  void generalise(const Nodes& path, bool is_certain) {
    const Limit wide = with_type(limit_on(path, false), path.front());
    Lesson narrow{.limits = {with_type(limit_on(path, true), path.front())},
                  .is_certain = is_certain};
    std::vector<Limit> tried = narrow.limits;
    for (const Node twin : search_.flow().steps()) {
      constexpr std::size_t most_tried = 16;
      const auto is_like = [&](const Limit& limit) { return describes(limit, twin); };
      if (!describes(wide, twin) || std::ranges::any_of(tried, is_like)) continue;
      if (tried.size() == most_tried) break;
      const Nodes like = path_like(path, twin);
      tried.push_back(with_type(limit_on(like, true), twin));
      if (search_.shows_in(like)) narrow.limits.push_back(tried.back());
    }
    if (narrow.limits.size() == tried.size())
      lessons_.push_back({.limits = {wide}, .is_certain = is_certain});
    lessons_.push_back(std::move(narrow));
  }

  void add_narrow(const Nodes& path, bool is_certain) {
    lessons_.push_back({.limits = {limit_on(path, true)}, .is_certain = is_certain});
  }

  void add_inner(Node node) {
    for (const Graph subgraph : node.subgraphs()) {
      for (const Node inner : subgraph.nodes()) {
        if (!is_commonplace(inner)) add_narrow({inner}, false);
        add_inner(inner);
      }
    }
  }

  const Defect& defect_;
  DefectSearch& search_;
  const std::string& runtime_;
  std::vector<Lesson> lessons_;
};

std::string toml_string(std::string_view text) {
  std::string out = "\"";
  for (const char c : report::valid_utf8(text)) {
    const auto code = static_cast<unsigned char>(c);
    if (code < 0x20 || code == 0x7f) {
      out += fmt::format("\\u{:04x}", code);
    } else {
      out.append(c == '"' || c == '\\' ? "\\" : "").push_back(c);
    }
  }
  return out + '"';
}

std::string toml_list(std::vector<std::string> texts) {
  std::ranges::transform(texts, texts.begin(), toml_string);
  return fmt::format("[{}]", fmt::join(texts, ", "));
}

std::string toml_table(const Limit& limit) {
  std::string out = fmt::format("\n[[limit]]\noperators = {}\n", toml_list(limit.operators));
  for (const auto& [name, match] : limit.attributes)
    out += fmt::format("attributes.{} = {}\n", name, toml_list(*match.any_of));
  if (!limit.types.empty()) {
    out += fmt::format("types = [\"{}\"]\nparameter = {}\n", limit.types.front(),
                       toml_string(limit.parameter));
  }
  if (!limit.inputs.empty()) out += fmt::format("inputs = {}\n", toml_list(limit.inputs));
  if (!limit.feeds.empty()) out += fmt::format("feeds = {}\n", toml_list(limit.feeds));
  return out + fmt::format("reason = {}\n", toml_string(limit.reason));
}

}  // namespace

bool Lesson::objects_to(Node node) const {
  return (refuses_functions && node.callee()) ||
         (versions && node.graph().opset() > versions->opset) ||
         std::ranges::any_of(limits, [&](const Limit& limit) { return describes(limit, node); });
}

std::vector<Lesson> lessons_from(const Defect& defect, DefectSearch& search,
                                 const std::string& runtime) {
  return Teacher(defect, search, runtime).teach();
}

std::string as_profile(std::span<const Lesson> lessons, const std::string& title,
                       const std::string& extends, const std::string& advises) {
  std::map<std::string_view, std::string> keys{{"title", toml_string(title)}};
  if (!extends.empty()) keys["extends"] = toml_string(extends);
  if (!advises.empty()) keys["advises"] = toml_string(advises);
  std::string tables;
  for (const Lesson& lesson : lessons) {
    if (lesson.refuses_functions) keys["functions"] = "false";
    if (lesson.versions) {
      keys["opset"] = std::to_string(lesson.versions->opset);
      keys["ir_version"] = std::to_string(lesson.versions->ir_version);
    }
    for (const Limit& limit : lesson.limits) tables += toml_table(limit);
  }
  std::string out = fmt::format("{}\n", learnt_profile_mark);
  for (const auto& [key, value] : keys) out += fmt::format("{} = {}\n", key, value);
  return out + tables;
}

}  // namespace onnx_fix::verify
