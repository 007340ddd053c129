#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "passes/sizes/support/frozen_numbers.h"
#include "passes/sizes/support/operand_edit.h"

namespace onnx_fix::passes {

/// Follows sizes that were frozen to an example through the main graph, and finds the edits that
/// make the graph work at other sizes. Where a size was 1 a Reshape can be read in several ways, so
/// this is a search that backtracks when a later node does not fit.
class DynamicSizeSearch {
 public:
  struct Obstacle {
    Node node;
    /// A phrase that follows the node's name in a sentence.
    std::string reason;
    enum class Cause : std::uint8_t {
      /// The node needs other sizes, or it is not known what it would do with them.
      shapes,
      /// The PyTorch module has the same need.
      weight,
      /// A constant may have been computed from the size, and --assume can say that it was not.
      constant,
    } cause = Cause::shapes;
  };

  /// `examples` has the old value of each size, by name. `shapes` replaces declared input shapes.
  DynamicSizeSearch(const Model& model, const Rewriter& rw,
                    const std::map<std::string, std::int64_t>& examples,
                    const sizes::InputShapes& shapes = {});

  /// The obstacle at the furthest node that the search reached, if it failed.
  [[nodiscard]] const std::optional<Obstacle>& obstacle() const { return obstacle_; }
  [[nodiscard]] const std::vector<OperandEdit>& edits() const { return edits_; }
  /// The sizes after the edits.
  [[nodiscard]] const sizes::Inference& inference() const { return inference_; }
  [[nodiscard]] const Example& example() const { return example_; }
  /// Makes the edits, and accounts for the numbers that may follow the sizes.
  std::optional<Doubt> apply(Rewriter& rw) const;

 private:
  /// For each interpretation of a node's constants, the edits that it needs.
  using Readings = std::vector<std::vector<OperandEdit>>;

  void search(const Nodes& nodes);
  Readings read(Node node) const;
  Readings read_reshape_node(Node node) const;
  Readings read_sizes_operand(Node node, std::size_t position) const;
  Readings read_index_operand(Node node) const;
  Readings read_elementwise_indices(Node node) const;
  std::optional<Obstacle> attempt(Node node, std::vector<OperandEdit> edits);
  bool expand_operand(Node node, sizes::OperandAxis place, sizes::Size length,
                      std::vector<OperandEdit>& edits) const;
  [[nodiscard]] bool keeps_constants(Node node) const;
  [[nodiscard]] bool fails_at_other_sizes(const sizes::Requirement& requirement) const;
  bool follow_factors(Node node);
  [[nodiscard]] sizes::Dims factors_of(Value value, sizes::Size size) const;
  [[nodiscard]] sizes::Dims factors_of(Value value) const;
  [[nodiscard]] std::optional<Obstacle> doubt_about_output(Value output) const;

  const Rewriter& rw_;
  sizes::Inference inference_;
  Example example_;
  /// For each value, the factors of those dynamic axes that a Reshape has merged.
  std::unordered_map<const ValueData*, std::vector<sizes::Dims>> merged_;
  std::vector<OperandEdit> edits_;
  std::optional<Obstacle> obstacle_;
};

/// `Softmax "name" works along `batch``.
std::string format_as(const DynamicSizeSearch::Obstacle& obstacle);

}  // namespace onnx_fix::passes
