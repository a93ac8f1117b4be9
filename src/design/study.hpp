#pragma once

#include "design/notebook.hpp"
#include "design/request_tables.hpp"
#include "design/rivals.hpp"
#include "refine/loop.hpp"

namespace burnish::design {

/// The stage of every experiment that a language model or an agent proposes.
inline const refine::Stage kIdeasStage = {.name = "ideas", .shows_profile = true, .patience = 6};

/// The work on one problem, which its folder keeps. Nothing here reads the unseen traffic.
class Study {
 public:
  /// Tunes the rivals, unless the folder has them. Throws InputError if one cannot run.
  Study(Problem problem, const std::filesystem::path& folder, std::function<bool()> interrupted = {});

  const Problem& problem() const { return problem_; }
  const std::vector<Rival>& rivals() const { return rivals_; }
  Experimenter& experimenter() { return experimenter_; }
  Notebook& notebook() { return notebook_; }

  /// Runs the refinement loop on a line that the notebook has, until it has reached either limit in all.
  void pursue(const std::string& line, refine::Proposer& proposer, std::vector<refine::Stage> stages,
              double budget_seconds, size_t most_experiments = SIZE_MAX);
  /// Tunes the constants of the line's best policy, until they settle or `seconds` more have passed.
  void tune(const std::string& line, double seconds);
  refine::Attempt submit(const std::string& line, refine::Proposal proposal);

  /// Throws PolicyFailed.
  const RequestTables& tables_of(const Candidate& candidate);

 private:
  refine::Limits limits(double budget_seconds) const;

  Problem problem_;
  Experimenter experimenter_{problem_};
  Notebook notebook_;
  std::function<bool()> interrupted_;
  std::vector<Rival> rivals_;
  std::optional<std::pair<std::string, RequestTables>> tables_;  // of the candidate that was last asked about
};

}  // namespace burnish::design
