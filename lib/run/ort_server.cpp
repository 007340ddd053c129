#include "lib/run/ort_server.h"

#include <optional>
#include <utility>
#include <vector>

#include "lib/platform/child_process.h"
#include "lib/platform/packing.h"
#include "lib/run/ort_session.h"
#include "lib/run/protocol.h"

namespace onnx_fix::verify {

void serve_onnxruntime(const std::string& library) {
  const platform::Channel parent = platform::channel_to_parent();
  const auto answer = [&](Reply::Kind failure, const auto& work) {
    Reply reply;
    try {
      work(reply);
    } catch (const std::exception& error) {
      reply = {.kind = failure, .text = error.what()};
    }
    parent.send(platform::pack(std::move(reply)));
  };
  answer(Reply::Kind::absent,
         [&](Reply& reply) { reply.text = "ONNX Runtime " + ort_version(library); });

  std::optional<OrtModel> model;
  std::vector<std::string> outputs;
  while (const auto message = parent.receive()) {
    const auto request = platform::unpack<Request>(*message);
    answer(Reply::Kind::failed, [&](Reply& reply) {
      if (request.path.empty()) {
        reply.values = model.value().run(request.inputs, outputs);
      } else {
        outputs = request.outputs;
        model.emplace(library, request.path, request.optimizes);
      }
    });
  }
}

}  // namespace onnx_fix::verify
