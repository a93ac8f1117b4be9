#include "design/study.hpp"

#include <fmt/format.h>

#include "base/progress.hpp"
#include "design/constants.hpp"

namespace burnish::design {
namespace {

class PolicyTask final : public refine::Task {
 public:
  PolicyTask(Experimenter& experimenter, std::string key, std::vector<refine::Stage> stages, bool is_source = true)
      : experimenter_(experimenter), key_(std::move(key)), stages_(std::move(stages)), is_source_(is_source) {}

  std::string key() const override { return key_; }
  std::vector<refine::Stage> stages() const override { return stages_; }
  refine::Evaluation judge(const std::string& candidate) override {
    return experimenter_.evaluate({candidate, is_source_});
  }

 private:
  Experimenter& experimenter_;
  std::string key_;
  std::vector<refine::Stage> stages_;
  bool is_source_;
};

class ConstantTuner final : public refine::Proposer {
 public:
  explicit ConstantTuner(std::string start = {}) : start_(std::move(start)) {}

  std::vector<refine::Proposal> propose(const refine::Situation& situation) override {
    if (situation.history.empty() && !start_.empty()) return {{start_, "The starting point"}};
    return propose_constants(situation.history);
  }

 private:
  std::string start_;
};

}  // namespace

Study::Study(Problem problem, const std::filesystem::path& folder, std::function<bool()> interrupted)
    : problem_(std::move(problem)),
      notebook_(folder),
      interrupted_(std::move(interrupted)),
      rivals_(rivals_for(problem_)) {
  for (auto& [title, candidate, is_tuned] : rivals_) {
    PolicyTask task(experimenter_, "rival\n" + title, {kConstantsStage}, candidate.is_source);
    ConstantTuner tuner(candidate.text);
    refine::Limits quiet = limits(is_tuned ? INFINITY : 0);
    quiet.on_attempt = nullptr;
    const std::vector<refine::Attempt> history = refine::run(task, tuner, notebook_.journal(), quiet).history;
    const refine::Attempt* const best = refine::best_of(history);
    if (!best) throw InputError("cannot run {}: {}", title, history.back().evaluation.diagnosis);
    candidate.text = best->proposal.candidate;
    report_progress(fmt::format("{}: {}", title, best->evaluation.diagnosis));
  }
}

refine::Limits Study::limits(double budget_seconds) const {
  const auto show = [](const refine::Attempt& attempt) {
    const auto& [verdict, cost, diagnosis, profile] = attempt.evaluation;
    if (!cost) report_progress(fmt::format("rejected: {}: {}: {:.300}", attempt.proposal.change, verdict, diagnosis));
    if (attempt.decision == refine::Decision::Kept)
      report_progress(fmt::format("cost {:.4g}: {}", *cost, attempt.proposal.change));
  };
  // A smaller gain is likely to belong to these seeds alone.
  return {.budget_seconds = budget_seconds, .least_gain = 0.002, .interrupted = interrupted_, .on_attempt = show};
}

void Study::pursue(const std::string& line, refine::Proposer& proposer, std::vector<refine::Stage> stages,
                   double budget_seconds, size_t most_experiments) {
  PolicyTask task(experimenter_, line, std::move(stages));
  refine::Limits counted = limits(budget_seconds);
  counted.most_attempts = most_experiments;
  refine::run(task, proposer, notebook_.journal(), counted);
}

void Study::tune(const std::string& line, double seconds) {
  ConstantTuner tuner;
  pursue(line, tuner, {kConstantsStage}, refine::spent_seconds(notebook_.journal().attempts(line)) + seconds);
}

refine::Attempt Study::submit(const std::string& line, refine::Proposal proposal) {
  PolicyTask task(experimenter_, line, {kIdeasStage});
  return refine::submit(task, std::move(proposal), kIdeasStage.name, notebook_.journal(), limits(0));
}

const RequestTables& Study::tables_of(const Candidate& candidate) {
  if (!tables_ || tables_->first != candidate.text)
    tables_.emplace(candidate.text, RequestTables(experimenter_.on_seen(candidate), problem_.episodes.seen));
  return tables_->second;
}

}  // namespace burnish::design
