#include "lib/legalize/profile_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <ranges>

#include "lib/legalize/toml_entry.h"
#include "lib/platform/error.h"
#include "lib/platform/suggest.h"
#include "lib/platform/text_file.h"

namespace onnx_fix {
namespace {

constexpr std::string_view base_profile = "onnx";
constexpr std::array<std::string_view, 5> verifiable_runtimes{"onnxruntime", "openvino", "tensorrt",
                                                              "tract", "tvm"};

template <class Map>
std::vector<std::string_view> keys_of(const Map& map) {
  const auto keys = map | std::views::keys;
  return {keys.begin(), keys.end()};
}

/// "1.18" or "1.18.1".
std::optional<Release> parse_release(std::string_view text) {
  std::vector<int> numbers;
  for (const auto piece : std::views::split(text, '.')) {
    const std::string_view part(piece.begin(), piece.end());
    std::uint16_t number = 0;
    const auto [end, error] = std::from_chars(part.data(), part.data() + part.size(), number);
    if (error != std::errc() || end != part.data() + part.size()) return std::nullopt;
    numbers.push_back(number);
  }
  if (numbers.size() < 2 || numbers.size() > 3) return std::nullopt;
  return Release{numbers[0], numbers[1]};
}

Release release_in(const TomlEntry& entry) {
  const auto release = parse_release(entry.text());
  if (!release) entry.fail("expected a version in quotes, as in \"1.18\".");
  return *release;
}

/// The newest definition, in any domain of ONNX's. Null for an operator of another domain.
const Schema* schema_of(std::string_view op) {
  const Schema* schema = find_schema(op, newest_opset().value_or(0));
  constexpr std::string_view ml = "ai.onnx.ml";
  return schema != nullptr ? schema : find_schema(op, newest_opset(ml).value_or(0), ml);
}

/// ONNX's own domains share no name, so their operators are known by the name alone.
std::string without_own_domain(const std::string& op) {
  for (const std::string_view prefix : {"::", "ai.onnx::", "ai.onnx.ml::"}) {
    if (op.starts_with(prefix)) return op.substr(prefix.size());
  }
  return op;
}

/// Applies one file to the profile that it extends.
class ProfileReader {
 public:
  ProfileReader(const ProfileVocabulary& vocabulary, std::optional<Release> release,
                bool is_built_in)
      : vocabulary_(vocabulary), release_(release), is_built_in_(is_built_in) {}

  Profile read(const TomlEntry& file, Profile base) && {
    profile_ = std::move(base);
    file.allow_keys({"name",      "title",   "kernel",        "runtime",    "extends",
                     "advises",   "opset",   "oldest_opset",  "ir_version", "ml_opset",
                     "operators", "without", "own_operators", "domains",    "types",
                     "functions", "release", "limit",         "workaround", "probed"});
    profile_.title = profile_.name = file["name"] ? file["name"].text() : file.file_stem();
    profile_.is_runtime = !is_built_in_ || profile_.name != base_profile;
    if (const auto title = file["title"]) profile_.title = title.text();
    if (const auto kernel = file["kernel"]) profile_.kernel = kernel.text();
    if (const auto runtime = file["runtime"])
      profile_.runtime = runtime.one_of(verifiable_runtimes);
    profile_.advises = file["advises"] ? file["advises"].one_of(keys_of(vocabulary_.profiles)) : "";
    read_versions(file);
    read_releases(file["release"]);
    read_operators(file);
    for (const TomlEntry& limit : file["limit"].items()) read_limit(limit, release_);
    for (const TomlEntry& workaround : file["workaround"].items()) {
      workaround.allow_keys({"rule", "fixed_in"});
      const std::string rule = workaround.required("rule").one_of(vocabulary_.workaround_rules);
      if (!is_fixed(workaround, release_)) profile_.workarounds.insert(rule);
    }
    if (const auto probed = file["probed"]) read_probed(probed);
    return std::move(profile_);
  }

 private:
  static bool is_fixed(const TomlEntry& entry, std::optional<Release> release) {
    const auto fixed_in = entry["fixed_in"];
    return fixed_in && release_in(fixed_in) <= release;
  }

  void read_versions(const TomlEntry& table) {
    constexpr int highest = 9999;
    if (const auto opset = table["opset"]) profile_.opset = opset.number(1, highest);
    if (const auto opset = table["oldest_opset"]) profile_.oldest_opset = opset.number(1, highest);
    if (const auto version = table["ir_version"]) profile_.ir_version = version.number(3, highest);
    if (const auto opset = table["ml_opset"]) profile_.ml_opset = opset.number(1, highest);
  }

