// Mutates a model field by field. Mutated bytes would seldom get past the parser.

#include <onnx/defs/schema.h>
#include <onnx/onnx_pb.h>

#include <array>
#include <limits>
#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);

namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;

class ModelMutator {
 public:
  ModelMutator(onnx::ModelProto& model, unsigned seed) : random_(seed) { survey(model); }

  void mutate() {
    // Mostly a field that is set; sometimes any other of the same message.
    auto [message, field] = pick(sites_);
    const pb::Descriptor& type = *message->GetDescriptor();
    if (below(8) == 0) field = type.field(below(type.field_count()));
    const pb::Reflection& reflection = *message->GetReflection();
    if (field->is_repeated()) {
      mutate_list(*message, reflection, field);
    } else if (below(8) == 0) {
      reflection.ClearField(message, field);
    } else {
      mutate_value(*message, reflection, field);
    }
  }

 private:
  struct Site {
    pb::Message* message;
    const Field* field;
  };

  int below(std::size_t count) { return static_cast<int>(random_() % count); }
  template <class List>
  const typename List::value_type& pick(const List& list) {
    return list[below(list.size())];
  }

  void survey(pb::Message& message) {
    const pb::Reflection& reflection = *message.GetReflection();
    messages_[message.GetDescriptor()].push_back(&message);
    std::vector<const Field*> fields;
    reflection.ListFields(message, &fields);
    if (fields.empty()) sites_.push_back({&message, message.GetDescriptor()->field(0)});
    for (const Field* field : fields) {
      sites_.push_back({&message, field});
      const bool list = field->is_repeated();
      for (int i = 0; i < (list ? reflection.FieldSize(message, field) : 1); ++i) {
        if (field->cpp_type() == Field::CPPTYPE_MESSAGE) {
          survey(*(list ? reflection.MutableRepeatedMessage(&message, field, i)
                        : reflection.MutableMessage(&message, field)));
        } else if (field->cpp_type() == Field::CPPTYPE_STRING) {
          texts_[pool_of(field)].push_back(list ? reflection.GetRepeatedString(message, field, i)
                                                : reflection.GetString(message, field));
        }
      }
    }
  }

  /// An input is rewired to some node's output; any other text swaps with its own kind.
  static std::string_view pool_of(const Field* field) {
    return field->name() == "input" ? "output" : field->name();
  }

  std::int64_t integer() {
    using Limits = std::numeric_limits<std::int64_t>;
    constexpr std::array<std::int64_t, 6> extremes{Limits::min(), Limits::max(), 1LL << 31,
                                                   1LL << 32,     -(1LL << 31),  100'000};
    if (below(8) == 0) return pick(extremes);
    return below(2) == 0 ? below(9) - 4 : below(28);
  }

  static const std::vector<std::string>& operators() {
    static const auto names = [] {
      std::set<std::string> all;
      for (const auto& schema : onnx::OpSchemaRegistry::get_all_schemas())
        all.insert(schema.Name());
      return std::vector(all.begin(), all.end());
    }();
    return names;
  }

  std::string text(const Field* field, std::string old) {
    if (field->name() == "op_type") return pick(operators());
    if (field->name() == "raw_data" && old.size() >= 8 && below(2) == 0) {
      const std::int64_t value = integer();
      return old.replace(8L * below(old.size() / 8), 8, reinterpret_cast<const char*>(&value), 8);
    }
    if (const auto& pool = texts_[pool_of(field)]; !pool.empty() && below(4) != 0)
      return pick(pool);
    if (below(4) == 0) return {};
    const std::size_t size = old.size();
    old.resize(size + 16);
    old.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(old.data()), size, old.size()));
    return old;
  }

  /// A copy of another message of the field's type, or an empty one.
  std::string donor(const Field* field) {
    const auto& others = messages_[field->message_type()];
    return others.empty() ? std::string() : pick(others)->SerializeAsString();
  }

  void mutate_value(pb::Message& message, const pb::Reflection& reflection, const Field* field) {
    switch (field->cpp_type()) {
      case Field::CPPTYPE_INT32:
        return reflection.SetInt32(&message, field, static_cast<std::int32_t>(integer()));
      case Field::CPPTYPE_INT64:
        return reflection.SetInt64(&message, field, integer());
      case Field::CPPTYPE_FLOAT:
        return reflection.SetFloat(&message, field, static_cast<float>(integer()) / 2);
      case Field::CPPTYPE_ENUM:
        return reflection.SetEnum(
            &message, field, field->enum_type()->value(below(field->enum_type()->value_count())));
      case Field::CPPTYPE_STRING:
        return reflection.SetString(&message, field,
                                    text(field, reflection.GetString(message, field)));
      case Field::CPPTYPE_MESSAGE: {
        const std::string bytes = donor(field);
        static_cast<void>(reflection.MutableMessage(&message, field)->ParseFromString(bytes));
        return;
      }
      default:
        return;
    }
  }

  void mutate_list(pb::Message& message, const pb::Reflection& reflection, const Field* field) {
    // Adding, then removing a random element, also replaces and reorders.
    const int size = reflection.FieldSize(message, field);
    const int choice = size == 0 ? 0 : below(4);
    if (choice != 1) append(message, reflection, field);
    const int last = reflection.FieldSize(message, field) - 1;
    if (choice == 0) return;
    reflection.SwapElements(&message, field, below(size), last);
    reflection.RemoveLast(&message, field);
  }

  void append(pb::Message& message, const pb::Reflection& reflection, const Field* field) {
    switch (field->cpp_type()) {
      case Field::CPPTYPE_INT32:
        return reflection.AddInt32(&message, field, static_cast<std::int32_t>(integer()));
      case Field::CPPTYPE_INT64:
        return reflection.AddInt64(&message, field, integer());
      case Field::CPPTYPE_FLOAT:
        return reflection.AddFloat(&message, field, static_cast<float>(integer()));
      case Field::CPPTYPE_STRING:
        return reflection.AddString(&message, field, text(field, {}));
      case Field::CPPTYPE_MESSAGE: {
        const std::string bytes = donor(field);
        static_cast<void>(reflection.AddMessage(&message, field)->ParseFromString(bytes));
        return;
      }
      default:
        return;
    }
  }

  std::minstd_rand random_;
  std::vector<Site> sites_;
  std::map<const pb::Descriptor*, std::vector<const pb::Message*>> messages_;
  std::map<std::string_view, std::vector<std::string>> texts_;
};

}  // namespace

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t max_size, unsigned seed) {
  onnx::ModelProto model;
  if (seed % 32 == 0 || !model.ParseFromArray(data, static_cast<int>(size))) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
  ModelMutator(model, seed).mutate();
  const std::string bytes = model.SerializeAsString();
  if (bytes.size() > max_size) return size;
  return bytes.copy(reinterpret_cast<char*>(data), max_size);
}
