#include "lib/io/skeleton.h"

#include <fmt/format.h>
#include <google/protobuf/arena.h>
#include <onnx/onnx_pb.h>

#include <charconv>
#include <map>

#include "lib/io/limits.h"
#include "lib/io/wire.h"

namespace onnx_fix::io {
namespace {

using TensorVisitor = std::function<void(const onnx::TensorProto&)>;

/// Visits the tensors of a parsed model that have `data_location` EXTERNAL.
struct ExternalSearch {
  const TensorVisitor& visit;

  template <class Message>
  void in(const google::protobuf::RepeatedPtrField<Message>& messages) const {
    for (const Message& message : messages) in(message);
  }
  void in(const onnx::ModelProto& model) const {
    in(model.graph());
    in(model.functions());
    in(model.training_info());
  }
  void in(const onnx::TrainingInfoProto& training) const {
    in(training.initialization());
    in(training.algorithm());
  }
  void in(const onnx::FunctionProto& function) const {
    in(function.node());
    in(function.attribute_proto());
  }
  void in(const onnx::GraphProto& graph) const {
    in(graph.initializer());
    in(graph.sparse_initializer());
    in(graph.node());
  }
  void in(const onnx::NodeProto& node) const { in(node.attribute()); }
  void in(const onnx::AttributeProto& attribute) const {
    if (attribute.has_t()) in(attribute.t());
    if (attribute.has_g()) in(attribute.g());
    if (attribute.has_sparse_tensor()) in(attribute.sparse_tensor());
    in(attribute.tensors());
    in(attribute.graphs());
    in(attribute.sparse_tensors());
  }
  void in(const onnx::SparseTensorProto& sparse) const {
    in(sparse.values());
    in(sparse.indices());
  }
  void in(const onnx::TensorProto& tensor) const {
    if (tensor.data_location() == onnx::TensorProto::EXTERNAL) visit(tensor);
  }
};

void add_external_entry(onnx::TensorProto& tensor, std::string_view key, std::string_view value) {
  auto& entry = *tensor.add_external_data();
  entry.set_key(key);
  entry.set_value(value);
}

/// The fields that make a placeholder of the tensor that they are appended to.
std::string placeholder_fields(std::size_t payload) {
  onnx::TensorProto fields;
  add_external_entry(fields, "location", fmt::format("#{}", payload));
  fields.set_data_location(onnx::TensorProto::EXTERNAL);
  return fields.SerializeAsString();
}

void require_parsable_size(std::uint64_t size) {
  if (size <= limits::message_bytes) return;
  throw Error(fmt::format(
      "apart from its weights it takes {} bytes, past protobuf's limit of 2 GiB. Split it into "
      "smaller models",
      fmt::group_digits(size)));
}

std::string spliced(Source& source, const Splices& edits) {
  const std::uint64_t size = size_after(source, edits);
  require_parsable_size(size);
  std::string bytes;
  bytes.reserve(size);
  const auto append = [&](std::string_view piece) {
    bytes += piece;
    return true;
  };
  std::uint64_t at = 0;
  for (const Splice& edit : edits) {
    source.read({at, edit.removed.begin}, append);
    bytes += edit.text;
    at = edit.removed.end;
  }
  source.read({at, source.size()}, append);
  return bytes;
}

bool states_external(Source& source, Range tensor) {
  Field field;
  for (FieldReader fields(source, tensor); fields.next(field);) {
    if (field.is(tensor_field::data_location, WireType::varint) && field.value != 0) return true;
  }
  return false;
}

/// Where protobuf would write the field `number` among those of `message`.
std::size_t place_of_field(std::string_view message, std::uint32_t number) {
  Source source(message);
  Field field;
  for (FieldReader fields(source, {0, message.size()}); fields.next(field);) {
    if (field.number > number) return field.whole.begin;
  }
  return message.size();
}

void restore_inline(onnx::TensorProto& tensor, const Payload& payload, Range at, Splices& edits) {
  // Find the place while the placeholder's fields are still there: they stop the search before it
  // reaches any unknown fields.
  const std::size_t place = place_of_field(tensor.SerializeAsString(), payload.field);
  tensor.mutable_external_data()->RemoveLast();
  tensor.clear_data_location();
  if (payload.states_location) tensor.set_data_location(onnx::TensorProto::DEFAULT);
  const std::string rest = tensor.SerializeAsString();
  const Range end{at.end, at.end};
  edits.push_back({.removed = at, .text = rest.substr(0, place)});
  for (const Range range : payload.ranges) edits.push_back({.removed = end, .copied = range});
  edits.push_back({.removed = end, .text = rest.substr(place)});
}

/// Lays out a data file. Copies of one placeholder share their bytes.
class SpillLayout {
 public:
  SpillLayout(std::string_view location, std::vector<SpilledPayload>& spilled)
      : location_(location), spilled_(spilled) {}

