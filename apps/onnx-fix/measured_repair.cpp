#include "apps/onnx-fix/measured_repair.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "lib/platform/error.h"

namespace onnx_fix::cli {
namespace {

using Lessons = std::vector<verify::Lesson>;

bool is_mended(const Attempt& attempt) {
  return attempt.verdict.verification.status == report::Verification::Status::passed &&
         !attempt.verdict.fails_in_target;
}

/// A search over lessons, depth first: each one mends a defect, and may uncover the next.
class Mender {
 public:
  Mender(const Job& job, const Options& options, StepTimer& timer)
      : job_(job), options_(options), timer_(timer), verifier_(options.verification) {}

  MeasuredRepair run(Attempt first) && {
    verify(first);
    auto reproducer = first.verdict.reproducer;
    if (first.verdict.lessons.empty()) return {std::move(first), {}, std::move(reproducer)};
    first.staged.reset();
    if (std::optional<Attempt> mended = mend(first.verdict))
      return {without_needless(*std::move(mended)), std::move(taught_), std::move(reproducer)};

    // A defect at only some of the generated sizes is a warning, and the model is still written.
    Attempt last = run_rules(job_, options_, stuck_->taught, timer_);
    last.verdict = std::move(stuck_->verdict);
    report::Verification& verification = last.verdict.verification;
    if (verification.status == report::Verification::Status::passed) last.stage(job_, options_);
    verification.details.push_back("it cannot be mended: " + stuck_->obstacle);
    Lessons lessons = std::move(stuck_->taught);
    if (!last.verdict.lessons.empty() && last.verdict.lessons.front().is_certain)
      lessons.push_back(last.verdict.lessons.front());
    reproducer = last.verdict.reproducer;
    return {std::move(last), std::move(lessons), std::move(reproducer)};
  }

 private:
  struct DeadEnd {
    Lessons taught;
    verify::Verdict verdict;
    std::string obstacle;
  };

  void verify(Attempt& attempt) {
    attempt.stage(job_, options_);
    timer_.finished("write");
    attempt.verdict = verifier_.verify_repair(attempt.repair);
    timer_.finished("verify");
  }

  /// Nothing if the legalizer has no way under these lessons. It then sets `obstacle`.
  std::optional<Attempt> attempt_with(const Lessons& lessons, std::string& obstacle) {
    constexpr int most_attempts = 100;
    if (++attempts_ > most_attempts || verifier_.has_used_up_runs()) {
      obstacle = "the search for another form reached its limit of runs";
      return std::nullopt;
    }
    options_.verification.show_progress(fmt::format("repairing again, attempt {}", attempts_));
    Attempt attempt = run_rules(job_, options_, lessons, timer_);
    if (!attempt.breaks_lesson) {
      verify(attempt);
      return attempt;
    }
    for (const Finding& finding : attempt.result.findings) {
      if (!obstacle.empty() || finding.fixed || !finding.rule.starts_with("kernel-")) continue;
      obstacle = finding.message + (finding.hint.empty() ? "" : "; " + finding.hint);
    }
    return std::nullopt;
  }

  std::optional<Attempt> mend(const verify::Verdict& verdict) {
    std::string obstacle;
    for (const verify::Lesson& lesson : verdict.lessons) {
      taught_.push_back(lesson);
      if (std::optional<Attempt> next = attempt_with(taught_, obstacle)) {
        if (is_mended(*next)) return next;
        const verify::Verdict later = std::move(next->verdict);
        next.reset();
        if (later.verification.status == report::Verification::Status::not_run)
          throw Error(later.verification.details.front());
        if (std::optional<Attempt> mended = mend(later); mended || stuck_) return mended;
      }
      taught_.pop_back();
    }
    // If the legalizer built the node, another form of the one that it replaced may still do.
    if (taught_.empty() || (verdict.fails_in_target && !verdict.blames_lowering)) {
      stuck_ = {taught_, verdict,
                obstacle.empty() ? "no other form of the node is right there" : obstacle};
    }
    return std::nullopt;
  }

  /// Of several suspects, the ones that were tried before the right one need no rewriting.
  Attempt without_needless(Attempt mended) {
    std::optional<Attempt> best(std::move(mended));
    for (std::size_t i = taught_.size() - 1; i-- > 0;) {
      if (taught_[i].is_certain) continue;
      Lessons fewer = taught_;
      fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(i));
      std::string obstacle;
      std::optional<Attempt> smaller = attempt_with(fewer, obstacle);
      if (!smaller || !is_mended(*smaller)) continue;
      best.emplace(*std::move(smaller));
      taught_ = std::move(fewer);
    }
    return *std::move(best);
  }

  const Job& job_;
  const Options& options_;
  StepTimer& timer_;
  verify::Verifier verifier_;
  Lessons taught_;
  std::optional<DeadEnd> stuck_;
  int attempts_ = 0;
};

}  // namespace

MeasuredRepair verify_and_mend(Attempt first, const Job& job, const Options& options,
                               StepTimer& timer) {
  return Mender(job, options, timer).run(std::move(first));
}

}  // namespace onnx_fix::cli
