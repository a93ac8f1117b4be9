#pragma once

#include "train/checkpoint.hpp"
#include "train/task.hpp"

namespace burnish::train {

/// With the data, all that decides a run's weights.
struct Recipe {
  Model model;
  ops::Optimizer optimizer;
  Sampling sampling;
  int64_t epochs = 10;
  double rate = 0;
  bool decays = true;  // along half a cosine, to zero at the end of the last epoch

  std::string identity() const;
};

struct Sitting {
  std::filesystem::path checkpoint;  // resumed if it exists
  double checkpoint_seconds = 60;    // one is also written after each epoch, and on stopping
  std::optional<int64_t> last_step;
  std::function<bool()> interrupted;
};

struct Training {
  enum class End : uint8_t { Finished, Interrupted, Diverged };
  End end = End::Finished;
  History history;
  int64_t steps_per_epoch = 0;
  std::optional<int64_t> saved_step;       // the steps that the checkpoint has behind it
  std::optional<double> seconds_per_step;  // the median in this sitting
  std::optional<double> accuracy;
  std::vector<report::Pictures> samples;
};

/// Weights reach the checkpoint only once they have given sound losses on their next batch.
Training train(const Recipe& recipe, Task& task, Trainer& trainer, const Sitting& sitting);

}  // namespace burnish::train
