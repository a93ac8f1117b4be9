#include "refine/loop.hpp"

#include <algorithm>
#include <chrono>
#include <ranges>
#include <utility>

namespace burnish::refine {
namespace {

using Clock = std::chrono::steady_clock;

class Loop {
 public:
  Loop(Task& task, Journal& journal, const Limits& limits)
      : task_(task), journal_(journal), limits_(limits), history_(journal.attempts(task.key())) {}

  Result run(Proposer& proposer) {
    const std::vector<Stage> stages = task_.stages();
    for (int failures = 0; !best_of(history_) && failures < limits_.failures_at_start; ++failures) {
      if (!has_attempts_left() || !try_batch(proposer, stages.front(), 1)) break;
    }
    if (!best_of(history_)) return {std::move(history_)};

    // A gain in a late stage may open new ones in an early stage, so they go round until none has anything to try.
    for (size_t turn = 0, idle = 0; idle < stages.size(); ++turn) {
      const Stage& stage = stages[turn % stages.size()];
      for (++idle; patience_left(stage) > 0; idle = 0) {
        if (budget_is_spent()) return {std::move(history_)};
        if (!try_batch(proposer, stage, std::min<size_t>(limits_.batch, patience_left(stage)))) break;
      }
    }
    return {std::move(history_), true};
  }

  const Attempt& step(Proposal proposal, const std::string& stage) {
    record(decide({std::move(proposal), stage}));
    return history_.back();
  }

 private:
  bool has_attempts_left() const { return history_.size() < limits_.most_attempts; }
  bool budget_is_spent() const { return !has_attempts_left() || spent_seconds(history_) >= limits_.budget_seconds; }

  int patience_left(const Stage& stage) const {
    int left = stage.patience;
    for (const Attempt& attempt : history_ | std::views::reverse) {
      if (attempt.decision == Decision::Kept) break;
      if (attempt.stage == stage.name) --left;
    }
    return left;
  }

  void stop_if_asked() const {
    if (limits_.interrupted && limits_.interrupted()) throw Interrupted("interrupted");
  }

  /// False if the proposer had nothing.
  bool try_batch(Proposer& proposer, const Stage& stage, size_t wanted) {
    stop_if_asked();
    std::vector<Attempt> shown = history_;
    if (!stage.shows_profile) {
      for (Attempt& attempt : shown) attempt.evaluation.profile.clear();
    }
    std::vector<Proposal> proposals = proposer.propose({stage, shown, wanted});
    proposals.resize(std::min(proposals.size(), wanted));
    if (proposals.empty()) return false;

    task_.prepare(proposals);
    for (Proposal& proposal : proposals) {
      // Ctrl-C may have reached a compiler too, and that failure is not the candidate's.
      stop_if_asked();
      step(std::move(proposal), stage.name);
      if (budget_is_spent()) break;
    }
    return true;
  }

  Attempt decide(Attempt attempt) {
    const Attempt* const best = best_of(history_);
    Evaluation& evaluation = attempt.evaluation;
    const auto beats = [&](double cost) {
      return evaluation.cost && *evaluation.cost < cost * (1 - limits_.least_gain);
    };

    const std::string& defect = attempt.proposal.defect;
    evaluation = defect.empty() ? task_.judge(attempt.proposal.candidate) : Evaluation{"unusable", {}, defect};
    bool better = best ? beats(*best->evaluation.cost) : evaluation.cost.has_value();
    if (best && better) {
      // The least of many noisy measurements is a lucky one, and a device's speed drifts: measure both again.
      const double to_beat = task_.judge(best->proposal.candidate).cost.value_or(*best->evaluation.cost);
      evaluation = task_.judge(attempt.proposal.candidate);
      better = beats(std::min(to_beat, *best->evaluation.cost));
    }
    if (evaluation.cost) attempt.decision = better ? Decision::Kept : Decision::RolledBack;
    return attempt;
  }

  void record(Attempt attempt) {
    const Clock::time_point start = std::exchange(last_record_, Clock::now());
    if (best_of(history_)) attempt.spent_seconds = std::chrono::duration<double>(last_record_ - start).count();
    journal_.append(task_.key(), attempt);
    history_.push_back(std::move(attempt));
    if (limits_.on_attempt) limits_.on_attempt(history_.back());
  }

  Task& task_;
  Journal& journal_;
  const Limits& limits_;
  std::vector<Attempt> history_;
  Clock::time_point last_record_ = Clock::now();
};

}  // namespace

Result run(Task& task, Proposer& proposer, Journal& journal, const Limits& limits) {
  return Loop(task, journal, limits).run(proposer);
}

Attempt submit(Task& task, Proposal proposal, const std::string& stage, Journal& journal, const Limits& limits) {
  return Loop(task, journal, limits).step(std::move(proposal), stage);
}

}  // namespace burnish::refine