  /// ONNX has no external strings, and its checker refuses an external sparse tensor.
  [[nodiscard]] bool takes(const Payload& payload) const {
    return !location_.empty() && payload.raw_bytes > 0 && !payload.in_sparse_tensor;
  }

  void make_external(onnx::TensorProto& tensor, const Payload& payload) {
    constexpr std::uint64_t page = 4096;  // so that a runtime can map each tensor
    const auto [placed, is_new] = offsets_.try_emplace(&payload, (end_ + page - 1) / page * page);
    if (is_new) {
      spilled_.push_back({&payload, placed->second});
      end_ = placed->second + payload.raw_bytes;
    }
    tensor.clear_external_data();
    add_external_entry(tensor, "location", location_);
    add_external_entry(tensor, "offset", std::to_string(placed->second));
    add_external_entry(tensor, "length", std::to_string(payload.raw_bytes));
  }

 private:
  std::string_view location_;
  std::vector<SpilledPayload>& spilled_;
  std::map<const Payload*, std::uint64_t> offsets_;
  std::uint64_t end_ = 0;
};

}  // namespace

ExternalTensor ExternalTensor::of(const onnx::TensorProto& tensor) {
  ExternalTensor external{.name = tensor.name(),
                          .raw_bytes = raw_size(dtype_from_onnx(tensor.data_type()),
                                                {tensor.dims().begin(), tensor.dims().end()})};
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == "location") external.location = entry.value();
    if (entry.key() == "offset") external.offset = entry.value();
    if (entry.key() == "length") external.length = entry.value();
  }
  return external;
}

Skeleton::Skeleton(Source& source, std::uint64_t large_tensor_bytes)
    : arena_(std::make_unique<google::protobuf::Arena>()),
      proto_(google::protobuf::Arena::Create<onnx::ModelProto>(arena_.get())) {
  const auto set_aside = [&](Range tensor, bool in_sparse_tensor, Splices& edits) {
    if (tensor.size() < large_tensor_bytes) return;
    std::optional<Payload> payload = find_payload(source, tensor);
    if (!payload) return;
    payload->in_sparse_tensor = in_sparse_tensor;
    std::uint64_t stored = 0;
    for (const Range range : payload->ranges) stored += range.size();
    if (stored < large_tensor_bytes) return;
    for (const Range range : payload->ranges) edits.push_back({.removed = range});
    edits.push_back({{tensor.end, tensor.end}, placeholder_fields(payloads_.size())});
    payloads_.push_back(std::move(*payload));
  };
  if (!proto_->ParseFromString(spliced(source, edit_tensors(source, set_aside)))) {
    throw Malformed(source.size(), 0);
  }

  // A location in the file that looks like a placeholder's would be given another tensor's bytes.
  std::size_t placeholders = 0;
  ExternalSearch{[&](const onnx::TensorProto& tensor) {
    if (ExternalTensor::of(tensor).location.starts_with('#')) ++placeholders;
  }}.in(*proto_);
  if (placeholders != payloads_.size()) {
    throw Error(
        "a tensor's data has a location that starts with '#', which stands for memory of the "
        "program that wrote the model. Save it again, with its weights");
  }
}

Skeleton::~Skeleton() = default;

bool Skeleton::has_graph() const { return proto_->has_graph(); }

const Payload* Skeleton::payload_at(std::string_view location) const {
  if (!location.starts_with('#')) return nullptr;
  std::size_t index = payloads_.size();
  std::from_chars(location.data() + 1, location.data() + location.size(), index);
  if (index >= payloads_.size()) throw InternalError("a tensor has lost track of its weights");
  return &payloads_[index];
}

void Skeleton::for_each_external(const std::function<void(const ExternalTensor&)>& visit) const {
  ExternalSearch{[&](const onnx::TensorProto& tensor) {
    const auto external = ExternalTensor::of(tensor);
    if (payload_at(external.location) == nullptr) visit(external);
  }}.in(*proto_);
}

Serialized Skeleton::serialize(std::string_view spill_location) const {
  Serialized out;
  if (!proto_->SerializeToString(&out.bytes)) require_parsable_size(proto_->ByteSizeLong());
  Source source(out.bytes);
  SpillLayout layout(spill_location, out.spilled);
  // The walk also checks the output against the limits, so that we can read what we write.
  out.edits = edit_tensors(source, [&](Range at, bool /*in_sparse_tensor*/, Splices& edits) {
    if (payloads_.empty() || !states_external(source, at)) return;
    onnx::TensorProto tensor;
    if (!tensor.ParseFromString(source.peek(at, at.size()))) throw Malformed(at.begin, 0);
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
    const Payload* payload = payload_at(ExternalTensor::of(tensor).location);
    if (payload == nullptr) return;
    if (layout.takes(*payload)) {
      layout.make_external(tensor, *payload);
      edits.push_back({at, tensor.SerializeAsString()});
    } else {
      restore_inline(tensor, *payload, at, edits);
    }
  });
  out.size = size_after(source, out.edits);
  return out;
}

}  // namespace onnx_fix::io
