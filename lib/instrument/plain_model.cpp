#include "lib/instrument/plain_model.h"

#include <onnx/onnx_pb.h>

#include <algorithm>

#include "lib/platform/text_file.h"

namespace onnx_fix::verify {

PlainModel::PlainModel(std::string_view op, int opset, int ir_version)
    : path_(temporaries_.new_folder() + "/model.onnx") {
  Array x{.dtype = DType::float32, .dims = {1, 1, 2, 2}};
  Array y = x;
  for (const double element : {3.0, -1.0, 0.5, 4.0}) {
    x.push_back(element);
    y.push_back(op == "Add"   ? element + element
                : op == "Mul" ? element * element
                : op == "Sub" ? 0
                              : std::max(element, 0.0));
  }
  data_ = {.inputs = {{.name = "x", .arrays = {x}}}, .expected = {{.name = "y", .arrays = {y}}}};

  onnx::ModelProto model;
  model.set_ir_version(ir_version);
  model.add_opset_import()->set_version(opset);
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.set_name("plain");
  onnx::NodeProto& node = *graph.add_node();
  node.set_op_type(std::string(op));
  for (int count = op == "Relu" ? 1 : 2; count > 0; --count) node.add_input("x");
  node.add_output("y");
  onnx::ValueInfoProto& input = *graph.add_input();
  input.set_name("x");
  auto& type = *input.mutable_type()->mutable_tensor_type();
  type.set_elem_type(onnx::TensorProto::FLOAT);
  for (const std::int64_t size : x.dims) type.mutable_shape()->add_dim()->set_dim_value(size);
  (*graph.add_output() = input).set_name("y");
  platform::write_file(path_, model.SerializeAsString());
}

}  // namespace onnx_fix::verify
