#include "lib/report/transfer.h"

#include <utility>

#include "lib/platform/packing.h"

// Structured bindings, so that a member which is added and not listed here does not compile. The
// functions are static since an unnamed namespace would hide them from lookup by argument.
// NOLINTBEGIN(misc-use-anonymous-namespace)

namespace onnx_fix {

static auto members_of(SourceLine& source) {
  auto& [file, line, code] = source;
  return std::tie(file, line, code);
}

static auto members_of(NodeText& node) {
  auto& [op, attributes, inputs, outputs] = node;
  return std::tie(op, attributes, inputs, outputs);
}

static auto members_of(Departure& departure) {
  auto& [kind, value, reference_value, outputs, inputs, runtime, reference, detail, max_error,
         mean_error, cosine, snr_db, only_beside_other_nodes] = departure;
  return std::tie(kind, value, reference_value, outputs, inputs, runtime, reference, detail,
                  max_error, mean_error, cosine, snr_db, only_beside_other_nodes);
}

static auto members_of(Finding& finding) {
  auto& [rule, severity, fixed, message, hint, evidence, changes_results, scope, op, node, source,
         innermost_source, module_path, removed, added, departure] = finding;
  return std::tie(rule, severity, fixed, message, hint, evidence, changes_results, scope, op, node,
                  source, innermost_source, module_path, removed, added, departure);
}

static auto members_of(ModelFacts& facts) {
  auto& [is_understood, is_from_pytorch, has_recorded_calls, has_dynamic_inputs] = facts;
  return std::tie(is_understood, is_from_pytorch, has_recorded_calls, has_dynamic_inputs);
}

namespace report {

static auto members_of(Layer& layer) {
  auto& [op, node, value, module_path, source, nodes, snr_db, own_snr_db, output_snr_db,
         is_broken] = layer;
  return std::tie(op, node, value, module_path, source, nodes, snr_db, own_snr_db, output_snr_db,
                  is_broken);
}

static auto members_of(Verification::Run& run) {
  auto& [inputs, outcome] = run;
  return std::tie(inputs, outcome);
}

static auto members_of(Verification::Output& output) {
  auto& [name, agrees, max_error, cosine, snr_db] = output;
  return std::tie(name, agrees, max_error, cosine, snr_db);
}

static auto members_of(Verification& verification) {
  auto& [status, runtime, details, runs, ran_in_target, precision, outputs, layers] = verification;
  return std::tie(status, runtime, details, runs, ran_in_target, precision, outputs, layers);
}

static auto members_of(FileReport& file) {
  auto& [path, output, changed, error, findings, facts, notices, verification] = file;
  return std::tie(path, output, changed, error, findings, facts, notices, verification);
}

// NOLINTEND(misc-use-anonymous-namespace)

std::string pack(FileReport file) { return platform::pack(std::move(file)); }

FileReport unpack(std::string_view bytes) { return platform::unpack<FileReport>(bytes); }

}  // namespace report
}  // namespace onnx_fix
