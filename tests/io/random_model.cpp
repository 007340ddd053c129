#include "tests/io/random_model.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/unknown_field_set.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <set>
#include <vector>

#include "lib/tensor/dtype.h"

namespace onnx_fix::testing {
namespace {

namespace pb = google::protobuf;
using Proto = onnx::TensorProto;

void fill_tensor(Proto& tensor, std::mt19937& random) {
  const int type = 1 + static_cast<int>(random() % Proto::DataType_MAX);
  const int bits = bit_width(dtype_from_onnx(type));
  tensor.set_data_type(type);
  tensor.set_name("w");
  tensor.add_dims(1 + static_cast<int>(random() % 3));
  tensor.add_dims(1 + static_cast<int>(random() % 7));
  if (random() % 4 == 0) tensor.set_data_location(Proto::DEFAULT);
  if (random() % 4 == 0) tensor.set_doc_string("about");
  if (random() % 8 == 0) tensor.add_external_data()->set_key("location");

  const auto elements = tensor.dims(0) * tensor.dims(1);
  const auto bytes = (elements * bits + 7) / 8;
  const auto repeat = [&](std::int64_t count, const auto& add) {
    while (count-- > 0) add((std::uint64_t{random()} << 32U | random()) >> random() % 64);
  };
  if (type == Proto::STRING) {
    repeat(elements, [&](auto n) { tensor.add_string_data(std::to_string(n)); });
  } else if (random() % 2 == 0 || bits == 6) {
    repeat(bytes, [&](auto n) { *tensor.mutable_raw_data() += static_cast<char>(n); });
  } else if (type == Proto::FLOAT || type == Proto::COMPLEX64) {
    repeat(bytes / 4, [&](auto n) { tensor.add_float_data(static_cast<float>(n)); });
  } else if (type == Proto::DOUBLE || type == Proto::COMPLEX128) {
    repeat(bytes / 8, [&](auto n) { tensor.add_double_data(static_cast<double>(n)); });
  } else if (type == Proto::INT64) {
    repeat(elements, [&](auto n) { tensor.add_int64_data(static_cast<std::int64_t>(n)); });
  } else if (type == Proto::UINT32 || type == Proto::UINT64) {
    repeat(elements, [&](auto n) { tensor.add_uint64_data(n); });
  } else {
    repeat(std::min(elements, bytes), [&](auto n) { tensor.add_int32_data(static_cast<int>(n)); });
  }
}

bool leads_to_tensor(const pb::Descriptor* type, std::set<const pb::Descriptor*> seen = {}) {
  if (type == Proto::descriptor()) return true;
  if (type == nullptr || !seen.insert(type).second) return false;
  for (int i = 0; i < type->field_count(); ++i) {
    if (leads_to_tensor(type->field(i)->message_type(), seen)) return true;
  }
  return false;
}

/// Adds a tensor at the end of a random path from `message`.
void add_tensor_somewhere(pb::Message& message, std::mt19937& random) {
  const pb::Descriptor& type = *message.GetDescriptor();
  if (&type == Proto::descriptor()) {
    fill_tensor(pb::DownCastMessage<Proto>(message), random);
    return;
  }
  const pb::Reflection& reflection = *message.GetReflection();
  while (true) {
    const auto* field = type.field(static_cast<int>(random() % type.field_count()));
    if (!leads_to_tensor(field->message_type())) continue;
    if (field->is_repeated()) {
      add_tensor_somewhere(*reflection.AddMessage(&message, field), random);
      return;
    }
    if (field->message_type() == Proto::descriptor() && reflection.HasField(message, field)) {
      continue;
    }
    add_tensor_somewhere(*reflection.MutableMessage(&message, field), random);
    return;
  }
}

class Scrambler {
 public:
  explicit Scrambler(std::mt19937& random) : random_(random) {}

  /// The fields of a message, each encoded.
  std::vector<std::string> fields_of(const std::string& message, const pb::Descriptor& type) {
    pb::UnknownFieldSet parsed;
    static_cast<void>(parsed.ParseFromString(message));
    std::vector<std::string> fields;
    for (int i = 0; i < parsed.field_count(); ++i) {
      const pb::UnknownField& field = parsed.field(i);
      for (int copies = one_in(16) ? 2 : 1; copies > 0; --copies) {
        add(field, *type.FindFieldByNumber(field.number()), fields);
      }
    }
    while (one_in(3)) fields.push_back(unknown_field());
    if (one_in(2)) std::ranges::shuffle(fields, random_);
    return fields;
  }

