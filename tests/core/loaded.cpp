#include "tests/core/loaded.h"

#include <onnx/onnx_pb.h>

#include <array>

#include "lib/graph/infer/infer.h"
#include "tests/support/model_listing.h"
#include "tests/support/model_text.h"

namespace onnx_fix::testing {
namespace {

/// The specification advises a runtime that has the defect which "toy-rule" works around.
const Profile& profile_of(std::string_view name) {
  static const auto profiles = [] {
    std::array<Profile, 2> both;
    both[0].advises = "toy";
    both[1].workarounds = {"toy-rule"};
    return both;
  }();
  return profiles.at(name == "onnx" ? 0 : 1);
}

}  // namespace

Loaded::Loaded(std::string_view text, int opset)
    : proto_(std::make_unique<onnx::ModelProto>(parse_model(
          fmt::format(R"(<ir_version: 10, opset_import: ["" : {}, "local" : 1, "custom" : 1]>{}{})",
                      opset, "\n", text)))),
      model_(std::make_unique<Model>(*proto_)) {
  infer::load(*model_);
}

Loaded::~Loaded() = default;

Value Loaded::value(std::string_view name) const {
  for (const Graph graph : model_->graphs()) {
    if (const Value found = graph.find(name)) return found;
  }
  return {};
}

std::string Loaded::type_of(std::string_view name) const { return format_as(value(name).type()); }

std::string Loaded::listing() const { return list_model(proto_->SerializeAsString()); }

RunResult Loaded::run(const std::vector<Rule>& rules, const Settings& settings) const {
  return run_passes(*model_, {.rules = rules, .profile = profile_of}, settings);
}

}  // namespace onnx_fix::testing
