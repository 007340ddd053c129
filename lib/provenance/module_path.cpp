#include "lib/provenance/module_path.h"

#include <string_view>

#include "lib/provenance/exporter.h"

namespace onnx_fix {
namespace {

/// From "['', 'net', 'net.fc', 'linear']", whose last entry is the call.
std::string module_in_scopes(std::string_view scopes) {
  constexpr std::string_view separator = "', '";
  const std::size_t end = scopes.rfind(separator);
  if (end == std::string_view::npos) return {};
  scopes = scopes.substr(0, end);
  return std::string(scopes.substr(scopes.rfind('\'') + 1));
}

/// TorchScript names a node "/layer1/layer1.0/conv1/Conv" in the module layer1.0.conv1.
std::string module_in_name(std::string_view name) {
  std::string path;
  std::string_view previous;
  name.remove_prefix(1);
  for (auto end = name.find('/'); end != std::string_view::npos; end = name.find('/')) {
    const std::string_view scope = name.substr(0, end);
    name.remove_prefix(end + 1);
    if (scope.starts_with(std::string(previous) + '.')) {
      path += scope.substr(previous.size());
    } else {
      path += (path.empty() ? "" : ".") + std::string(scope);
    }
    previous = scope;
  }
  return path;
}

}  // namespace

std::string module_path(Node node) {
  if (torch::has_torchscript_name(node) && node.name().starts_with('/')) {
    return module_in_name(node.name());
  }
  return module_in_scopes(node.metadata("pkg.torch.onnx.name_scopes"));
}

}  // namespace onnx_fix
