#include "tests/support/model_listing.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <onnx/defs/printer.h>

#include <algorithm>
#include <stdexcept>

#include "tests/support/text.h"

namespace onnx_fix::testing {
namespace {

Array to_array(const onnx::TensorProto& tensor) {
  Array array{.dtype = static_cast<DType>(tensor.data_type()),
              .shape = {tensor.dims().begin(), tensor.dims().end()},
              .bytes = tensor.raw_data()};
  for (const auto value : tensor.float_data()) array.append(value);
  for (const auto value : tensor.double_data()) array.append(value);
  for (const auto value : tensor.int64_data()) array.append(value);
  for (const auto value : tensor.uint64_data()) array.append(value);
  for (const auto value : tensor.int32_data()) {
    if (array.dtype == DType::float16 || array.dtype == DType::bfloat16) {
      array.bytes += {static_cast<char>(value), static_cast<char>(value >> 8)};
    } else {
      array.append(value);
    }
  }
  return array;
}

std::string tensor_text(const onnx::TensorProto& tensor) {
  if (!array_can_hold(static_cast<DType>(tensor.data_type()))) return onnx::ProtoToString(tensor);
  return to_text(to_array(tensor), 8);
}

std::string attribute_text(const onnx::AttributeProto& attribute) {
  if (attribute.has_ref_attr_name()) return "@" + attribute.ref_attr_name();
  if (attribute.has_t()) return tensor_text(attribute.t());
  if (attribute.has_f()) return fmt::to_string(attribute.f());
  return std::string(cut(onnx::ProtoToString(attribute), " = ").second);
}

struct Listing {
  std::string text;
  std::size_t depth = 0;

  void line(std::string_view content) { text += fmt::format("{:{}}{}\n", "", 2 * depth, content); }

  void opsets(const onnx::OpsetIdList& list) {
    for (const auto& opset : list)
      line(fmt::format("opset \"{}\" {}", opset.domain(), opset.version()));
  }

  void values(std::string_view role, const onnx::ValueInfoList& list) {
    for (const auto& value : list) {
      line(fmt::format("{} {}: {}", role, value.name(), onnx::ProtoToString(value.type())));
    }
  }

  void nodes(const onnx::NodeList& list) {
    for (const auto& node : list) {
      std::vector<std::string> attributes;
      for (const auto& attribute : node.attribute()) {
        if (!attribute.has_g())
          attributes.push_back(attribute.name() + "=" + attribute_text(attribute));
      }
      line(fmt::format("{} = {}{}{}({})", fmt::join(node.output(), ", "),
                       node.domain().empty() ? "" : node.domain() + ".", node.op_type(),
                       attributes.empty() ? "" : fmt::format("<{}>", fmt::join(attributes, ", ")),
                       fmt::join(node.input(), ", ")));
      ++depth;
      for (const auto& attribute : node.attribute()) {
        if (attribute.has_g()) graph(attribute.name(), attribute.g());
      }
      --depth;
    }
  }

  void graph(std::string_view role, const onnx::GraphProto& body) {
    line(fmt::format("{} \"{}\"", role, body.name()));
    values("input", body.input());
    values("output", body.output());
    values("value", body.value_info());
    for (const auto& tensor : body.initializer()) line(tensor.name() + " = " + tensor_text(tensor));
    nodes(body.node());
  }

  void function(const onnx::FunctionProto& body) {
    line(fmt::format("function {}.{}({}) => ({})", body.domain(), body.name(),
                     fmt::join(body.input(), ", "), fmt::join(body.output(), ", ")));
    ++depth;
    opsets(body.opset_import());
    values("value", body.value_info());
    nodes(body.node());
    --depth;
  }
};

}  // namespace

std::string list_model(const std::string& bytes) {
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes)) throw std::runtime_error("not a model");
  Listing listing;
  listing.line(fmt::format("ir_version {}", model.ir_version()));
  listing.opsets(model.opset_import());
  listing.graph("graph", model.graph());
  for (const auto& function : model.functions()) listing.function(function);
  return listing.text;
}

std::string diff_models(const std::string& before, const std::string& after) {
  const auto old_lines = lines(list_model(before));
  const auto new_lines = lines(list_model(after));
  // common[i][j] is the length of the longest common subsequence from those lines on.
  std::vector common(old_lines.size() + 1, std::vector<int>(new_lines.size() + 1));
  for (auto i = old_lines.size(); i-- > 0;) {
    for (auto j = new_lines.size(); j-- > 0;) {
      common[i][j] = old_lines[i] == new_lines[j] ? common[i + 1][j + 1] + 1
                                                  : std::max(common[i + 1][j], common[i][j + 1]);
    }
  }
  std::string diff;
  std::size_t i = 0;
  std::size_t j = 0;
  while (i < old_lines.size() || j < new_lines.size()) {
    const bool has_old = i < old_lines.size();
    const bool has_new = j < new_lines.size();
    if (has_old && has_new && old_lines[i] == new_lines[j]) {
      ++i;
      ++j;
    } else if (has_old && (!has_new || common[i + 1][j] >= common[i][j + 1])) {
      diff += "- " + old_lines[i++] + '\n';
    } else {
      diff += "+ " + new_lines[j++] + '\n';
    }
  }
  return diff;
}

std::pair<std::string, Array> parse_tensor_file(const std::string& bytes) {
  onnx::TensorProto tensor;
  if (!tensor.ParseFromString(bytes)) throw std::runtime_error("not a tensor");
  return {tensor.name(), to_array(tensor)};
}

}  // namespace onnx_fix::testing
