#include "lib/legalize/profile_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <ranges>

#include "lib/graph/function_body.h"
#include "lib/legalize/limit_file.h"
#include "lib/platform/error.h"
#include "lib/platform/path.h"
#include "lib/platform/suggest.h"
#include "lib/platform/text_file.h"

namespace onnx_fix {
namespace {

constexpr std::string_view base_profile = "onnx";
constexpr std::array<std::string_view, 7> verifiable_runtimes{
    "onnxruntime", "opencv", "openvino", "tensorrt", "tract", "tvm", "webgpu"};

template <class Map>
std::vector<std::string_view> keys_of(const Map& map) {
  const auto keys = map | std::views::keys;
  return {keys.begin(), keys.end()};
}

/// "4", "1.18" or "1.18.1".
std::optional<Release> parse_release(std::string_view text) {
  std::vector<int> numbers;
  for (const auto piece : std::views::split(text, '.')) {
    const std::string_view part(piece.begin(), piece.end());
    std::uint16_t number = 0;
    const auto [end, error] = std::from_chars(part.data(), part.data() + part.size(), number);
    if (error != std::errc() || end != part.data() + part.size()) return std::nullopt;
    numbers.push_back(number);
  }
  if (numbers.empty() || numbers.size() > 3) return std::nullopt;
  return Release{numbers[0], numbers.size() > 1 ? numbers[1] : -1};
}

Release release_in(const TomlEntry& entry) {
  const auto release = parse_release(entry.text());
  if (!release) entry.fail("expected a version in quotes, as in \"1.18\".");
  return *release;
}

/// Applies one file to the profile that it extends.
class ProfileReader {
 public:
  ProfileReader(const ProfileVocabulary& vocabulary, std::optional<Release> release,
                bool is_built_in)
      : vocabulary_(vocabulary), release_(release), is_built_in_(is_built_in) {}

  Profile read(const TomlEntry& file, Profile base) && {
    profile_ = std::move(base);
    inherited_limits_ = profile_.limits.size();
    names_runtime_ = static_cast<bool>(file["runtime"]);
    file.allow_keys({"name",      "title",      "kernel",        "runtime",         "extends",
                     "advises",   "opset",      "oldest_opset",  "ir_version",      "ml_opset",
                     "operators", "without",    "own_operators", "on_device",       "domains",
                     "types",     "functions",  "release",       "default_release", "limit",
                     "lowering",  "workaround", "probed"});
    profile_.title = profile_.name = file["name"] ? file["name"].text() : file.file_stem();
    profile_.is_runtime = !is_built_in_ || profile_.name != base_profile;
    if (const auto title = file["title"]) profile_.title = title.text();
    if (const auto kernel = file["kernel"]) profile_.kernel = kernel.text();
    if (const auto runtime = file["runtime"])
      profile_.runtime = runtime.one_of(verifiable_runtimes);
    profile_.advises = file["advises"] ? file["advises"].one_of(keys_of(vocabulary_.profiles)) : "";
    read_versions(file);
    read_releases(file);
    read_operators(file);
    // A limit that is written by hand may rely on a probed list, and its reason comes first.
    for (const TomlEntry& probed : file["probed"].items()) read_device(probed["on_device"]);
    for (const TomlEntry& limit : file["limit"].items()) read_limit(limit, release_);
    for (const TomlEntry& lowering : file["lowering"].items()) read_lowering(lowering);
    for (const TomlEntry& workaround : file["workaround"].items()) {
      workaround.allow_keys({"rule", "since", "fixed_in"});
      const std::string rule = workaround.required("rule").one_of(vocabulary_.workaround_rules);
      if (applies(workaround, release_)) profile_.workarounds.insert(rule);
    }
    for (const TomlEntry& probed : file["probed"].items()) read_probed(probed);
    return std::move(profile_);
  }

 private:
  /// Without a release, everything does.
  static bool applies(const TomlEntry& entry, std::optional<Release> release) {
    const auto since = entry["since"];
    const auto fixed_in = entry["fixed_in"];
    return !(since && release_in(since) > release && release) &&
           !(fixed_in && release_in(fixed_in) <= release);
  }

  void read_versions(const TomlEntry& table) {
    constexpr int highest = 9999;
    if (const auto opset = table["opset"]) profile_.opset = opset.number(1, highest);
    if (const auto opset = table["oldest_opset"]) profile_.oldest_opset = opset.number(1, highest);
    if (const auto version = table["ir_version"]) profile_.ir_version = version.number(3, highest);
    if (const auto opset = table["ml_opset"]) profile_.ml_opset = opset.number(1, highest);
  }

