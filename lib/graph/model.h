#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "lib/graph/graph.h"

namespace onnx {
class ModelProto;
}

namespace onnx_fix {

struct ModelData;
class TensorStore;

/// A use-def index and a table of types, beside a ModelProto that is edited in place.
class Model {
 public:
  /// Both must outlive the Model. Without a store, external tensors have unknown contents.
  /// Values have no types before `infer::load`.
  explicit Model(onnx::ModelProto& proto, const TensorStore* store = nullptr);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model();

  [[nodiscard]] Graph main_graph() const;
  /// The main graph, then every function, each followed by its subgraphs.
  [[nodiscard]] std::vector<Graph> graphs() const;
  [[nodiscard]] std::int64_t ir_version() const;
  [[nodiscard]] std::string_view producer_name() const;
  [[nodiscard]] std::string_view producer_version() const;
  /// Empty where the key is absent.
  [[nodiscard]] std::string_view metadata(std::string_view key) const;
  /// False means that no node, in any domain, has this operator.
  [[nodiscard]] bool may_hold(std::string_view op) const;

  /// The result of an analysis, which is constructed from the model on first use. The pass manager
  /// drops it once a rule that changed the model has visited every node, so it does not know the
  /// values that the current rule has built.
  template <class Analysis>
  [[nodiscard]] Analysis& analysis() const {
    // Not by typeid, which MinGW orders inconsistently where some types are local to a file.
    static char key = 0;
    auto& cached = analyses_[&key];
    if (!cached) cached = std::make_shared<Analysis>(*this);
    return *static_cast<Analysis*>(cached.get());
  }
  void forget_analyses();

  /// For lib/graph only.
  [[nodiscard]] ModelData& data() const { return *data_; }

 private:
  std::unique_ptr<ModelData> data_;
  mutable std::map<const void*, std::shared_ptr<void>> analyses_;
};

}  // namespace onnx_fix