  void read_releases(const TomlEntry& releases) {
    if (!release_) return;
    if (!releases)
      throw Error(fmt::format("{0} takes no version. Write just \"{0}\".", profile_.name));
    profile_.title += fmt::format(" {}.{}", release_->major, release_->minor);
    for (const TomlEntry& row : releases.items()) {
      row.allow_keys({"since", "opset", "ir_version", "ml_opset"});
      if (release_in(row.required("since")) <= release_) read_versions(row);
    }
  }

  /// Looking up a schema builds it, so the built-in profiles are checked by a test instead.
  [[nodiscard]] std::vector<std::string> operators_in(const TomlEntry& list) const {
    std::vector<std::string> ops;
    for (const TomlEntry& item : list.items()) {
      const std::string& op = ops.emplace_back(without_own_domain(item.text()));
      if (is_built_in_ || op.find("::") != std::string::npos || schema_of(op) != nullptr ||
          std::ranges::count(profile_.own_operators, op) > 0) {
        continue;
      }
      item.fail(fmt::format(
          "ONNX has no operator \"{}\".{} Write one of another domain as \"domain::Operator\".", op,
          did_you_mean(op, operator_names())));
    }
    return ops;
  }

  static std::vector<DType> types_in(const TomlEntry& list) {
    std::vector<DType> types;
    for (const TomlEntry& item : list.items()) {
      const auto dtype = parse_dtype(item.text());
      if (!dtype || *dtype == DType::unknown) {
        const std::vector<std::string_view> common{
            "float16", "bfloat16", "float32", "float64", "int8", "uint8", "int32", "int64", "bool"};
        item.fail(fmt::format("\"{}\" is no element type.{}", item.text(),
                              did_you_mean(item.text(), common)));
      }
      types.push_back(*dtype);
    }
    return types;
  }

  void read_operators(const TomlEntry& table) {
    for (const TomlEntry& item : table["own_operators"].items())
      profile_.own_operators.push_back(without_own_domain(item.text()));
    if (const auto domains = table["domains"]) {
      if (!profile_.domains) profile_.domains.emplace();
      for (const TomlEntry& item : domains.items()) profile_.domains->insert(item.text());
    }
    if (const auto listed = table["operators"]) {
      const auto ops = operators_in(listed);
      if (ops.empty()) listed.fail("the list is empty. Leave the key out to allow every operator.");
      // A list in the profile that this one extends grows. Any other starts here.
      if (!profile_.operators) {
        profile_.operators.emplace();
        profile_.takes_functions = false;
      }
      profile_.operators->insert(ops.begin(), ops.end());
      for (const std::string& op : ops) profile_.without.erase(op);
    }
    for (std::string& op : operators_in(table["without"])) profile_.without.insert(std::move(op));
    if (const auto functions = table["functions"]) profile_.takes_functions = functions.boolean();
    if (const auto listed = table["types"]) {
      const auto taken = types_in(listed);
      Limit& limit = profile_.limits.emplace_back();
      for (int number = 1; dtype_from_onnx(number) != DType::unknown; ++number) {
        if (std::ranges::count(taken, dtype_from_onnx(number)) == 0)
          limit.types.push_back(dtype_from_onnx(number));
      }
      if (limit.types.empty()) profile_.limits.pop_back();
    }
  }

  /// Fails unless one of the limit's operators has an attribute, an input or a type parameter of
  /// that name.
  void require_defined(const TomlEntry& entry, const std::string& name, const Limit& limit,
                       std::vector<std::string_view> (*names_in)(const Schema&)) const {
    if (is_built_in_ || limit.operators.empty()) return;
    std::vector<std::string_view> names;
    for (const std::string& op : limit.operators) {
      for (int opset = 1; opset <= newest_opset(); ++opset) {
        const Schema* schema =
            find_schema(op, opset) != nullptr ? find_schema(op, opset) : schema_of(op);
        if (schema != nullptr) std::ranges::copy(names_in(*schema), std::back_inserter(names));
      }
    }
    if (std::ranges::count(names, name) > 0) return;
    // Of another domain's operator, only the attributes can be told by their names.
    const auto is_foreign = [](const std::string& op) { return schema_of(op) == nullptr; };
    if (names_in == names_of<&Schema::attributes, &Schema::Attribute::name> &&
        std::ranges::any_of(limit.operators, is_foreign))
      return;
    entry.fail(fmt::format("{} has no \"{}\".{}", fmt::join(limit.operators, " or "), name,
                           did_you_mean(name, names)));
  }

  template <auto List, auto Field>
  static std::vector<std::string_view> names_of(const Schema& schema) {
    std::vector<std::string_view> names;
    for (const auto& item : schema.*List) names.emplace_back(item.*Field);
    return names;
  }

