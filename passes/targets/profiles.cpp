#include "passes/targets/profiles.h"

#include <map>
#include <ranges>

#include "lib/legalize/profile_file.h"
#include "lib/platform/embedded_file.h"
#include "passes/lowerings/lowerings.h"
#include "passes/rules.h"
#include "passes/targets/limit_rules.h"
#include "passes/targets/predicates.h"

namespace onnx_fix {
/// The TOML files in this folder.
const EmbeddedFile* profile_files();
}  // namespace onnx_fix

namespace onnx_fix::passes {
namespace {

const ProfileVocabulary& profile_vocabulary() {
  static const auto vocabulary = [] {
    ProfileVocabulary names{.predicates = limit_predicates(),
                            .shorthands = limit_shorthands(),
                            .inline_function = lowerings::function_of_profile,
                            .device_rules = {"kernel-falls-back", "opset-not-covered"}};
    for (const EmbeddedFile* file = profile_files(); file->name != nullptr; ++file)
      names.profiles.emplace(file->name, file->text);
    for (const Rule& rule : all_rules()) {
      if (rule.on_illegal_node == repair_limit) {
        names.limit_rules.push_back(rule.name);
      } else if (rule.is_workaround || (rule.opt_in && !rule.is_about_kernels)) {
        names.workaround_rules.push_back(rule.name);
      }
    }
    return names;
  }();
  return vocabulary;
}

}  // namespace

std::vector<std::string_view> built_in_targets() {
  const auto names = profile_vocabulary().profiles | std::views::keys;
  return {names.begin(), names.end()};
}

const Profile& built_in_profile(std::string_view name) {
  static std::map<std::string, Profile, std::less<>> profiles;
  if (const auto found = profiles.find(name); found != profiles.end()) return found->second;
  return profiles.emplace(name, read_profile(name, {}, profile_vocabulary())).first->second;
}

std::shared_ptr<const Profile> load_target(std::string_view target, const std::string& folder) {
  if (target == "onnx") return nullptr;
  return std::make_shared<const Profile>(read_profile(target, folder, profile_vocabulary()));
}

}  // namespace onnx_fix::passes
