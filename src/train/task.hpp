#pragma once

#include "base/report.hpp"
#include "train/trainer.hpp"

namespace burnish::train {

struct Sampling {
  uint64_t seed = 0;
  bool shuffles = true;
  std::vector<std::string> domains;  // the two classes to translate between; both, if the data has only two
};

/// How a data set feeds a network, and how what it has learnt is shown.
class Task {
 public:
  virtual ~Task() = default;

  /// Images that do not fill a batch sit that epoch out.
  virtual int64_t steps_per_epoch() const = 0;
  /// Depends only on the step, counted from 0, so that a run can resume anywhere.
  virtual Tensors batch(int64_t step) = 0;
  /// The share of the test images that a classifier gets right.
  virtual std::optional<double> accuracy(Trainer& trainer) const = 0;
  virtual std::vector<report::Pictures> samples(Trainer& trainer) const = 0;
};

/// `data` must outlive the result. Throws InputError if it does not suit the model.
std::unique_ptr<Task> make_task(const Model& model, const Dataset& data, const Sampling& sampling);

}  // namespace burnish::train
