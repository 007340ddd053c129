#include "lib/legalize/legalizer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "lib/graph/edit.h"
#include "lib/graph/infer/infer.h"
#include "lib/legalize/discontinuities.h"
#include "lib/legalize/known_failures.h"
#include "lib/legalize/regions.h"
#include "lib/legalize/site.h"

namespace onnx_fix {
namespace {

constexpr const char* no_way = "no other operators or types give the same result";

bool names_operator(std::string_view words, std::string_view op) {
  return std::ranges::any_of(std::views::split(words, ' '),
                             [&](const auto& word) { return std::ranges::equal(word, op); });
}

/// Whether the node is too faulty for its meaning to be known. A type or a reduction that the
/// opset lacks leaves it clear.
bool is_malformed(Node node, const Objections& objections) {
  return node.fault() != nullptr && std::ranges::none_of(objections, &Objection::is_universal);
}

std::string lacking_name(Node node, const Objection& objection) {
  if (objection.is_about_type()) return fmt::format("{} {}", objection.dtype, node.op());
  return fmt::format("{}{}", objection.kind == Objection::Kind::limit ? "another form of " : "",
                     node.op());
}

/// Keeps the failure that is nearer to a success.
void keep_nearer(Legalized& kept, Legalized other) {
  const bool lacks_less = !other.lacking.empty() &&
                          (kept.lacking.empty() || other.lacking.size() < kept.lacking.size());
  if (lacks_less || (kept.lacking.empty() && kept.obstacle.empty())) kept = std::move(other);
}

Nodes live_nodes(const Builder& builder, std::size_t mark) {
  Nodes nodes(builder.built().begin() + static_cast<std::ptrdiff_t>(mark), builder.built().end());
  std::erase_if(nodes, edit::is_removed);
  return nodes;
}

/// Whether the rewriter would put an Identity after `result`, to keep the name of `output`.
bool needs_identity(Value output, Value result, const Nodes& built) {
  const auto is_nested = [&](const Use& use) { return use.node.graph() != output.graph(); };
  return (output.is_graph_output() || std::ranges::any_of(output.uses(), is_nested)) &&
         std::ranges::count(built, result.producer()) == 0;
}

/// What a lowering of a node, with those jumps after it, has to assume of its rounding.
std::string assumption_on_rounding(const Jumps& jumps, Fidelity fidelity) {
  const Node jump = jumps.affected_by(fidelity);
  if (!jump) return {};
  return fmt::format("a difference in the last digit does not tip the {} at \"{}\"", jump.op(),
                     edit::name_at_load(jump.origin()));
}

}  // namespace

class Legalizer::Search {
 public:
  Search(Legalizer& legalizer, Builder& builder, bool may_be_inexact)
      : legalizer_(legalizer),
        profile_(legalizer.profile_),
        builder_(builder),
        may_be_inexact_(may_be_inexact) {}

  /// Whether a search that may be inexact could find more.
  [[nodiscard]] bool has_passed_over_a_way() const { return has_passed_over_a_way_; }

  Legalized resolve(Node node, const Values& inputs, const Options& options, const Jumps& jumps) {
    const auto substitution = options.may_change_type ? substitution_for(node) : std::nullopt;
    const Job job{node, inputs, options, jumps};
    Legalized failure;
    std::vector<std::string> other_forms;
    const auto succeeds = [&](Legalized attempt) {
      if (attempt)
        failure = std::move(attempt);
      else
        keep_nearer(failure, std::move(attempt));
      return failure.is_legal;
    };
    // Another form of the operator that meets the same objections can only prepare a later step.
    std::vector<const Lowering*> detours;
    const auto lowers = [&](int least_cost, int most_cost) {
      return std::ranges::any_of(legalizer_.lowerings_of(node), [&](const Lowering* lowering) {
        return lowering->cost >= least_cost &&
               lowering->cost <= std::min(most_cost, options.max_cost) &&
               succeeds(lower(job, *lowering, other_forms, &detours));
      });
    };
    const bool is_plain = substitution && substitution->is_plain_widening();
    const bool is_exact = substitution && substitution->exact;
    if (is_plain && succeeds(retype(*substitution))) return failure;
    if (lowers(0, last_resort - 1)) return failure;
    if (is_exact && !is_plain && succeeds(retype(*substitution))) return failure;
    if (lowers(last_resort, options.max_cost)) return failure;
    for (const Lowering* detour : detours) {
      if (succeeds(lower(job, *detour, other_forms, nullptr))) return failure;
    }
    if (substitution && !is_exact && allows_inexact() && succeeds(retype(*substitution)))
      return failure;
    if (failure.obstacle.empty() && !other_forms.empty())
      failure.obstacle = fmt::format("{}, since {}", no_way, fmt::join(other_forms, " and "));
    return failure;
  }

