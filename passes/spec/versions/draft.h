#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "lib/rewrite/rule.h"

namespace onnx_fix::passes::versions {

/// A node that is being converted to another opset. Each step sees what the steps before it left,
/// and the node itself is not touched before `apply`.
class Draft {
 public:
  /// `rw` builds at the wanted opset. `inputs` are the node's, or what has replaced them.
  Draft(Node node, Values inputs, Builder& rw);

  [[nodiscard]] Node node() const { return node_; }
  [[nodiscard]] Builder& rw() const { return rw_; }

  [[nodiscard]] const Values& inputs() const { return inputs_; }
  [[nodiscard]] Value input(std::size_t position) const;
  void set_input(std::size_t position, Value value);
  /// Also takes out the empty names that stand for omitted inputs.
  void drop_inputs_from(std::size_t position);
  /// The elements of an input that the other opset needs as a constant.
  [[nodiscard]] Ints constant_ints(std::size_t position, std::string_view what) const;
  /// The type and rank of the first input, where the step cannot do without them.
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] std::int64_t rank() const;

  [[nodiscard]] std::vector<std::string> attr_names() const;
  [[nodiscard]] bool has_attr(const std::string& name) const;
  [[nodiscard]] std::optional<AttrValue> attr(const std::string& name) const;
  template <class T>
  [[nodiscard]] T get(const std::string& name, const T& fallback) const {
    const auto value = attr(name);
    require(!value || std::holds_alternative<T>(*value), name + " has the wrong type");
    return value ? std::get<T>(*value) : fallback;
  }
  [[nodiscard]] std::int64_t get_int(const std::string& name, std::int64_t fallback) const;
  [[nodiscard]] std::string get_string(const std::string& name, const std::string& fallback) const;
  void set_attr(const std::string& name, AttrValue value);
  void remove_attr(const std::string& name);

  /// Other nodes compute the leading outputs, and no further step runs.
  void replace_with(Values results) { results_ = std::move(results); }
  [[nodiscard]] const Values& results() const { return results_; }

  /// The step holds only under a condition that the file does not prove.
  void assume(std::string condition) { assumption_ = std::move(condition); }
  [[nodiscard]] const std::string& assumption() const { return assumption_; }

  [[nodiscard]] bool is_changed() const {
    return !results_.empty() || inputs_ != first_inputs_ || !changed_attrs_.empty();
  }
  /// Builds the draft as a new node, unless other nodes compute its results already. Not for a node
  /// with subgraphs.
  void build();

  /// Hands the changes to the rewriter. False if there are none.
  friend bool apply(const Draft& draft, Rewriter& rw);

 private:
  Node node_;
  Builder& rw_;
  Values first_inputs_;
  Values inputs_;
  std::map<std::string, std::optional<AttrValue>> changed_attrs_;  // nothing means removed
  Values results_;
  std::string assumption_;
};

}  // namespace onnx_fix::passes::versions
