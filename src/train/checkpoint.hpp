#pragma once

#include "train/trainer.hpp"

namespace burnish::train {

/// What a run has seen so far.
struct History {
  std::vector<std::string> loss_names;
  std::vector<float> losses;      // of each step, one after another
  std::vector<float> accuracies;  // after each epoch, for a classifier

  int64_t steps() const { return std::ssize(losses) / std::ssize(loss_names); }
  /// The mean of one of the losses over the steps [first, end).
  double mean_loss(size_t which, int64_t first, int64_t end) const;
};

/// A checkpoint is a safetensors file of Trainer::state() and the history. Nothing else carries over between steps.
void write_checkpoint(const std::filesystem::path& path, Trainer& trainer, const History& history);
/// Restores the trainer. Throws InputError, naming the file.
History read_checkpoint(const std::filesystem::path& path, Trainer& trainer);

}  // namespace burnish::train
