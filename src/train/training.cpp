#include "train/training.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/progress.hpp"

namespace burnish::train {
namespace {

class TrainingLoop {
 public:
  TrainingLoop(const Recipe& recipe, Task& task, Trainer& trainer, const Sitting& sitting)
      : recipe_(recipe),
        task_(task),
        trainer_(trainer),
        sitting_(sitting),
        total_(recipe.epochs * task.steps_per_epoch()) {
    result_.steps_per_epoch = task.steps_per_epoch();
    history_.loss_names = trainer.loss_names();
    if (!exists(sitting.checkpoint)) return;
    history_ = read_checkpoint(sitting.checkpoint, trainer);
    result_.saved_step = history_.steps();
    report_progress(fmt::format("resuming after step {}", history_.steps()));
  }

  Training run() && {
    result_.end = take_steps();
    if (!durations_.empty()) {
      std::ranges::sort(durations_);
      result_.seconds_per_step = durations_[durations_.size() / 2];
    }
    if (result_.end == Training::End::Finished) {
      const bool was_tested = !history_.accuracies.empty() && history_.steps() % task_.steps_per_epoch() == 0;
      result_.accuracy = was_tested ? history_.accuracies.back() : task_.accuracy(trainer_);
      result_.samples = task_.samples(trainer_);
    }
    return std::move(result_);
  }

 private:
  using Clock = std::chrono::steady_clock;

  static double seconds_since(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
  }

  Training::End take_steps() {
    const int64_t last = std::min(total_, sitting_.last_step.value_or(total_));
    Progress progress("training step", std::max(last, history_.steps()));
    progress.advance(history_.steps());
    Tensors batch = task_.batch(history_.steps());
    for (int64_t step = history_.steps();; ++step, progress.advance()) {
      const Clock::time_point start = Clock::now();
      trainer_.differentiate(batch);
      batch = task_.batch(step + 1);  // while a GPU works
      const std::vector<float> losses = trainer_.losses();
      if (has_diverged(losses)) return Training::End::Diverged;

      const bool is_interrupted = sitting_.interrupted && sitting_.interrupted();
      const bool stops = step >= last || is_interrupted;
      const bool is_due =
          step % task_.steps_per_epoch() == 0 || seconds_since(saved_at_) >= sitting_.checkpoint_seconds;
      const Clock::time_point pause = Clock::now();
      if ((stops || is_due) && result_.saved_step != step) save(step);
      if (stops) return step >= last ? Training::End::Finished : Training::End::Interrupted;
      const double paused = seconds_since(pause);

      trainer_.update(recipe_.optimizer.factors(rate_at(step), step + 1));
      history_.losses.insert(history_.losses.end(), losses.begin(), losses.end());
      durations_.push_back(seconds_since(start) - paused);
    }
  }

  double rate_at(int64_t step) const {
    return recipe_.rate * (recipe_.decays ? (1 + std::cos(std::numbers::pi * step / total_)) / 2 : 1);
  }

  /// A loss that is finite but huge has diverged too, and must not replace a good checkpoint.
  bool has_diverged(std::span<const float> losses) const {
    constexpr double kMostGrowth = 1e4;
    const auto first = history_.losses.empty() ? losses : std::span(history_.losses).first(losses.size());
    const double total = std::accumulate(losses.begin(), losses.end(), 0.0);
    return !std::isfinite(total) ||
           total > kMostGrowth * std::max(1.0, std::accumulate(first.begin(), first.end(), 0.0));
  }

  void save(int64_t step) {
    std::string line = fmt::format("step {} of {}", step, total_);
    for (size_t which = 0; step > 0 && which < history_.loss_names.size(); ++which)
      line += fmt::format(", {} {:.4g}", history_.loss_names[which],
                          history_.mean_loss(which, result_.saved_step.value_or(0), step));
    const auto accuracy = step > 0 && step % task_.steps_per_epoch() == 0 ? task_.accuracy(trainer_) : std::nullopt;
    if (accuracy) line += fmt::format(", test accuracy {:.2f}%", 100 * history_.accuracies.emplace_back(*accuracy));
    write_checkpoint(sitting_.checkpoint, trainer_, history_);
    if (step > 0) report_progress(line);
    result_.saved_step = step;
    saved_at_ = Clock::now();
  }

  const Recipe& recipe_;
  Task& task_;
  Trainer& trainer_;
  const Sitting& sitting_;
  int64_t total_;
  Training result_;
  History& history_ = result_.history;
  std::vector<double> durations_;
  Clock::time_point saved_at_ = Clock::now();
};

}  // namespace

std::string Recipe::identity() const {
  return fmt::format(
      "{} {} {}",
      std::tuple(model.network->name, model.batch, model.width, model.dropout, name_of(model.dtype), model.allows_tf32),
      std::tuple(static_cast<int>(optimizer.kind), optimizer.momentum, optimizer.weight_decay, epochs, rate, decays),
      std::tuple(sampling.seed, sampling.shuffles, sampling.domains));
}

Training train(const Recipe& recipe, Task& task, Trainer& trainer, const Sitting& sitting) {
  return TrainingLoop(recipe, task, trainer, sitting).run();
}

}  // namespace burnish::train
