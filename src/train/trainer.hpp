#pragma once

#include <deque>

#include "runtime/executor.hpp"
#include "train/safetensors.hpp"
#include "train/step_plans.hpp"

namespace burnish::train {

/// A network's parameters and its optimiser's moments on a device, with the kernels that change them.
/// A step has two halves, so that its losses can be seen before anything has changed.
class Trainer {
 public:
  /// Builds the kernels, and draws the first weights from `seed`.
  Trainer(StepPlans plans, Device& device, uint64_t seed);
  Trainer(const Trainer&) = delete;

  const std::vector<std::string>& loss_names() const { return plans_.loss_names; }

  /// Queues the losses and gradients of a batch. Tensors that the network does not take are ignored.
  void differentiate(const Tensors& batch);
  /// Waits for them.
  std::vector<float> losses();
  /// Queues the optimiser's update by those gradients, and takes on the batch's running statistics.
  void update(const HostTensor& factors);

  Tensors predict(const Tensors& batch);

  /// The parameters under their own names, and the moments as "optimizer.0.NAME" and "optimizer.1.NAME".
  Tensors state();
  /// Throws InputError unless `saved` has all that state() gives.
  void restore(const Tensors& saved);

 private:
  /// A plan and the memory that it works on.
  struct Stage {
    Stage(const Plan& plan, Device& device) : executor(plan, device) {}

    Executor executor;
    std::vector<const void*> inputs;
    std::vector<void*> outputs;
  };

  /// Calls visit(name, parameter, data) for each tensor of the state.
  void for_each_tensor(const std::function<void(const std::string&, const Parameter&, std::byte*)>& visit) const;
  void draw_parameters(uint64_t seed);
  Memory zeros(int64_t bytes, std::string_view purpose);
  /// Parameters are read from their own memory, and their gradients and next values are written to a twin of it.
  const Stage& add_network_stage(const Plan& plan);
  void run(const Stage& stage, Stream stream) const;
  void upload(const Tensors& batch);
  HostTensor download(DType dtype, std::vector<int64_t> shape, const void* data);

  StepPlans plans_;
  Device& device_;
  std::shared_ptr<void> stream_;
  Memory parameters_, results_, factors_, scratch_;
  std::vector<Memory> moments_;
  std::map<std::string, Memory> others_;  // inputs and outputs that are not parameters
  std::deque<Stage> stages_;
  const Stage* inference_ = nullptr;
  Replay differentiate_, update_;
};

}  // namespace burnish::train
