#pragma once

#include "plan/plan.hpp"
#include "train/networks/layers.hpp"

namespace burnish::train {

/// A model's plans for a target, not yet built, and where its parameters lie. Making them needs no device.
struct StepPlans {
  StepPlans(const Model& model, const ops::Optimizer& optimizer, const Target& target);

  /// All the memory that training takes on the device, but for oneDNN's workspace.
  int64_t bytes() const;

  /// Weights lie end to end, so that each stage of the optimiser is one launch. The statistics follow them.
  std::vector<Parameter> parameters;
  std::map<std::string, int64_t> offsets;
  int64_t weight_bytes = 0, parameter_bytes = 0;
  std::vector<std::string> loss_names;

  Plan gradients, inference;
  /// One for each moment, and then one for the weights. They take (weights, gradients, factors, moments...). Each is
  /// a single elementwise kernel, so it may write its result over the input that it replaces.
  std::vector<Plan> updates;
};

/// Throws InputError, with the largest batch that would fit, if the plans need more than `available` bytes.
StepPlans plans_that_fit(Model model, const ops::Optimizer& optimizer, const Target& target, int64_t available);

}  // namespace burnish::train
