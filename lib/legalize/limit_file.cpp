#include "lib/legalize/limit_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "lib/platform/suggest.h"

namespace onnx_fix {
namespace {

// In the order of their enumerations.
constexpr std::array<std::string_view, 3> effect_names{"refused", "wrong", "falls-back"};
constexpr std::array<std::string_view, 7> fact_names{"type",   "rank",   "sizes",   "dynamic_axes",
                                                     "values", "source", "producer"};
constexpr std::array<std::string_view, 6> source_names{"absent", "constant", "feedable",
                                                       "known",  "sizes",    "data"};

/// The newest definition, in any domain of ONNX's. Null for an operator of another domain.
const Schema* schema_of(std::string_view op) {
  const Schema* schema = find_schema(op, newest_opset().value_or(0));
  constexpr std::string_view ml = "ai.onnx.ml";
  return schema != nullptr ? schema : find_schema(op, newest_opset(ml).value_or(0), ml);
}

template <auto Field, auto... Lists>
std::vector<std::string_view> names_of(const Schema& schema) {
  std::vector<std::string_view> names;
  (std::ranges::for_each(schema.*Lists, [&](const auto& item) { names.emplace_back(item.*Field); }),
   ...);
  return names;
}

constexpr auto attribute_names = names_of<&Schema::Attribute::name, &Schema::attributes>;

using TextsIn = std::vector<std::string> (*)(const TomlEntry&);

std::vector<std::string> plain_texts(const TomlEntry& list) {
  std::vector<std::string> texts;
  for (const TomlEntry& item : list.items()) texts.push_back(item.as_text());
  return texts;
}

std::vector<std::string> type_texts(const TomlEntry& list) {
  std::vector<std::string> texts;
  for (const DType dtype : types_in(list)) texts.push_back(fmt::to_string(dtype));
  return texts;
}

std::vector<std::string> source_texts(const TomlEntry& list) {
  std::vector<std::string> texts;
  for (const TomlEntry& item : list.items()) texts.push_back(item.one_of(source_names));
  return texts;
}

Match read_match(const TomlEntry& entry, TextsIn texts_in = plain_texts) {
  if (!entry.is_table()) return {.any_of = texts_in(entry)};
  entry.allow_keys({"not", "above", "below", "written"});
  Match match{.none_of = texts_in(entry["not"])};
  if (const auto bound = entry["above"]) match.above = bound.real();
  if (const auto bound = entry["below"]) match.below = bound.real();
  if (const auto written = entry["written"]) match.written = written.boolean();
  return match;
}

}  // namespace

std::string without_own_domain(const std::string& op) {
  for (const std::string_view prefix : {"::", "ai.onnx::", "ai.onnx.ml::"}) {
    if (op.starts_with(prefix)) return op.substr(prefix.size());
  }
  return op;
}

std::vector<DType> types_in(const TomlEntry& list) {
  std::vector<DType> types;
  for (const TomlEntry& item : list.items()) {
    const auto dtype = parse_dtype(item.text());
    if (!dtype || *dtype == DType::unknown) {
      const std::vector<std::string_view> common{
          "float16", "bfloat16", "float32", "float64", "int8", "uint8", "int32", "int64", "bool"};
      item.fail(fmt::format("\"{}\" is no element type.{}", item.text(),
                            did_you_mean(item.text(), common)));
    }
    types.push_back(*dtype);
  }
  return types;
}

void LimitReader::require_operator(const TomlEntry& entry, const std::string& op) const {
  if (!checks_names_ || op.find("::") != std::string::npos || schema_of(op) != nullptr ||
      std::ranges::count(own_operators_, op) > 0)
    return;
  entry.fail(fmt::format(
      "ONNX has no operator \"{}\".{} Write one of another domain as \"domain::Operator\".", op,
      did_you_mean(op, operator_names())));
}

std::vector<std::string> LimitReader::operators_in(const TomlEntry& list) const {
  std::vector<std::string> ops;
  for (const TomlEntry& item : list.items())
    require_operator(item, ops.emplace_back(without_own_domain(item.text())));
  return ops;
}

/// Fails unless one of the limit's operators has an attribute, an operand or a type parameter of
/// that name.
void LimitReader::require_defined(const TomlEntry& entry, const std::string& name,
                                  const Limit& limit, NamesIn names_in) const {
  if (!checks_names_ || limit.operators.empty()) return;
  std::vector<std::string_view> names;
  for (const std::string& op : limit.operators) {
    for (int opset = 1; opset <= newest_opset(); ++opset) {
      const Schema* schema =
          find_schema(op, opset) != nullptr ? find_schema(op, opset) : schema_of(op);
      if (schema != nullptr) std::ranges::copy(names_in(*schema), std::back_inserter(names));
    }
  }
  if (std::ranges::count(names, name) > 0) return;
  // Of another domain's operator, only the attributes can be told by their names.
  const auto is_foreign = [](const std::string& op) { return schema_of(op) == nullptr; };
  if (names_in == attribute_names && std::ranges::any_of(limit.operators, is_foreign)) return;
  entry.fail(fmt::format("{} has no \"{}\".{}", fmt::join(limit.operators, " or "), name,
                         did_you_mean(name, names)));
}

void LimitReader::read_operands(const TomlEntry& operands, Limit& limit) const {
  using Fact = OperandCondition::Fact;
  for (const auto& [name, facts] : operands.members()) {
    if (name != "any" && name != "output" &&
        name.find_first_not_of("0123456789") != std::string::npos) {
      require_defined(facts, name, limit,
                      names_of<&Schema::Formal::name, &Schema::inputs, &Schema::outputs>);
    }
    facts.allow_keys(fact_names);
    for (const auto& [key, match] : facts.members()) {
      const auto fact = static_cast<Fact>(std::ranges::find(fact_names, key) - fact_names.begin());
      const TextsIn texts_in = fact == Fact::type     ? type_texts
                               : fact == Fact::source ? source_texts
                                                      : plain_texts;
      limit.operands.push_back({name, fact, read_match(match, texts_in)});
    }
  }
}

void LimitReader::read_conditions(const TomlEntry& entry, Limit& limit) const {
  if (const auto opsets = entry["opsets"]) {
    const auto ends = opsets.items();
    if (ends.empty() || ends.size() > 2) opsets.fail("expected [FIRST] or [FIRST, LAST].");
    limit.first_opset = ends.front().number(1, limit.last_opset);
    if (ends.size() == 2)
      limit.last_opset = ends.back().number(limit.first_opset, limit.last_opset);
  }
  for (const auto& [name, values] : entry["attributes"].members()) {
    require_defined(values, name, limit, attribute_names);
    // A shorthand may ask whether an attribute is written, whose values the limit lists.
    const Match match = read_match(values);
    const auto [known, is_new] = limit.attributes.try_emplace(name, match);
    if (!is_new && match.written) known->second.written = match.written;
    if (!is_new && match.above) known->second.above = match.above;
  }
  read_operands(entry["operands"], limit);
  if (const auto outputs = entry["outputs"]) limit.outputs = read_match(outputs);
  for (const TomlEntry& rank : entry["ranks"].items()) limit.ranks.push_back(rank.number(0, 64));
  for (std::string& op : operators_in(entry["feeds"])) limit.feeds.push_back(std::move(op));
  for (const TomlEntry& input : entry["inputs"].items()) limit.inputs.push_back(input.text());
  if (const auto input = entry["constant"]) {
    limit.constant = input.text();
    require_defined(input, limit.constant, limit, names_of<&Schema::Formal::name, &Schema::inputs>);
  }
  for (const TomlEntry& when : entry["when"].items()) {
    if (const auto found = vocabulary_.shorthands.find(when.text());
        found != vocabulary_.shorthands.end()) {
      const TomlFile keys(std::string(found->second), when.text());
      LimitReader(vocabulary_, own_operators_, false).read_conditions(keys.root(), limit);
      continue;
    }
    const auto keys = vocabulary_.predicates | std::views::keys;
    const std::vector<std::string_view> names(keys.begin(), keys.end());
    limit.when.push_back(vocabulary_.predicates.at(when.one_of(names)));
  }
}

Limit LimitReader::read(const TomlEntry& entry) const {
  entry.allow_keys({"operators", "opsets", "attributes", "operands", "outputs", "ranks", "constant",
                    "feeds", "inputs", "when", "types", "parameter", "effect", "rule", "reason",
                    "hint", "since", "fixed_in"});
  Limit limit{.operators = operators_in(entry["operators"]), .types = types_in(entry["types"])};
  if (limit.operators.empty() && limit.types.empty() && !entry["operands"])
    entry.fail("a limit needs `operators`, `types` or `operands`.");
  read_conditions(entry, limit);
  if (const auto parameter = entry["parameter"]) {
    limit.parameter = parameter.text();
    require_defined(parameter, limit.parameter, limit,
                    names_of<&Schema::Formal::type_parameter, &Schema::inputs, &Schema::outputs>);
  }
  if (const auto effect = entry["effect"]) {
    limit.effect = static_cast<Limit::Effect>(
        std::ranges::find(effect_names, effect.one_of(effect_names)) - effect_names.begin());
  }
  if (const auto rule = entry["rule"]) limit.rule = rule.one_of(vocabulary_.limit_rules);
  if (const auto reason = entry["reason"]) limit.reason = reason.text();
  if (const auto hint = entry["hint"]) limit.hint = hint.text();
  return limit;
}

}  // namespace onnx_fix
