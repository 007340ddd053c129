#include "lib/legalize/limit.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "lib/legalize/node_form.h"
#include "lib/tensor/read_number.h"

namespace onnx_fix {
namespace {

using OperandFact = OperandCondition::Fact;
using Texts = std::vector<std::string>;

template <class Items>
Texts texts_of(const Items& items) {
  Texts texts;
  for (const auto& item : items) texts.push_back(fmt::format("{}", item));
  return texts;
}

bool is_listed(const Match& match, const std::string& text) {
  return (!match.any_of || std::ranges::count(*match.any_of, text) > 0) &&
         std::ranges::count(match.none_of, text) == 0;
}

bool is_in_range(const Match& match, const std::string& text) {
  if (!match.above && !match.below) return true;
  double number = 0;
  return read_number(text.data(), text.data() + text.size(), number).ec == std::errc() &&
         (!match.above || number > *match.above) && (!match.below || number < *match.below);
}

bool matches_text(const Match& match, const std::string& text) {
  return is_listed(match, text) && is_in_range(match, text);
}

/// A list is named as a whole, and compared element by element.
bool attribute_matches(Node node, const std::string& name, const Match& match) {
  if (match.written && *match.written != node.has_attr(name)) return false;
  const std::string text = attribute_text(node, name);
  const auto list = node.ints_attr(name);
  return is_listed(match, text) &&
         ((!match.above && !match.below) ||
          std::ranges::any_of(list ? texts_of(*list) : Texts{text},
                              [&](const auto& one) { return is_in_range(match, one); }));
}

Values operands_named(Node node, const std::string& name) {
  if (name == "any") return node.inputs();
  if (std::size_t at = 0;
      std::from_chars(name.data(), name.data() + name.size(), at).ec == std::errc())
    return {node.input(at)};
  if (const Schema* schema = node.schema()) {
    if (const auto position = schema->input_position(name)) return {node.input(*position)};
    const auto output = std::ranges::find(schema->outputs, name, &Schema::Formal::name);
    if (output != schema->outputs.end() && output->variadic) return node.outputs();
    if (output != schema->outputs.end())
      return {node.output(static_cast<std::size_t>(output - schema->outputs.begin()))};
  }
  return {name == "output" ? node.output() : Value{}};
}

Texts facts_of_value(Value value, OperandFact fact) {
  if (fact == OperandFact::source) return {std::string(source_of(value))};
  if (!value) return {};
  if (fact == OperandFact::type) return {fmt::to_string(value.dtype())};
  if (fact == OperandFact::producer)
    return value.producer() ? Texts{std::string(value.producer().op())} : Texts{""};
  if (fact == OperandFact::values) {
    if (const auto known = value.constant())
      return known->reals.empty() ? texts_of(known->ints) : texts_of(known->reals);
    return value.uniform() ? Texts{fmt::to_string(value.uniform().value_or(0))} : Texts{};
  }
  if (!value.rank()) return {};
  if (fact == OperandFact::rank) return {fmt::to_string(value.rank().value_or(0))};
  Ints numbers;
  for (std::int64_t axis = 0; axis < value.rank(); ++axis) {
    const auto size = value.dim(axis);
    if (size.has_value() == (fact == OperandFact::sizes)) numbers.push_back(size.value_or(axis));
  }
  return texts_of(numbers);
}

/// The first of the operand's facts that meets the condition.
std::optional<std::string> matching_fact(Node node, const OperandCondition& condition) {
  Texts facts;
  // What is an input in one opset is an attribute in another, as the axes are.
  if (node.has_attr(condition.operand) && condition.fact == OperandFact::source) {
    facts = {"constant"};
  } else if (const auto list = node.ints_attr(condition.operand);
             list &&
             (condition.fact == OperandFact::values || condition.fact == OperandFact::sizes)) {
    facts = texts_of(condition.fact == OperandFact::values ? *list : Ints{std::ssize(*list)});
  } else {
    for (const Value value : operands_named(node, condition.operand))
      std::ranges::move(facts_of_value(value, condition.fact), std::back_inserter(facts));
  }
  const auto found = std::ranges::find_if(
      facts, [&](const std::string& fact) { return matches_text(condition.match, fact); });
  return found == facts.end() ? std::nullopt : std::optional(*found);
}

Value constant_input(Node node, std::string_view name) {
  const auto position =
      node.schema() != nullptr ? node.schema()->input_position(name) : std::nullopt;
  return position ? node.input(*position) : Value{};
}

bool is_computed(Value value) {
  // Runtimes that need a constant take an initializer for one, even where it could be fed.
  return value && !value.is_stored_constant() && !value.is_initializer();
}

std::string describe_operand(Node node, const OperandCondition& condition) {
  const std::string fact = matching_fact(node, condition).value_or("");
  const std::string& given = condition.operand;
  const bool is_position = given.find_first_not_of("0123456789") == std::string::npos;
  const std::string name = given == "0" || given == "any" ? "an input"
                           : given == "output"            ? "a result"
                           : is_position                  ? "input " + given
                                                          : fmt::format("\"{}\"", given);
  switch (condition.fact) {
    case OperandFact::type:
      return fmt::format("{} of type {}", name, fact);
    case OperandFact::rank:
      return fmt::format("{} of rank {}", name, fact);
    case OperandFact::sizes:
      return fmt::format("{} that has a size of {}", name, fact);
    case OperandFact::dynamic_axes:
      return fmt::format("{} of dynamic size", name);
    case OperandFact::values:
      return fmt::format("{} that holds {}", name, fact);
    case OperandFact::producer:
      return fmt::format("{} that comes from {}", name, fact);
    case OperandFact::source:
      break;
  }
  return name + (fact == "absent"                           ? " left out"
                 : !condition.match.none_of.empty()         ? " given"
                 : fact == "constant" || fact == "feedable" ? " stored"
                                                            : " computed at run time");
}

}  // namespace

bool meets(Node node, const Limit& limit) {
  const int opset = node.graph().opset(node.domain()).value_or(0);
  const auto has_attribute = [&](const auto& one) {
    return attribute_matches(node, one.first, one.second);
  };
  const auto has_operand = [&](const auto& one) { return matching_fact(node, one).has_value(); };
  const auto is_reader = [&](const std::string& op) { return feeds(node, op); };
  return limit.first_opset <= opset && opset <= limit.last_opset &&
         (limit.ranks.empty() ||
          std::ranges::count(limit.ranks, node.input(0).rank().value_or(-1)) > 0) &&
         std::ranges::all_of(limit.attributes, has_attribute) &&
         (!limit.outputs || matches_text(*limit.outputs, fmt::to_string(node.outputs().size()))) &&
         std::ranges::all_of(limit.operands, has_operand) &&
         (limit.constant.empty() || is_computed(constant_input(node, limit.constant))) &&
         (limit.feeds.empty() || std::ranges::any_of(limit.feeds, is_reader)) &&
         (limit.inputs.empty() || limit.inputs == input_forms(node)) &&
         std::ranges::all_of(limit.when, [&](const Predicate& one) { return one.holds(node); });
}

std::string describe_conditions(Node node, const Limit& limit) {
  Texts details;
  for (const auto& [name, match] : limit.attributes) {
    const std::string text = attribute_text(node, name);
    details.push_back(match.written == false || text.empty() ? name + " left out"
                                                             : fmt::format("{}={}", name, text));
  }
  if (!limit.ranks.empty())
    details.push_back(fmt::format("an input of rank {}", node.input(0).rank().value_or(0)));
  if (!limit.constant.empty())
    details.push_back(fmt::format("an input \"{}\" that is no constant", limit.constant));
  for (const auto& condition : limit.operands) details.push_back(describe_operand(node, condition));
  if (const auto count = node.outputs().size(); limit.outputs)
    details.push_back(fmt::format("{} output{}", count, count == 1 ? "" : "s"));

  std::string text = details.empty() ? "" : fmt::format(" with {}", fmt::join(details, " and "));
  for (const Predicate& one : limit.when)
    text += fmt::format(" {} {}", &one == limit.when.data() ? "where" : "and", one.clause);
  return text;
}

bool is_about_dynamic_sizes(Node node, const Limit& limit) {
  return source_of(constant_input(node, limit.constant)) == "sizes" ||
         std::ranges::any_of(limit.operands, [&](const OperandCondition& one) {
           return one.fact == OperandFact::dynamic_axes ||
                  (one.fact == OperandFact::source && one.match.none_of.empty() &&
                   matching_fact(node, one) == "sizes");
         });
}

}  // namespace onnx_fix
