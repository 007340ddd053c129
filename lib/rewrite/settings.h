#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/tensor/type.h"
#include "lib/tensor/value_range.h"

namespace onnx_fix {

class Model;
class Profile;

/// What the user says a node meant: `--assume NODE:KEY=VALUE,…`.
struct Assumption {
  std::string glob;
  std::optional<std::string> reduce;  // as PyTorch spells it: sum, prod, mean, amax, amin; or none
  std::optional<bool> include_self;
  std::optional<DType> dtype;
  std::optional<std::vector<std::int64_t>> output_size;
  std::optional<double> epsilon;
  /// Whether its constant was computed from a size of the example.
  std::optional<bool> follows_size;
};

struct Settings {
  std::vector<std::string> select;  // globs; empty means every rule that is not opt-in
  std::vector<std::string> extend_select;
  std::vector<std::string> ignore;
  /// Globs for the rules whose unsafe repairs are made.
  std::vector<std::string> unsafe_fixes;
  std::vector<Assumption> assumptions;
  /// Null stands for the specification alone.
  std::shared_ptr<const Profile> target;
  std::optional<int> opset;
  /// --shape: by the input's name. Each dimension is a size or a symbol.
  std::map<std::string, Shape> shapes;
  /// --dim: by symbol.
  std::map<std::string, std::int64_t> pinned_sizes;
  /// Globs for the nodes on which each rule's verdict is wanted.
  std::vector<std::string> explain;
  /// With --test-data: runs the model as it stands, with float16 computed in float32. Throws Error.
  std::function<ValueRanges(Model&)> measure_values;
  /// Fill each finding's `removed` and `added`.
  bool record_changes = false;

  [[nodiscard]] bool allows_unsafe_fixes(std::string_view rule) const;
};

/// `*` is any run of characters and `?` any one.
bool glob_matches(std::string_view glob, std::string_view text);
bool any_glob_matches(const std::vector<std::string>& globs, std::string_view text);

}  // namespace onnx_fix