  /// A null `is_wanted` picks every node, and then any other fault is a failure too. `jumps` follow
  /// the roots. They are absent where the roots are approximate anyway.
  Legalized resolve_built(std::size_t mark, const Values& roots,
                          const std::function<bool(Node, const Objections&)>& is_wanted,
                          const std::optional<Jumps>& jumps) {
    builder_.prune(mark, roots);
    std::optional<Discontinuities> among_built;
    const auto jumps_after = [&](Node node) {
      if (!jumps) return Jumps{};
      if (!among_built) {
        std::vector<std::pair<Value, Jumps>> results;
        for (const Value root : roots) results.emplace_back(builder_.resolved(root), *jumps);
        among_built.emplace(live_nodes(builder_, mark), results);
      }
      return among_built->after(node);
    };
    Legalized outcome{.is_legal = true};
    std::vector<Substitution> widenings;
    bool has_substituted = false;
    for (const Node node : live_nodes(builder_, mark)) {
      if (has_substituted) infer::node(node);
      const Objections objections = profile_.check(node);
      if (is_wanted && !is_wanted(node, objections)) continue;
      if (is_malformed(node, objections)) {
        // A shape may be wrong in a branch that is not taken for it.
        if (node.fault()->kind == Fault::Kind::shape && node.graph().owner()) continue;
        return {.obstacle = fmt::format("the {} that it needs is invalid: {}", node.op(),
                                        node.fault()->message)};
      }
      if (objections.empty()) continue;
      if (auto substitution = substitution_for(node);
          substitution && substitution->is_plain_widening()) {
        widenings.push_back(*std::move(substitution));
        continue;
      }
      const Legalized inner = resolve(node, node.inputs(), {}, jumps_after(node));
      if (inner) {
        builder_.substitute(node, inner.results);
        has_substituted = true;
        if (outcome.assumption.empty()) outcome.assumption = inner.assumption;
        continue;
      }
      outcome.is_legal = false;
      outcome.lacking.insert(lacking_name(node, objections.front()));
      if (outcome.obstacle.empty()) outcome.obstacle = inner.obstacle;
      // Only the outermost lowering's list is shown, so the others need not be complete.
      if (path_.size() > 1) return outcome;
    }
    if (!widenings.empty() && (outcome || is_wanted)) {
      if (Legalized widened = widen_built(mark, roots, widenings); !widened) return widened;
    }
    return outcome;
  }

 private:
  /// A null lowering stands for a change of type.
  using Step = std::pair<const Lowering*, std::string_view>;

  /// A node to be legalized.
  struct Job {
    Node node;
    const Values& inputs;
    const Options& options;
    Jumps jumps;
  };

  bool allows_inexact() {
    has_passed_over_a_way_ = true;
    return may_be_inexact_;
  }

  /// Only where the type is all that the profile objects to.
  [[nodiscard]] std::optional<Substitution> substitution_for(Node node) const {
    const Objections objections = profile_.check(node);
    if (objections.empty() || !std::ranges::all_of(objections, &Objection::is_about_type))
      return std::nullopt;
    auto found = find_substitution(node, profile_.accepted_types());
    return found && found->possible() ? found : std::nullopt;
  }

  /// Runs `build`, legalizes its nodes, and takes them out again unless both succeed.
  Legalized attempt(Step step, const std::optional<Jumps>& jumps,
                    const std::function<Legalized()>& build) {
    // Failures multiply with depth, and some profiles have hardly any operator.
    constexpr int max_attempts = 20'000;
    if (std::ranges::count(path_, step) > 0 || ++attempts_ > max_attempts) return {};
    const std::size_t mark = builder_.built().size();
    path_.push_back(step);
    Legalized outcome;
    try {
      outcome = build();
      Legalized nested = resolve_built(mark, outcome.results, nullptr, jumps);
      if (!nested)
        outcome = std::move(nested);
      else if (outcome.assumption.empty())
        outcome.assumption = std::move(nested.assumption);
    } catch (const Obstacle& obstacle) {
      outcome = {.obstacle = obstacle.what()};
    }
    path_.pop_back();
    if (!outcome) builder_.roll_back(mark);
    for (Value& result : outcome.results) result = builder_.resolved(result);
    return outcome;
  }

