#include <fmt/format.h>

#include "base/progress.hpp"
#include "cli/commands.hpp"
#include "cli/design_options.hpp"
#include "cli/duration.hpp"
#include "cli/llm_options.hpp"
#include "cli/run_folder.hpp"
#include "design/composer.hpp"
#include "design/library.hpp"
#include "design/products.hpp"
#include "design/team.hpp"
#include "refine/interrupt.hpp"

namespace burnish::cli {
namespace {

class Design final : public Command {
 public:
  std::vector<Option> options() override {
    return joined(
        {llm_.options({{"KIND", &kind_, "The policy to design", design::kKindNames},
                       {"--budget", &budget_, "Time for the search, after the rivals have been tuned"},
                       {"--experiments", &experiments_, "The most on one line of work"},
                       {"--start", &start_, "A policy in C to begin with"},
                       {"--lines", &lines_, "With --llm: lines of work, which share the time and tokens [3]"},
                       {"-o,--output", &output_, "A folder for the policy, its notebook and report [KIND.burnish]"},
                       {"--force", &force_, "Start again, and replace the results of another run"}}),
         problem_.options()});
  }

  Outcome run() override {
    const double budget_seconds = parse_duration(budget_);
    std::optional<refine::Chat> chat = llm_.open([this] { return interrupted_ && interrupted_(); });
    if (lines_ && !chat) throw InputError("--lines applies to --llm, which is not given");
    const int lines = within("--lines", lines_.value_or(3), 1, 100);
    within("--experiments", experiments_, 1, 1e6);
    const design::Kind kind = design::kind_named(kind_);
    if (!start_.empty() && start_.extension() != ".c") throw InputError("--start needs a policy's source, FILE.c");
    const std::string start = start_.empty() ? design::compose(kind, {}) : read_file(start_);
    design::Problem problem = problem_.problem(kind);
    if (output_.empty()) output_ = kind_ + ".burnish";
    const RunFolder folder(output_, problem.identity() + start, design::product_names(), force_);
    if (folder.resumes()) report_progress(fmt::format("resuming the run in {}", output_.string()));

    interrupted_ = refine::catch_interrupts();
    try {
      design::Study study(std::move(problem), output_, interrupted_);
      if (!start_.empty()) check_start(study, start);
      chat ? ask_team(study, start, *chat, lines, budget_seconds) : compose(study, start, budget_seconds);
      return conclude(study, chat);
    } catch (const InputError&) {
      folder.abandon();
      throw;
    } catch (const refine::Interrupted&) {
      throw JobError("interrupted: the same command goes on from here");
    }
  }

 private:
  void check_start(design::Study& study, const std::string& start) const {
    const refine::Evaluation& evaluation = study.experimenter().evaluate({start});
    if (!evaluation.cost) throw InputError("cannot start from {}: {}", start_.string(), evaluation.diagnosis);
  }

  void compose(design::Study& study, const std::string& start, double seconds) const {
    const design::Kind kind = study.problem().kind;
    const design::Profile& measured = study.experimenter().evaluate(study.rivals().front().candidate).profile;
    const std::vector<std::string> starts =
        start_.empty() ? design::Composer::starts(kind, measured) : std::vector{start};
    for (size_t done = 0; done < starts.size(); ++done) {
      const std::string line = fmt::format("built-in {}", done + 1);
      study.notebook().begin_line(line, "the built-in proposer, with no model");
      design::Composer composer(kind, starts[done]);
      study.pursue(line, composer, design::Composer::stages(), seconds / starts.size(), experiments_);
    }
  }

  void ask_team(design::Study& study, const std::string& start, refine::Chat& chat, int lines, double seconds) const {
    for (int done = 0; done < lines; ++done) {
      const std::string line = fmt::format("{} {}", chat.model(), done + 1);
      report_progress(fmt::format("line of work {} of {}", done + 1, lines));
      study.notebook().begin_line(line, "the language model " + chat.model());
      design::Team team(study, line, start, chat, 1.0 / (lines - done));
      study.pursue(line, team, design::Team::stages(), seconds / lines, experiments_);
    }
  }

  Outcome conclude(design::Study& study, const std::optional<refine::Chat>& chat) const {
    const design::Judgement judgement(study);
    design::write_products(output_, study, judgement);
    Outcome outcome{judgement.json(), fmt::format("{}\n{}\nThe policy, its notebook and report are in {}.\n",
                                                  judgement.table().text(), judgement.conclusion(), output_.string())};
    if (chat) {
      outcome.json["llm"] = usage_json(*chat);
      outcome.text += usage_text(*chat) + ".\n";
    }
    return outcome;
  }

  DesignOptions problem_;
  LlmOptions llm_;
  std::string kind_;
  std::string budget_ = "3m";
  int64_t experiments_ = 1000;
  std::filesystem::path start_;
  std::optional<int64_t> lines_;
  std::filesystem::path output_;
  bool force_ = false;
  std::function<bool()> interrupted_;
};

}  // namespace

std::unique_ptr<Command> make_design() { return std::make_unique<Design>(); }

}  // namespace burnish::cli