  void read_limit(const TomlEntry& entry, std::optional<Release> release) {
    entry.allow_keys({"operators", "opsets", "attributes", "ranks", "constant", "feeds", "inputs",
                      "when", "types", "parameter", "rule", "reason", "hint", "fixed_in"});
    Limit limit{.operators = operators_in(entry["operators"]),
                .types = types_in(entry["types"]),
                .is_universal = is_built_in_ && profile_.name == base_profile};
    if (limit.operators.empty() && limit.types.empty())
      entry.fail("a limit needs `operators` or `types`.");
    if (const auto opsets = entry["opsets"]) {
      const auto ends = opsets.items();
      if (ends.empty() || ends.size() > 2) opsets.fail("expected [FIRST] or [FIRST, LAST].");
      limit.first_opset = ends.front().number(1, limit.last_opset);
      if (ends.size() == 2)
        limit.last_opset = ends.back().number(limit.first_opset, limit.last_opset);
    }
    for (const auto& [name, values] : entry["attributes"].members()) {
      require_defined(values, name, limit, names_of<&Schema::attributes, &Schema::Attribute::name>);
      for (const TomlEntry& value : values.items())
        limit.attributes[name].push_back(value.as_text());
    }
    for (const TomlEntry& rank : entry["ranks"].items()) limit.ranks.push_back(rank.number(0, 64));
    limit.feeds = operators_in(entry["feeds"]);
    for (const TomlEntry& input : entry["inputs"].items()) limit.inputs.push_back(input.text());
    if (const auto input = entry["constant"]) {
      limit.constant = input.text();
      require_defined(input, limit.constant, limit,
                      names_of<&Schema::inputs, &Schema::Formal::name>);
    }
    if (const auto parameter = entry["parameter"]) {
      limit.parameter = parameter.text();
      require_defined(parameter, limit.parameter, limit,
                      names_of<&Schema::inputs, &Schema::Formal::type_parameter>);
    }
    if (const auto when = entry["when"])
      limit.when = vocabulary_.predicates.at(when.one_of(keys_of(vocabulary_.predicates)));
    if (const auto rule = entry["rule"]) limit.rule = rule.one_of(vocabulary_.limit_rules);
    if (const auto reason = entry["reason"]) limit.reason = reason.text();
    if (const auto hint = entry["hint"]) limit.hint = hint.text();
    if (!is_fixed(entry, release)) profile_.limits.push_back(std::move(limit));
  }

  /// The part that a script writes.
  void read_probed(const TomlEntry& probed) {
    probed.allow_keys({"releases", "default_release", "operators", "limit"});
    read_operators(probed);
    auto release = release_;
    if (const auto fallback = probed["default_release"]; fallback && !release)
      release = release_in(fallback);
    for (const TomlEntry& limit : probed["limit"].items()) read_limit(limit, release);
  }

  const ProfileVocabulary& vocabulary_;
  std::optional<Release> release_;
  bool is_built_in_;
  Profile profile_;
};

Profile read_target(std::string_view target, const std::filesystem::path& folder,
                    const ProfileVocabulary& vocabulary, int depth) {
  constexpr int max_depth = 8;
  if (depth > max_depth) throw Error("the profiles extend each other in a circle.");

  const std::string_view name = target.substr(0, target.find(':'));
  const auto built_in = vocabulary.profiles.find(name);
  const bool is_built_in = built_in != vocabulary.profiles.end();
  std::optional<Release> release;
  if (is_built_in && name != target) {
    const std::string_view version = target.substr(name.size() + 1);
    release = parse_release(version);
    if (!release)
      throw Error(fmt::format("\"{}\" is no version. Write it as in onnxruntime:1.18.", version));
  }
  if (!is_built_in && target.find('/') == std::string_view::npos && !target.ends_with(".toml") &&
      !target.ends_with(".TOML")) {
    const auto names = keys_of(vocabulary.profiles);
    throw Error(fmt::format("\"{}\" is not one of {}, or a FILE.toml.{}", name,
                            fmt::join(names, ", "), did_you_mean(name, names)));
  }

  const std::filesystem::path path =
      is_built_in ? fmt::format("{}.toml", name) : (folder / target).string();
  const TomlFile file(is_built_in ? std::string(built_in->second) : platform::read_text_file(path),
                      path);
  Profile base;
  if (const auto extends = file.root()["extends"]) {
    const std::string extended = extends.text();
    try {
      base = read_target(extended, path.parent_path(), vocabulary, depth + 1);
    } catch (const Error& error) {
      if (depth > 0) throw;
      extends.fail(error.what());
    }
  } else if (!is_built_in || name != base_profile) {
    base = read_target(base_profile, {}, vocabulary, depth);
  }
  return ProfileReader(vocabulary, release, is_built_in).read(file.root(), std::move(base));
}

}  // namespace

Profile read_profile(std::string_view target, const std::string& folder,
                     const ProfileVocabulary& vocabulary) {
  return read_target(target, folder, vocabulary, 0);
}

}  // namespace onnx_fix
