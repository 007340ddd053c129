#include "tests/support/runtime.h"

#include <onnx/onnx_pb.h>

#include <stdexcept>

#include "lib/platform/child_process.h"
#include "lib/platform/packing.h"
#include "lib/run/ort_server.h"
#include "lib/run/protocol.h"
#include "tests/support/files.h"

namespace onnx_fix::testing {
namespace {

/// ONNX Runtime aborts on some broken models, so it has a process of its own. That serves one model
/// after another, since starting it takes longer than most tests.
class Server {
 public:
  Arrays run(const std::string& path, const Arrays& feeds, Optimizer optimizer) {
    verify::Request load{.path = path, .optimizes = optimizer == Optimizer::on};
    onnx::ModelProto model;
    if (!model.ParseFromString(read_file(path))) throw std::runtime_error("it is no model");
    for (const auto& output : model.graph().output()) load.outputs.push_back(output.name());
    verify::Request inputs;
    for (const auto& [name, array] : feeds)
      inputs.inputs.push_back({.name = name, .arrays = {{array.dtype, array.shape, array.bytes}}});

    ask(load);
    Arrays outputs;
    for (const verify::Datum& value : ask(inputs).values) {
      if (value.is_sequence || value.arrays.size() != 1)
        throw std::runtime_error(value.name + " is no tensor");
      const verify::Array& array = value.arrays.front();
      outputs[value.name] = {array.dtype, array.dims, array.bytes};
    }
    return outputs;
  }

 private:
  verify::Reply ask(const verify::Request& request) {
    if (!process_) {
      process_.emplace(platform::Program{
          .command = {onnx_fix_path(), std::string(verify::ort_server_word), onnxruntime_path()}});
      receive(*process_);
    }
    process_->channel().send(platform::pack(request));
    return receive(*process_);
  }

  verify::Reply receive(platform::ChildProcess& process) {
    const auto message = process.channel().receive();
    if (!message) {
      const std::string end = process.finish();
      process_.reset();
      throw std::runtime_error("crashed: " + end);
    }
    auto reply = platform::unpack<verify::Reply>(*message);
    if (reply.kind != verify::Reply::Kind::done) throw std::runtime_error(reply.text);
    return reply;
  }

  std::optional<platform::ChildProcess> process_;
};

}  // namespace

Arrays run_model(const std::string& path, const Arrays& feeds, Optimizer optimizer) {
  static Server server;
  return server.run(path, feeds, optimizer);
}

std::string run_failure(const std::string& path, const Arrays& feeds, const Arrays& want,
                        std::optional<double> tolerance, Optimizer optimizer) {
  try {
    return mismatch(run_model(path, feeds, optimizer), want, tolerance);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

}  // namespace onnx_fix::testing