  Legalized build(const Job& job, const Lowering& lowering, Site& site) {
    const Node node = job.node;
    const std::size_t mark = builder_.built().size();
    builder_.move_to(node);
    require(node.output_count() > 0, "it has no output");
    Values results = lowering.build(site).values;
    std::string assumption = site.assumption();
    if (assumption.empty()) assumption = assumption_on_rounding(job.jumps, lowering.fidelity);
    require(assumption.empty() || allows_inexact(), "it is the same only if " + assumption);
    results.resize(node.outputs().size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      const bool is_needed = node.output(i).is_used() || needed_.contains(node.output(i).data());
      require(results[i] || (i > 0 && !is_needed), "its further outputs need the operator");
      if (i > 0 && is_needed) needed_.insert(results[i].data());
    }
    const auto is_copy = [&](Node built) {
      return builder_.source_of(built) == node && built.op() == node.op();
    };
    require_form(
        job.options.may_keep_operator || std::ranges::none_of(live_nodes(builder_, mark), is_copy),
        "its other forms have the same operator");
    return {.is_legal = true,
            .results = std::move(results),
            .assumption = std::move(assumption),
            .is_by_profile = !lowering.function.empty()};
  }

  /// Whether a copy of the node, among those built from `mark` on, meets all its objections.
  [[nodiscard]] bool is_detour(Node node, std::size_t mark) const {
    const Objections before = profile_.check(node);
    return !before.empty() && std::ranges::any_of(live_nodes(builder_, mark), [&](Node built) {
      const Objections after = built.op() == node.op() ? profile_.check(built) : Objections{};
      return std::ranges::all_of(
          before, [&](const Objection& one) { return std::ranges::count(after, one) > 0; });
    });
  }

  /// Adds to `other_forms` if the lowering is for another form of the operator. If `detours` is
  /// given, a detour is added to it and not taken.
  Legalized lower(const Job& job, const Lowering& lowering, std::vector<std::string>& other_forms,
                  std::vector<const Lowering*>* detours) {
    const Node node = job.node;
    const std::size_t mark = builder_.built().size();
    const auto inner_jumps =
        lowering.fidelity == Fidelity::approximates ? std::nullopt : std::optional(job.jumps);
    bool has_shortcut = false;
    std::string other_form;
    const auto attempt_with = [&](bool takes_shortcuts) {
      return attempt({&lowering, node.op()}, inner_jumps, [&] {
        Site site(node, job.inputs, builder_, takes_shortcuts);
        site.function = lowering.function;
        try {
          Legalized built = build(job, lowering, site);
          if (detours != nullptr && !lowering.ops.empty() && is_detour(node, mark)) {
            detours->push_back(&lowering);
            throw Obstacle("");
          }
          has_shortcut = site.has_shortcut();
          return built;
        } catch (const OtherForm& reason) {
          other_form = reason.what();
          throw;
        }
      });
    };
    Legalized outcome = attempt_with(false);
    if (!outcome && has_shortcut && allows_inexact()) outcome = attempt_with(true);

    // One that needs the operator itself is no way around it.
    if (outcome.lacking.contains(std::string(node.op())) ||
        outcome.lacking.contains(fmt::format("another form of {}", node.op())))
      return {};
    if (outcome && node.is("Identity") && path_.empty() &&
        needs_identity(node.output(), outcome.results.front(), live_nodes(builder_, mark))) {
      builder_.roll_back(mark);
      return {.obstacle = "it gives its input another name"};
    }
    // A lowering for every operator says nothing about this one by failing to apply.
    const bool is_general = lowering.ops.empty();
    if (!other_form.empty() || (is_general && lowering.cost < last_resort))
      outcome.obstacle.clear();
    // Nor does a form that many operators share.
    const bool is_particular = !is_general && std::ranges::count(lowering.ops, ' ') < 4;
    if (!other_form.empty() && is_particular && std::ranges::count(other_forms, other_form) == 0)
      other_forms.push_back(other_form);
    return outcome;
  }

