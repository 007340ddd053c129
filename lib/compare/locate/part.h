#pragma once

#include <memory>
#include <optional>
#include <string>

#include "lib/compare/side.h"
#include "lib/instrument/flow.h"

// A part of a model with its data.

namespace onnx_fix::verify {

/// What the side computes for these values of its main graph. Nothing if it does not get so far.
std::optional<std::vector<Datum>> values_at(const Side& side, const DataSet& set,
                                            const Values& values);

/// The inputs of the nodes in a run on `set`, and the `outputs` as the expected values.
std::optional<DataSet> data_for_part(const Side& side, const DataSet& set, const Flow& flow,
                                     const Nodes& nodes, const Values& outputs);

/// `data` must outlive the result.
Excerpt portable_excerpt(Nodes nodes, Values outputs, const DataSet& data);

/// The smallest model that is known to show a fault, for a bug report.
class Reproducer {
 public:
  Reproducer(ModelView source, Nodes nodes, Values outputs, DataSet data);

  /// Writes model.onnx and test_data_set_0. Throws Error, and replaces only another reproducer.
  void save(const std::string& folder) const;

 private:
  DataSet data_;
  ExcerptFile file_;
};

}  // namespace onnx_fix::verify