  void read_releases(const TomlEntry& file) {
    if (const auto fallback = file["default_release"]; fallback && !release_)
      release_ = release_in(fallback);
    if (!release_) return;
    const auto rows = file["release"].items();
    if (rows.empty())
      throw Error(fmt::format("{0} takes no version. Write just \"{0}\".", profile_.name));
    profile_.release = release_;
    const bool is_series = release_->minor < 0;
    const std::string version =
        fmt::to_string(release_->major) + (is_series ? "" : fmt::format(".{}", release_->minor));
    profile_.title += ' ' + version;
    bool is_known = false;
    for (const TomlEntry& row : rows) {
      row.allow_keys({"since", "opset", "ir_version", "ml_opset"});
      const Release since = release_in(row.required("since"));
      if (since <= release_) read_versions(row);
      is_known |= is_series ? since == release_ : since <= release_;
    }
    if (!is_known) {
      throw Error(fmt::format("\"{}\" is no version of {} that is known. Write it as in {}:{}.",
                              version, profile_.name, profile_.name, rows.back()["since"].text()));
    }
  }

  void read_operators(const TomlEntry& table) {
    for (const TomlEntry& item : table["own_operators"].items())
      profile_.own_operators.push_back(without_own_domain(item.text()));
    if (const auto domains = table["domains"]) {
      if (!profile_.domains) profile_.domains.emplace();
      for (const TomlEntry& item : domains.items()) profile_.domains->insert(item.text());
    }
    if (const auto listed = table["operators"]) {
      const auto ops = limits_.operators_in(listed);
      if (ops.empty()) listed.fail("the list is empty. Leave the key out to allow every operator.");
      // A list in the profile that this one extends grows. Any other starts here.
      if (!profile_.operators) {
        profile_.operators.emplace();
        profile_.takes_functions = false;
      }
      profile_.operators->insert(ops.begin(), ops.end());
      for (const std::string& op : ops) profile_.without.erase(op);
    }
    for (std::string& op : limits_.operators_in(table["without"]))
      profile_.without.insert(std::move(op));
    read_device(table["on_device"]);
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

  void read_device(const TomlEntry& listed) {
    if (!listed) return;
    if (!profile_.on_device) {
      profile_.on_device.emplace();
      // A run on the CPU says nothing about the device.
      if (!names_runtime_) profile_.runtime.clear();
      profile_.workarounds.insert(vocabulary_.device_rules.begin(), vocabulary_.device_rules.end());
      for (Limit& limit : std::span(profile_.limits).first(inherited_limits_))
        limit.is_for_host = !limit.is_universal && limit.effect != Limit::Effect::wrong;
    }
    for (std::string& op : limits_.operators_in(listed)) profile_.on_device->insert(std::move(op));
  }

  void read_limit(const TomlEntry& entry, std::optional<Release> release) {
    Limit limit = limits_.read(entry);
    limit.is_universal = is_built_in_ && profile_.name == base_profile;
    if (limit.effect == Limit::Effect::falls_back && !profile_.on_device)
      entry.fail("a node can only fall back from a device. List its operators in `on_device`.");
    if (applies(entry, release)) profile_.limits.push_back(std::move(limit));
  }

  void read_lowering(const TomlEntry& entry) {
    constexpr std::array<std::string_view, 4> fidelities{"exact", "reordered", "rounds",
                                                         "approximates"};
    entry.allow_keys({"function", "fidelity"});
    const TomlEntry function = entry.required("function");
    OwnLowering lowering{.function = function.text(), .build = vocabulary_.inline_function};
    try {
      lowering.op = without_own_domain(operator_of_function(lowering.function));
    } catch (const Error& error) {
      function.fail(error.what());
    }
    limits_.require_operator(function, lowering.op);
    if (const auto fidelity = entry["fidelity"]) {
      lowering.fidelity = static_cast<Fidelity>(
          std::ranges::find(fidelities, fidelity.one_of(fidelities)) - fidelities.begin());
    }
    profile_.lowerings.push_back(std::move(lowering));
  }

  /// A table that a script writes.
  void read_probed(const TomlEntry& probed) {
    probed.allow_keys(
        {"releases", "default_release", "since", "fixed_in", "operators", "on_device", "limit"});
    if (!applies(probed, release_)) return;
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
  LimitReader limits_{vocabulary_, profile_.own_operators, !is_built_in_};
  std::size_t inherited_limits_ = 0;
  bool names_runtime_ = false;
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
  if (!is_built_in && target.find_first_of(platform::separators) == std::string_view::npos &&
      !target.ends_with(".toml") && !target.ends_with(".TOML")) {
    const auto names = keys_of(vocabulary.profiles);
    throw Error(fmt::format("\"{}\" is not one of {}, or a FILE.toml.{}", name,
                            fmt::join(names, ", "), did_you_mean(name, names)));
  }

  const std::string path =
      is_built_in ? fmt::format("{}.toml", name) : (folder / target).generic_string();
  const TomlFile file(is_built_in ? std::string(built_in->second) : platform::read_text_file(path),
                      path);
  Profile base;
  if (const auto extends = file.root()["extends"]) {
    const std::string extended = extends.text();
    try {
      base =
          read_target(extended, std::filesystem::path(path).parent_path(), vocabulary, depth + 1);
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
  Profile profile = read_target(target, folder, vocabulary, 0);
  profile.split_off_device();
  return profile;
}

}  // namespace onnx_fix