  Legalized retype(const Substitution& substitution) {
    return attempt({nullptr, substitution.node.op()}, Jumps{}, [&] {
      const auto only_node = [&](Graph) { return Nodes{substitution.node}; };
      Retyped retyped =
          build_regions(builder_, {substitution}, profile_.accepted_types(), only_node).front();
      return Legalized{.is_legal = true,
                       .results = std::move(retyped.results),
                       .copy = retyped.copy,
                       .assumption = substitution.exact
                                         ? ""
                                         : fmt::format("the digits of {} are enough",
                                                       list_substitutes({substitution}))};
    });
  }

  /// Widens built nodes as one region, so that no rounding comes between them.
  Legalized widen_built(std::size_t mark, const Values& roots,
                        const std::vector<Substitution>& widenings) {
    const Nodes nodes = live_nodes(builder_, mark);
    std::vector<Retyped> region;
    const Legalized outcome = attempt({nullptr, {}}, Jumps{}, [&] {
      region = build_regions(builder_, widenings, profile_.accepted_types(), [&](Graph graph) {
        Nodes own = nodes;
        std::erase_if(own, [&](Node node) { return node.graph() != graph; });
        return own;
      });
      Legalized built{.is_legal = true};
      for (const Retyped& one : region)
        std::ranges::copy(one.results, std::back_inserter(built.results));
      return built;
    });
    if (!outcome) return outcome;
    for (const Retyped& one : region) builder_.substitute(one.node, one.results);
    builder_.prune(mark, roots);
    return outcome;
  }

  Legalizer& legalizer_;
  const Profile& profile_;
  Builder& builder_;
  bool may_be_inexact_;
  bool has_passed_over_a_way_ = false;
  /// No step is taken twice on one path.
  std::vector<Step> path_;
  /// Further results of a lowering, which have no readers yet and will get some.
  std::set<const ValueData*> needed_;
  int attempts_ = 0;
};

std::string Legalized::why_not() const {
  if (!lacking.empty())
    return fmt::format("writing it in other operators needs {}", fmt::join(lacking, ", "));
  return obstacle.empty() ? no_way : obstacle;
}

Legalizer::Legalizer(const Profile& profile, std::span<const Lowering> lowerings)
    : profile_(profile), lowerings_(lowerings) {
  for (const OwnLowering& own : profile.lowerings)
    of_profile_.push_back({own.op, 0, own.fidelity, own.build, own.function});
}

const std::vector<const Lowering*>& Legalizer::lowerings_of(Node node) {
  // A local function may have the name of an operator.
  const std::string op = node.callee() ? "" : qualified_op(node);
  const auto [entry, is_new] = by_operator_.try_emplace(op);
  if (is_new) {
    // The last is that of the profile which extends the others.
    for (const Lowering& lowering : std::views::reverse(of_profile_)) {
      if (lowering.ops == op) entry->second.push_back(&lowering);
    }
    for (const Lowering& lowering : lowerings_) {
      if (lowering.ops.empty() || names_operator(lowering.ops, op))
        entry->second.push_back(&lowering);
    }
    std::ranges::stable_sort(entry->second, {}, &Lowering::cost);
  }
  return entry->second;
}

Legalized Legalizer::legalize(Node node, const Values& inputs, Builder& builder,
                              const Options& options) {
  const Graph graph = node.graph();
  const Model& model = graph.model();
  const Jumps jumps = model.analysis<Discontinuities>().after(node);
  auto& failures = model.analysis<KnownFailures>().by_key;
  const std::string key =
      inputs == node.inputs() ? KnownFailures::key(node, profile_, options, jumps) : "";
  if (const auto known = failures.find(key); known != failures.end()) return known->second;

  Search search(*this, builder, false);
  Legalized found = search.resolve(node, inputs, options, jumps);
  if (!found && options.may_be_inexact && search.has_passed_over_a_way())
    found = Search(*this, builder, true).resolve(node, inputs, options, jumps);
  if (!found && !key.empty()) failures.emplace(key, found);
  return found;
}

Legalized Legalizer::legalize_built(Builder& builder, std::size_t mark, const Values& roots,
                                    const std::function<bool(Node, const Objections&)>& is_wanted,
                                    bool may_be_inexact) {
  const Legalized exact =
      Search(*this, builder, false).resolve_built(mark, roots, is_wanted, Jumps{});
  return exact || !may_be_inexact
             ? exact
             : Search(*this, builder, true).resolve_built(mark, roots, is_wanted, Jumps{});
}

}  // namespace onnx_fix
