#include "passes/spec/versions/draft.h"

#include <algorithm>
#include <iterator>
#include <unordered_set>
#include <utility>

namespace onnx_fix::passes::versions {

Draft::Draft(Node node, Values inputs, Builder& rw)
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

void Draft::build() {
  if (!results_.empty()) return;
  require(node_.subgraphs().empty(), "its types are not allowed there");
  Attrs attrs;
  for (const std::string& name : attr_names()) {
    if (auto value = attr(name)) attrs.push_back({name, *std::move(value)});
  }
  results_ = rw_.copy_as(node_, node_.op(), inputs_, attrs).outputs();
}

bool apply(const Draft& draft, Rewriter& rw) {
  const Node node = draft.node_;
  if (!draft.results_.empty()) {
    rw.replace_node(node, draft.results_);
    return true;
  }
  const Values& before = draft.first_inputs_;
  for (std::size_t i = 0; i < std::max(draft.inputs_.size(), before.size()); ++i) {
    const bool is_kept =
        i < draft.inputs_.size() && i < before.size() && draft.inputs_[i] == before[i];
    if (!is_kept) rw.set_input(node, i, draft.input(i));
  }
  for (const auto& [name, value] : draft.changed_attrs_) {
    if (value) {
      rw.set_attr(node, name, *value);
    } else {
      rw.remove_attr(node, name);
    }
  }
  return draft.is_changed();
}

}  // namespace onnx_fix::passes::versions
