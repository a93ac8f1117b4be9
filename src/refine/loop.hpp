#pragma once

// The refinement loop: propose a change, check that it is right, measure it, keep it only if it is better.
// A candidate is text, and only the task knows what it means.

#include <cstdint>
#include <functional>

#include "base/error.hpp"
#include "refine/journal.hpp"

namespace burnish::refine {

struct Stage {
  std::string name;
  bool shows_profile = false;  // profiles are held back until the structure has settled
  int patience = 16;           // the stage ends after this many attempts with no gain
  std::string guidance;        // for a language model or an agent
};

class Task {
 public:
  virtual ~Task() = default;

  /// Names the task in the journal. Equal keys promise that measurements carry over.
  virtual std::string key() const = 0;
  /// Never empty.
  virtual std::vector<Stage> stages() const = 0;
  /// These are about to be judged, so what is slow and can be shared or done in parallel may be done now.
  virtual void prepare(std::span<const Proposal> /*proposals*/) {}
  /// Checks, then measures afresh. A bad candidate gets a verdict; only a failure of the judge itself throws.
  virtual Evaluation judge(const std::string& candidate) = 0;
};

/// All that a proposer may know. One that keeps no state of its own resumes for free.
struct Situation {
  const Stage& stage;
  std::span<const Attempt> history;  // with no profiles unless the stage shows them
  size_t wanted = 1;                 // the most proposals that will be taken
};

class Proposer {
 public:
  virtual ~Proposer() = default;

  /// Alternatives, the most promising first, each one change from the best so far. None ends the stage.
  virtual std::vector<Proposal> propose(const Situation& situation) = 0;
};

struct Limits {
  /// For improving on the first right candidate, which is sought whatever the budget. Earlier runs count against it.
  double budget_seconds = 0;
  /// Earlier runs' too. Unlike a limit on time, it gives the same result on every machine.
  size_t most_attempts = SIZE_MAX;
  size_t batch = 1;           // proposals that are prepared together
  double least_gain = 0.01;   // anything smaller is taken for noise
  int failures_at_start = 4;  // before giving up on finding a right candidate
  std::function<bool()> interrupted;
  std::function<void(const Attempt&)> on_attempt;
};

struct Result {
  std::vector<Attempt> history;  // earlier runs' too
  bool settled = false;          // there was nothing left to try
};

class Interrupted : public JobError {
  using JobError::JobError;
};

/// Goes on from wherever the journal says that the task stands. Throws Interrupted soon after it is asked to stop.
Result run(Task& task, Proposer& proposer, Journal& journal, const Limits& limits);

/// One step of the loop, for a proposer outside it, such as an agent: judges, keeps or rolls back, and records.
Attempt submit(Task& task, Proposal proposal, const std::string& stage, Journal& journal, const Limits& limits = {});

}  // namespace burnish::refine
