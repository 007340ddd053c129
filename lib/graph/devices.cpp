#include "lib/graph/detail/devices.h"

#include <algorithm>

namespace onnx_fix {

void drop_foreign_shardings(onnx::NodeProto& node) {
  const auto is_foreign = [&](const onnx::ShardingSpecProto& sharding) {
    return std::ranges::count(node.input(), sharding.tensor_name()) == 0 &&
           std::ranges::count(node.output(), sharding.tensor_name()) == 0;
  };
  for (auto& configuration : *node.mutable_device_configurations()) {
    auto& shardings = *configuration.mutable_sharding_spec();
    shardings.erase(std::remove_if(shardings.begin(), shardings.end(), is_foreign),
                    shardings.end());
  }
}

}  // namespace onnx_fix
