#include "passes/spec/versions/draft.h"

#include <algorithm>
#include <iterator>
#include <unordered_set>
#include <utility>

namespace onnx_fix::passes::versions {

void require(bool condition, const std::string& otherwise) {
  if (!condition) throw Obstacle(otherwise);
}

std::string describe_invalid(Node built) {
  return fmt::format("the {} that it needs there is invalid: {}", built.op(),
                     built.fault()->message);
}

bool is_used(Value output) { return output.is_graph_output() || !output.uses().empty(); }

Draft::Draft(Node node, Values inputs, Rewriter& rw)
    : node_(node), rw_(rw), first_inputs_(inputs), inputs_(std::move(inputs)) {}

Value Draft::input(std::size_t position) const {
  return position < inputs_.size() ? inputs_[position] : Value{};
}

void Draft::set_input(std::size_t position, Value value) {
  if (position >= inputs_.size() && !value) return;
  inputs_.resize(std::max(inputs_.size(), position + 1));
  inputs_[position] = value;
}

void Draft::drop_inputs_from(std::size_t position) { inputs_.resize(position); }

Ints Draft::constant_ints(std::size_t position, std::string_view what) const {
  if (input(position).static_shape() == Ints{0}) return {};
  if (auto elements = input(position).ints()) return *std::move(elements);
  throw Obstacle(fmt::format("its {} are only known at run time", what));
}

DType Draft::dtype() const {
  require(node_.input(0).dtype() != DType::unknown, "the type of its input is not known");
  return node_.input(0).dtype();
}

std::int64_t Draft::rank() const {
  if (const auto rank = node_.input(0).rank()) return *rank;
  throw Obstacle("the rank of its input is not known");
}

std::vector<std::string> Draft::attr_names() const {
  auto names = node_.attr_names();
  std::erase_if(names, [&](const std::string& name) { return changed_attrs_.contains(name); });
  for (const auto& [name, value] : changed_attrs_) {
    if (value) names.push_back(name);
  }
  return names;
}

bool Draft::has_attr(const std::string& name) const {
  const auto changed = changed_attrs_.find(name);
  return changed == changed_attrs_.end() ? node_.has_attr(name) : changed->second.has_value();
}

std::optional<AttrValue> Draft::attr(const std::string& name) const {
  if (const auto changed = changed_attrs_.find(name); changed != changed_attrs_.end()) {
    return changed->second;
  }
  auto value = node_.attr(name);
  require(value || !node_.has_attr(name), "the value of " + name + " is not known here");
  return value;
}

std::int64_t Draft::get_int(const std::string& name, std::int64_t fallback) const {
  return get(name, fallback);
}

std::string Draft::get_string(const std::string& name, const std::string& fallback) const {
  return get(name, fallback);
}

void Draft::set_attr(const std::string& name, AttrValue value) {
  changed_attrs_[name] = std::move(value);
}

void Draft::remove_attr(const std::string& name) {
  const auto written = node_.attr_names();
  if (std::ranges::find(written, name) != written.end()) {
    changed_attrs_[name].reset();
  } else {
    changed_attrs_.erase(name);
  }
}

Nodes Draft::invalid_nodes() const {
  std::unordered_set<const ValueData*> seen;
  for (const Value value : first_inputs_) seen.insert(value.data());
  Nodes invalid;
  for (Values pending = results_.empty() ? inputs_ : results_; !pending.empty();) {
    const Value value = pending.back();
    pending.pop_back();
    if (!value || !seen.insert(value.data()).second) continue;
    const Node built = value.producer();
    if (built.fault() != nullptr) invalid.push_back(built);
    std::ranges::copy(built.inputs(), std::back_inserter(pending));
  }
  return invalid;
}

bool Draft::apply() const {
  if (!results_.empty()) {
    for (std::size_t i = 0; i < results_.size(); ++i) {
      if (node_.output(i) && results_[i]) rw_.replace(node_.output(i), results_[i]);
    }
    return true;
  }
  for (std::size_t i = 0; i < std::max(inputs_.size(), first_inputs_.size()); ++i) {
    const bool is_kept =
        i < inputs_.size() && i < first_inputs_.size() && inputs_[i] == first_inputs_[i];
    if (!is_kept) rw_.set_input(node_, i, input(i));
  }
  for (const auto& [name, value] : changed_attrs_) {
    if (value) {
      rw_.set_attr(node_, name, *value);
    } else {
      rw_.remove_attr(node_, name);
    }
  }
  return inputs_ != first_inputs_ || !changed_attrs_.empty();
}

}  // namespace onnx_fix::passes::versions
