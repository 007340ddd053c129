#pragma once

#include <optional>
#include <set>
#include <string>

#include "lib/compare/comparison.h"
#include "lib/compare/settings.h"
#include "lib/instrument/flow.h"

namespace onnx_fix::verify {

/// A part of a model that a runtime refuses or computes wrongly, as a model of its own.
struct Defect {
  Nodes nodes;
  Values outputs;
  /// Its inputs, and what ONNX Runtime makes of them.
  DataSet data;
  /// The runtime's error, or else the first output that departs.
  std::string error;
  std::string value;
  Difference difference;
  /// It is the model from its start, since no smaller part shows the defect.
  bool is_prefix = false;

  /// The nodes that may be at fault, the likeliest first.
  [[nodiscard]] Nodes suspects() const;
};

/// How often one model and its parts are loaded in the target's runtime, at most.
inline constexpr std::size_t most_executions = 500;

/// The newest versions of ONNX that a runtime loads.
struct Versions {
  int opset = 0;
  int ir_version = 0;
};

/// Finds where a runtime leaves ONNX Runtime on one set of inputs, by running parts of the model in
/// both. Making an inner value an output would hide the defect of a fusion, so it cuts the model
/// short instead. The members throw Error if the runtime hangs.
class DefectSearch {
 public:
  /// `error` is the runtime's for the whole model; empty if that runs and gives other numbers.
  DefectSearch(const Side& reference, const Side& target, const DataSet& set, Criteria criteria,
               std::string error, const VerifySettings& settings);

  /// Nothing if no part of the model shows it.
  std::optional<Defect> locate();
  /// Whether these steps show the same kind of defect by themselves.
  bool shows_in(const Nodes& nodes);
  /// Nothing unless the runtime refuses the model for its versions. Throws Error if it gets even
  /// the plainest model wrong in all of them.
  std::optional<Versions> older_versions(const Defect& defect);

  [[nodiscard]] const Flow& flow() const { return flow_; }

 private:
  std::optional<Defect> try_part(const Nodes& nodes, Values outputs);
  std::optional<Defect> try_prefix(std::size_t last);
  std::optional<Defect> shortest_prefix(std::size_t first, bool needs_same_error);
  std::optional<Defect> smallest_around(Node last);
  [[nodiscard]] Values used_outputs(Node node) const;
  [[nodiscard]] std::string plain_model_fault(std::string_view op, Versions versions) const;

  const Side& reference_;
  const Side& target_;
  const DataSet& set_;
  Criteria criteria_;
  std::string error_;
  const VerifySettings& settings_;
  Flow flow_;
  std::set<std::string> random_;
};

/// Whether every runtime has the operator, so that it is the last to be suspected.
bool is_commonplace(Node node);

}  // namespace onnx_fix::verify
