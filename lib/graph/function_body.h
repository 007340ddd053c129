#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "lib/graph/model.h"

// The nodes that a call stands for, and copying them into the caller's graph.

namespace onnx_fix {

/// The body of a model-local function, or the one by which ONNX defines an operator.
class FunctionBody {
 public:
  /// Where ONNX has several bodies for the node, this takes the one whose opset is nearest to
  /// `opset`.
  FunctionBody(Node call, int opset);
  /// A function in ONNX's text syntax, which `operator_of_function` has accepted. It has no body
  /// for a call with an input, or an attribute that is not at its default, that it does not
  /// declare.
  FunctionBody(Node call, std::string_view text);
  ~FunctionBody();
  FunctionBody(const FunctionBody&) = delete;
  FunctionBody& operator=(const FunctionBody&) = delete;

  /// Null if the node has no body, or one that is too damaged to copy.
  [[nodiscard]] Graph graph() const { return graph_; }

 private:
  /// Makes the function in `proto_` the body, with the defaults of the call's definition.
  void adopt(Node call);

  std::unique_ptr<onnx::ModelProto> proto_;
  std::unique_ptr<Model> model_;
  Graph graph_;
};

/// The operator that a function in ONNX's text syntax defines, as "domain::Name". Throws Error if
/// the text is no valid function.
std::string operator_of_function(std::string_view text);

struct Inlined {
  /// The new nodes in order, each before the nodes of its subgraphs. They are untyped.
  Nodes nodes;
  Values results;
};

namespace edit {
/// Copies the body beside `call`, with the call's attributes.
Inlined inline_body(Graph body, Node call, const Values& inputs, std::string_view rule);
}  // namespace edit

}  // namespace onnx_fix