 private:
  bool one_in(unsigned n) { return random_() % n == 0; }

  std::string varint(std::uint64_t value) {
    std::string bytes;
    for (; value >= 128; value /= 128) bytes += static_cast<char>(128 + (value % 128));
    if (bytes.size() > 2 || !one_in(8)) return bytes + static_cast<char>(value);
    return bytes + static_cast<char>(128 + value) + '\0';
  }
  std::string tag(int number, unsigned wire_type) { return varint((number * 8U) + wire_type); }
  std::string with_length(int number, const std::string& body) {
    std::string field = tag(number, 2);
    field += varint(body.size());
    return field + body;
  }

  // Low numbers are known fields, which count as unknown when the wire type is not theirs.
  std::string unknown_field() {
    const int number = 1 + static_cast<int>(random_() % 40);
    switch (random_() % 5) {
      case 0:
        return tag(number + 100, 0) + "\x7f";
      case 1:
        return tag(number, 1) + "12345678";
      case 2:
        return with_length(number + 100, "\xff not a message");
      case 3: {
        std::string group = tag(number, 3);
        group += unknown_field();
        return group + tag(number, 4);
      }
      default:
        return tag(number, 5) + "1234";
    }
  }

  void add(const pb::UnknownField& field, const pb::FieldDescriptor& known,
           std::vector<std::string>& fields) {
    if (field.type() == pb::UnknownField::TYPE_VARINT) {
      const std::string value = varint(field.varint());
      const bool pack = known.is_repeated() && one_in(3);
      fields.push_back(pack ? with_length(field.number(), value) : tag(field.number(), 0) + value);
    } else if (known.message_type() != nullptr) {
      const std::string body(field.length_delimited());
      add_in_pieces(field.number(), fields_of(body, *known.message_type()), !known.is_repeated(),
                    fields);
    } else if (known.is_packed()) {
      add_packed(field.length_delimited(), known, fields);
    } else {
      fields.push_back(with_length(field.number(), std::string(field.length_delimited())));
    }
  }

  void add_in_pieces(int number, const std::vector<std::string>& parts, bool may_split,
                     std::vector<std::string>& fields) {
    std::string body;
    for (const std::string& part : parts) {
      if (may_split && one_in(10)) fields.push_back(with_length(number, std::exchange(body, {})));
      body += part;
    }
    fields.push_back(with_length(number, body));
  }

  void add_packed(std::string_view packed, const pb::FieldDescriptor& known,
                  std::vector<std::string>& fields) {
    const bool is_float = known.type() == pb::FieldDescriptor::TYPE_FLOAT;
    const bool is_double = known.type() == pb::FieldDescriptor::TYPE_DOUBLE;
    std::vector<std::string> values;
    while (!packed.empty()) {
      std::size_t size = is_float ? 4 : 8;
      if (!is_float && !is_double) {
        size = 1 + (std::ranges::find_if(packed, [](unsigned char c) { return c < 128; }) -
                    packed.begin());
      }
      values.emplace_back(packed.substr(0, size));
      packed.remove_prefix(size);
    }
    if (one_in(2)) {
      add_in_pieces(known.number(), values, true, fields);
      return;
    }
    const unsigned wire_type = is_float ? 5 : static_cast<unsigned>(is_double);
    for (const std::string& value : values)
      fields.push_back(tag(known.number(), wire_type) + value);
  }

  std::mt19937& random_;
};

}  // namespace

RandomModel random_model(std::mt19937& random) {
  onnx::ModelProto model;
  model.set_ir_version(10);
  model.mutable_graph()->set_name("g");
  const std::size_t tensors = 1 + (random() % 6);
  for (std::size_t i = 0; i < tensors; ++i) add_tensor_somewhere(model, random);
  return {model.SerializeAsString(), tensors};
}

std::string scrambled(const std::string& model, std::mt19937& random) {
  std::string bytes;
  for (const auto& field : Scrambler(random).fields_of(model, *onnx::ModelProto::descriptor())) {
    bytes += field;
  }
  return bytes;
}

std::string as_protobuf_writes_it(const std::string& model) {
  onnx::ModelProto parsed;
  return parsed.ParseFromString(model) ? parsed.SerializeAsString() : std::string();
}

}  // namespace onnx_fix::testing
