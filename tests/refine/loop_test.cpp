#include "refine/loop.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>
#include <deque>

#include "base/file.hpp"
#include "refine/interrupt.hpp"
#include "support/expect.hpp"

namespace burnish::refine {
namespace {

using testing::ElementsAre;

constexpr double kAmple = 1e9;

/// A candidate is its own cost, unless it is not a number or `scripted` holds other costs for it.
struct Numbers : Task {
  std::string key() const override { return "numbers"; }
  std::vector<Stage> stages() const override { return {{"coarse", false, patience}, {"fine", true, patience}}; }
  void prepare(std::span<const Proposal> proposals) override { batches.push_back(proposals.size()); }
  Evaluation judge(const std::string& candidate) override {
    judged.push_back(candidate);
    if (candidate == deadly) std::raise(SIGKILL);
    if (std::isdigit(candidate[0]) == 0) return {"junk", std::nullopt, "not a number"};
    std::deque<double>& costs = scripted[candidate];
    const double cost = costs.empty() ? std::stod(candidate) : costs.front();
    if (!costs.empty()) costs.pop_front();
    return {"right", cost, "", {{"registers", 32}}};
  }

  int patience = 16;
  std::string deadly;
  std::map<std::string, std::deque<double>> scripted;
  std::vector<std::string> judged;
  std::vector<size_t> batches;
};

/// Offers each stage's list in order.
struct Lists : Proposer {
  Lists(std::vector<std::string> coarse, std::vector<std::string> fine = {})
      : lists{{"coarse", std::move(coarse)}, {"fine", std::move(fine)}} {}

  std::vector<Proposal> propose(const Situation& situation) override {
    for (const Attempt& attempt : situation.history)
      saw_profile[situation.stage.name] |= !attempt.evaluation.profile.empty();
    std::vector<Proposal> proposals;
    for (const std::string& candidate : lists[situation.stage.name]) {
      const auto tried = [&](const Attempt& attempt) { return attempt.proposal.candidate == candidate; };
      if (std::ranges::none_of(situation.history, tried)) proposals.push_back({candidate, "next"});
    }
    return proposals;
  }

  std::map<std::string, std::vector<std::string>> lists;
  std::map<std::string, bool> saw_profile;
};

std::vector<std::string> story(std::span<const Attempt> history) {
  std::vector<std::string> lines;
  for (const Attempt& attempt : history)
    lines.push_back(attempt.proposal.candidate + " " + std::string(format_as(attempt.decision)));
  return lines;
}

class Loop : public testing::Test {
 protected:
  Numbers task;
  Journal journal;
};

TEST_F(Loop, KeepsOnlyWhatIsRightAndClearlyBetter) {
  Lists proposer({"x", "100", "120", "99.5", "y"}, {"80"});
  const Result result = run(task, proposer, journal, {.budget_seconds = kAmple});
  EXPECT_THAT(story(result.history),
              ElementsAre("x rejected", "100 kept", "120 rolled back", "99.5 rolled back", "y rejected", "80 kept"));
  EXPECT_TRUE(result.settled);
  EXPECT_FALSE(proposer.saw_profile["coarse"]);
  EXPECT_TRUE(proposer.saw_profile["fine"]);
}

TEST_F(Loop, MeasuresAWinnerAgain) {
  task.scripted = {{"150", {10}}, {"90", {90, 90}}, {"100", {100, 100, 85}}};  // a lucky timing, then a faster device
  Lists proposer({"100", "150", "90"});
  const Result result = run(task, proposer, journal, {.budget_seconds = kAmple});
  EXPECT_THAT(story(result.history), ElementsAre("100 kept", "150 rolled back", "90 rolled back"));
  EXPECT_EQ(result.history[1].evaluation.cost, 150);
}

TEST_F(Loop, WithNoBudgetStopsAtTheFirstRightCandidate) {
  Lists proposer({"x", "100", "50"});
  const Result result = run(task, proposer, journal, {.batch = 8});
  EXPECT_THAT(task.judged, ElementsAre("x", "100"));
  EXPECT_FALSE(result.settled);
}

TEST_F(Loop, CountsEveryAttemptOfEveryRunAgainstItsLimit) {
  Lists proposer({"x", "100", "90", "80", "70"});
  for (const size_t most : {1, 3, 3, 4}) {
    const Result result = run(task, proposer, journal, {.budget_seconds = kAmple, .most_attempts = most, .batch = 8});
    EXPECT_EQ(result.history.size(), most);
    EXPECT_FALSE(result.settled);
  }
}

TEST_F(Loop, GivesUpWhenNothingIsRight) {
  Lists proposer({"a", "b", "c", "d", "e", "1"});
  EXPECT_EQ(best_of(run(task, proposer, journal, {.budget_seconds = kAmple}).history), nullptr);
  EXPECT_EQ(task.judged.size(), 4);
}

TEST_F(Loop, PreparesInBatchesUntilItsPatienceEnds) {
  task.patience = 5;
  Lists proposer({"1", "2", "3", "4", "5", "6", "7", "8"});
  EXPECT_TRUE(run(task, proposer, journal, {.budget_seconds = kAmple, .batch = 3}).settled);
  EXPECT_THAT(task.batches, ElementsAre(1, 3, 2));
}

TEST_F(Loop, StopsCleanlyOnCtrlC) {
  Lists proposer({"9", "10", "11"});
  const auto press = [](const Attempt& attempt) {
    if (attempt.proposal.candidate == "10") std::raise(SIGINT);
  };
  EXPECT_THROW(run(task, proposer, journal,
                   {.budget_seconds = kAmple, .batch = 8, .interrupted = catch_interrupts(), .on_attempt = press}),
               Interrupted);
  EXPECT_THAT(story(journal.attempts("numbers")), ElementsAre("9 kept", "10 rolled back"));
}

TEST_F(Loop, ResumesAfterAKillAndRepeatsNothing) {
  const TemporaryDirectory folder;
  Lists proposer({"9", "'); DROP TABLE attempts; --", "10", "11", "12"});
  const auto go = [&] {
    Journal kept(folder.path() / "journal");
    return run(task, proposer, kept, {.budget_seconds = kAmple, .batch = 8});
  };
  task.deadly = "11";
  EXPECT_EXIT(go(), testing::KilledBySignal(SIGKILL), "");

  task.deadly.clear();
  const Result result = go();
  EXPECT_THAT(task.judged, ElementsAre("11", "12"));
  ASSERT_EQ(result.history.size(), 5);
  EXPECT_EQ(result.history[0].evaluation.profile.at("registers"), 32);
  EXPECT_EQ(result.history[1].evaluation.diagnosis, "not a number");
}

TEST(Journal, CannotBeChangedAndRefusesOtherFiles) {
  const TemporaryDirectory folder;
  const auto path = folder.path() / "journal";
  Journal(path).append("task", {});
  const Database raw(path, 1, "");
  EXPECT_REFUSED(raw.query("DELETE FROM attempts"), JobError, "append-only");
  EXPECT_REFUSED(raw.query("UPDATE attempts SET cost = 0"), JobError, "append-only");
  raw.query("PRAGMA user_version = 9");
  EXPECT_REFUSED(Journal{path}, InputError, "has version 9");
  write_file(path, std::string(200, 'x'));
  EXPECT_REFUSED(Journal{path}, InputError, "not a database");
}

}  // namespace
}  // namespace burnish::refine
