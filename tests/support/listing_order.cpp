#include "tests/support/listing_order.h"

#include <algorithm>
#include <map>
#include <set>

#include "lib/graph/generated_name.h"

namespace onnx_fix::testing {
namespace {

void append_reads(const onnx::NodeProto& node, std::vector<std::string>& names) {
  names.insert(names.end(), node.input().begin(), node.input().end());
  for (const auto& attribute : node.attribute()) {
    for (const auto* inner : listing_order(attribute.g().node(), output_names(attribute.g()))) {
      append_reads(*inner, names);
    }
  }
}

struct ReadersOrder {
  std::map<std::string, const onnx::NodeProto*> movable;
  std::set<const onnx::NodeProto*> seen;
  std::vector<const onnx::NodeProto*> nodes;

  void place_producers(const std::vector<std::string>& names) {
    for (const auto& name : names) {
      if (const auto found = movable.find(name); found != movable.end()) place(*found->second);
    }
  }

  void place(const onnx::NodeProto& node) {
    if (!seen.insert(&node).second) return;
    std::vector<std::string> reads;
    append_reads(node, reads);
    place_producers(reads);
    nodes.push_back(&node);
  }
};

}  // namespace

std::vector<const onnx::NodeProto*> listing_order(const onnx::NodeList& nodes,
                                                  const std::vector<std::string>& outputs) {
  const auto is_movable = [](const onnx::NodeProto& node) {
    return std::ranges::all_of(node.output(), is_generated_name);
  };
  ReadersOrder order;
  for (const auto& node : nodes) {
    if (!is_movable(node)) continue;
    for (const auto& output : node.output()) order.movable[output] = &node;
  }
  for (const auto& node : nodes) {
    if (!is_movable(node)) order.place(node);
  }
  order.place_producers(outputs);
  for (const auto& node : nodes) order.place(node);
  return order.nodes;
}

std::vector<std::string> output_names(const onnx::GraphProto& graph) {
  std::vector<std::string> names;
  for (const auto& output : graph.output()) names.push_back(output.name());
  return names;
}

std::string renumbered(const std::string& text) {
  std::map<std::string, std::size_t> numbers;
  std::string result;
  std::size_t done = 0;
  for (auto at = text.find(name_marker); at != std::string::npos;
       at = text.find(name_marker, done)) {
    const auto digits = at + name_marker.size();
    result += text.substr(done, digits - done);
    done = std::min(text.find_first_not_of("0123456789", digits), text.size());
    if (done == digits) continue;
    const auto entry = numbers.try_emplace(text.substr(digits, done - digits), numbers.size());
    result += std::to_string(entry.first->second);
  }
  return result + text.substr(done);
}

}  // namespace onnx_fix::testing
