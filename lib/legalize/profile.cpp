#include "lib/legalize/profile.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <functional>

#include "lib/graph/infer/infer.h"
#include "lib/graph/miswired.h"
#include "lib/legalize/magnitude.h"
#include "lib/legalize/node_form.h"

namespace onnx_fix {
namespace {

using Kind = Objection::Kind;

std::uint64_t type_bit(DType dtype) { return std::uint64_t{1} << static_cast<unsigned>(dtype); }

/// Whether the inputs are sizes, axes, stored positions, or positions that can have no other type.
/// ONNX writes those in int64, and a runtime reads them whatever it computes in.
bool only_describes_layout(Node node, const Schema::Formal& formal) {
  if (!is_index_or_condition(formal) || formal.allows(DType::boolean)) return false;
  return !takes_positions(node) || !formal.allows(DType::int32) ||
         node.input(1).is_stored_constant();
}

/// Fills in {op}, {opset}, {type} and the limit's attributes.
std::string with_details(std::string text, const Objection& objection, Node node) {
  const auto fill = [&](const std::string& name, const std::string& value) {
    const std::string field = '{' + name + '}';
    if (const auto at = text.find(field); at != std::string::npos)
      text.replace(at, field.size(), value);
  };
  fill("op", qualified_op(node));
  fill("opset", fmt::to_string(node.graph().opset(node.domain()).value_or(0)));
  fill("type", fmt::to_string(objection.is_about_type() ? objection.dtype : node.input(0).dtype()));
  for (const auto& attribute : objection.limit->attributes)
    fill(attribute.first, attribute_text(node, attribute.first));
  return text;
}

}  // namespace

std::string qualified_op(Node node) {
  return node.domain().empty() ? std::string(node.op())
                               : fmt::format("{}::{}", node.domain(), node.op());
}

bool Profile::lists(Node node) const {
  const auto is_in = [&](const auto& names) {
    // ONNX's other domains share no name with its own, so theirs need no prefix.
    return names.contains(qualified_op(node)) ||
           (node.schema() != nullptr && names.contains(node.op()));
  };
  return !is_in(without) && (!operators || is_in(*operators));
}

bool Profile::is_off_device(Node node) const {
  if (!is_device_) return false;
  if (node.schema() != nullptr) return !on_device->contains(node.op());
  // A call runs as its body does. Of a domain that the list never names, nothing is known.
  const std::string prefix = fmt::format("{}::", node.domain());
  const auto first = on_device->lower_bound(prefix);
  return !node.callee() && first != on_device->end() && first->starts_with(prefix) &&
         !on_device->contains(qualified_op(node));
}

void Profile::split_off_device() {
  if (!on_device) return;
  auto strict = std::make_shared<Profile>(*this);
  strict->is_device_ = true;
  std::erase_if(strict->limits, [](const Limit& limit) { return limit.is_for_host; });
  std::erase_if(limits, [](const Limit& one) { return one.effect == Limit::Effect::falls_back; });
  device = std::move(strict);
}

bool Profile::stays_on_device(Node node, const Schema::Formal* formal, DType dtype) const {
  const auto is_no_obstacle = [&](const Objection& one) {
    return !one.only_falls_back() || (formal != nullptr && one.is_about_type());
  };
  return device && std::ranges::all_of(device->every_objection(node), is_no_obstacle) &&
         (formal == nullptr || device->type_limit(node, *formal, dtype) == nullptr);
}

const Profile::OperatorLimits& Profile::limits_of(Node node) const {
  const auto [entry, is_new] = by_schema_.try_emplace(node.schema());
  OperatorLimits& found = entry->second;
  if (!is_new) return found;
  found.is_listed = lists(node);
  for (const Limit& limit : limits) {
    const bool is_general = limit.operators.empty();
    if (!is_general && std::ranges::count(limit.operators, node.op()) == 0) continue;
    // A Cast is the only way into and out of a type that the runtime does not compute in. The
    // others compute nothing with their inputs' elements.
    if (is_general && !limit.types.empty() &&
        (node.is("Cast") || node.is("Identity") || node.is("Shape") || node.is("Size") ||
         node.is("Loop")))
      continue;
    (limit.types.empty() ? found.on_nodes : found.on_types).push_back(&limit);
    for (const DType dtype : limit.types) found.refused_types |= type_bit(dtype);
  }
  return found;
}

const Limit* Profile::type_limit(Node node, const Schema::Formal& formal, DType dtype) const {
  for (const Limit* limit : limits_of(node).on_types) {
    if (std::ranges::count(limit->types, dtype) > 0 &&
        (limit->parameter.empty() || limit->parameter == formal.type_parameter) &&
        !(limit->operators.empty() && only_describes_layout(node, formal)) && meets(node, *limit) &&
        !(limit->is_for_host && stays_on_device(node, &formal, dtype))) {
      return limit;
    }
  }
  return nullptr;
}

Accepts Profile::accepted_types() const {
  return [this](Node node, const Schema::Formal& formal, DType dtype) {
    // A wrong index or condition may mean something else, which is for the rule about those to
    // judge.
    if (!formal.allows(dtype)) return is_index_or_condition(formal);
    return type_limit(node, formal, dtype) == nullptr;
  };
}

// A call of a local function, or an operator that ONNX does not define.
Objections Profile::check_without_schema(Node node) const {
  const std::string op = qualified_op(node);
  Objections objections;
  for (const Limit& limit : limits) {
    // A function's types are judged in its body.
    const bool is_named =
        limit.operators.empty() ? !node.callee() : std::ranges::count(limit.operators, op) > 0;
    if (!is_named || !meets(node, limit)) continue;
    // Without a definition, only the first input and the result are known to hold data.
    const std::array data{node.input(0).dtype(), node.output().dtype()};
    const auto refused = std::ranges::find_first_of(data, limit.types);
    if (limit.types.empty()) {
      objections.push_back({.limit = &limit});
    } else if (refused != data.end() && (*refused != DType::int64 || !limit.operators.empty())) {
      objections.push_back({.limit = &limit, .dtype = *refused});
    }
  }
  const bool is_named = std::ranges::count(own_operators, op) > 0 || (operators && lists(node));
  const bool has_domain = node.domain().empty() || !domains || domains->contains(node.domain());
  const bool is_known = has_domain && lists(node) && !(is_runtime && is_left_by_exporter(node));
  const bool is_taken = node.callee() ? takes_functions : is_named || is_known;
  if (!is_taken || without.contains(op)) objections.push_back({Kind::unlisted});
  if (is_off_device(node)) objections.push_back({Kind::off_device});
  return objections;
}

Objections Profile::check(Node node) const {
  Objections objections = every_objection(node);
  if (std::ranges::any_of(objections, &Objection::only_falls_back) && needs_no_device(node))
    std::erase_if(objections, std::mem_fn(&Objection::only_falls_back));
  return objections;
}

Objections Profile::every_objection(Node node) const {
  const Fault* fault = node.fault();
  if (fault != nullptr && is_miswired(node)) return {};
  if (node.schema() == nullptr) {
    if (node.callee() || fault == nullptr) return check_without_schema(node);
    if (!node.domain().empty() || !node.graph().opset()) return {};
    const bool is_in_onnx = find_schema(node.op(), newest_opset().value_or(0)) != nullptr;
    return is_in_onnx && later_schema(node) == nullptr ? Objections{}
                                                       : Objections{{Kind::not_in_opset}};
  }
  // An attribute that the definition lacks may change the meaning, so no other form can be trusted.
  if (fault != nullptr && fault->kind == Fault::Kind::signature && !lacks_only_reduction(*fault))
    return {};

  Objections objections;
  const OperatorLimits& own = limits_of(node);
  for (const Limit* limit : own.on_nodes) {
    if (meets(node, *limit) && !(limit->is_for_host && stays_on_device(node)))
      objections.push_back({.limit = limit});
  }
  if (!own.is_listed) objections.push_back({Kind::unlisted});
  if (is_off_device(node)) objections.push_back({Kind::off_device});

  // Most nodes have none of the types that their operator lacks.
  std::uint64_t present = type_bit(node.output().dtype());
  for (std::size_t i = 0; own.refused_types != 0 && i < node.input_count(); ++i) {
    present |= type_bit(node.input(i).dtype());
  }
  if (fault == nullptr && (present & own.refused_types) == 0) return objections;

  const auto bindings = bindings_of(node);
  if (!std::ranges::all_of(bindings, &Binding::agrees)) return objections;
  for (const Binding& binding : bindings) {
    if (binding.formal->allows(binding.dtype)) {
      const Limit* limit = type_limit(node, *binding.formal, binding.dtype);
      if (limit != nullptr) objections.push_back({.limit = limit, .dtype = binding.dtype});
    } else if (!is_index_or_condition(*binding.formal)) {
      objections.push_back({.kind = Kind::invalid_type, .dtype = binding.dtype});
    }
  }
  return objections;
}

std::string Profile::describe(const Objection& objection, Node node) const {
  if (objection.kind == Kind::invalid_type) return fmt::format("does not take {}", objection.dtype);
  if (objection.kind == Kind::not_in_opset) {
    const int current = node.graph().opset().value_or(0);
    const Schema* later = later_schema(node);
    if (later == nullptr) return "ONNX has no such operator";
    return fmt::format("the operator needs opset {}, and the model has {}", later->since_version,
                       current);
  }
  if (objection.kind == Kind::off_device)
    return fmt::format("{} has no {}", title, qualified_op(node));
  if (objection.kind == Kind::unlisted) {
    return node.callee() && !takes_functions
               ? fmt::format("{} does not take local functions", title)
               : fmt::format("{} has no {}", title, qualified_op(node));
  }

  const Limit& limit = *objection.limit;
  if (!limit.reason.empty()) return with_details(limit.reason, objection, node);
  const std::string what =
      (objection.is_about_type() ? fmt::format("{} ", objection.dtype) : "") + qualified_op(node);
  std::string conditions = describe_conditions(node, limit);
  if (limit.effect == Limit::Effect::wrong)
    return fmt::format("{} gives wrong results for {}{}", title, what, conditions);
  if (limit.effect == Limit::Effect::falls_back && limit.first_opset > 0)
    conditions.insert(0, fmt::format(" at opset {}", node.graph().opset().value_or(0)));
  return fmt::format("{} has no {} for {}{}", title, limit.is_for_host ? "CPU kernel" : kernel,
                     what, conditions);
}

bool Profile::names_rule(std::string_view rule) const {
  if (rule.empty() && (is_runtime || operators || !without.empty() || !takes_functions))
    return true;
  return workarounds.contains(rule) || std::ranges::count(limits, rule, &Limit::rule) > 0;
}

}  // namespace onnx_fix
