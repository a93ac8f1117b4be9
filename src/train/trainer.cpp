#include "train/trainer.hpp"

#include <fmt/format.h>

#include <random>

#include "base/error.hpp"
#include "compile/build.hpp"

namespace burnish::train {

Trainer::Trainer(StepPlans plans, Device& device, uint64_t seed)
    : plans_(std::move(plans)),
      device_(device),
      stream_(device.create_stream()),
      parameters_(zeros(plans_.parameter_bytes, "the weights")),
      results_(zeros(plans_.parameter_bytes, "the gradients")),
      factors_(zeros(ops::Optimizer::kFactors * size_of(DType::F32), "the learning rate")) {
  std::vector<Plan> built = std::move(plans_.updates);
  while (moments_.size() + 1 < built.size()) moments_.push_back(zeros(plans_.weight_bytes, "the optimiser's moments"));
  built.push_back(std::move(plans_.gradients));
  built.push_back(std::move(plans_.inference));
  for (const BuildResult& result : build(built)) {
    if (!result.error.empty()) throw JobError("{}", result.error);
  }

  std::vector<const void*> update_inputs = {parameters_.get(), results_.get(), factors_.get()};
  for (const Memory& moment : moments_) update_inputs.push_back(moment.get());
  for (size_t i = 0; i <= moments_.size(); ++i) {
    Stage& stage = stages_.emplace_back(built[i], device);
    stage.inputs = update_inputs;
    stage.outputs = {(i < moments_.size() ? moments_[i] : parameters_).get()};
  }
  const Stage* const gradients = &add_network_stage(built[moments_.size() + 1]);
  inference_ = &add_network_stage(built.back());

  int64_t scratch_bytes = 0;
  for (const Stage& stage : stages_) scratch_bytes = std::max(scratch_bytes, stage.executor.scratch_bytes({}));
  scratch_ = device.allocate(scratch_bytes, "a batch's activations");
  draw_parameters(seed);

  differentiate_ = device.capture([this, gradients](Stream stream) { run(*gradients, stream); });
  update_ = device.capture([this](Stream stream) {
    for (size_t i = 0; i <= moments_.size(); ++i) run(stages_[i], stream);
    if (const int64_t first = plans_.weight_bytes; first < plans_.parameter_bytes)
      device_.copy(parameters_.get() + first, results_.get() + first, plans_.parameter_bytes - first, stream);
  });
}

void Trainer::differentiate(const Tensors& batch) {
  upload(batch);
  differentiate_(stream_.get());
}

std::vector<float> Trainer::losses() {
  std::vector<float> values(loss_names().size());
  device_.download(std::as_writable_bytes(std::span(values)), others_.at(kLosses).get(), stream_.get());
  return values;
}

void Trainer::update(const HostTensor& factors) {
  device_.upload(factors_.get(), factors.bytes(), stream_.get());
  update_(stream_.get());
}

Tensors Trainer::predict(const Tensors& batch) {
  upload(batch);
  run(*inference_, stream_.get());
  Tensors outputs;
  for (const TensorSpec& spec : inference_->executor.plan().outputs)
    outputs[spec.name] = download(spec.dtype, evaluate(spec.shape, {}), others_.at(spec.name).get());
  return outputs;
}

Tensors Trainer::state() {
  Tensors tensors;
  for_each_tensor([&](const std::string& name, const Parameter& parameter, std::byte* data) {
    tensors[name] = download(DType::F32, parameter.shape, data);
  });
  return tensors;
}

void Trainer::restore(const Tensors& saved) {
  for_each_tensor([&](const std::string& name, const Parameter& parameter, std::byte* data) {
    const auto found = saved.find(name);
    if (found == saved.end() || found->second.shape != parameter.shape)
      throw InputError("it has no tensor '{}' of this network's shape", name);
    device_.upload(data, found->second.bytes(), stream_.get());
  });
}

void Trainer::for_each_tensor(
    const std::function<void(const std::string&, const Parameter&, std::byte*)>& visit) const {
  for (const Parameter& parameter : plans_.parameters) {
    const int64_t offset = plans_.offsets.at(parameter.name);
    visit(parameter.name, parameter, parameters_.get() + offset);
    for (size_t i = 0; parameter.is_trained && i < moments_.size(); ++i)
      visit(fmt::format("optimizer.{}.{}", i, parameter.name), parameter, moments_[i].get() + offset);
  }
}

void Trainer::draw_parameters(uint64_t seed) {
  std::mt19937_64 random(seed);
  std::normal_distribution<float> normal;
  for (const Parameter& parameter : plans_.parameters) {
    std::vector<float> values(parameter.count());
    for (float& value : values) value = parameter.mean + parameter.deviation * normal(random);
    device_.upload(parameters_.get() + plans_.offsets.at(parameter.name), std::as_bytes(std::span(values)),
                   stream_.get());
  }
}

Memory Trainer::zeros(int64_t bytes, std::string_view purpose) {
  Memory memory = device_.allocate(bytes, purpose);
  device_.fill(memory.get(), 0, bytes, stream_.get());
  return memory;
}

const Trainer::Stage& Trainer::add_network_stage(const Plan& plan) {
  const auto place = [&](const TensorSpec& spec, const Memory& of_parameters) -> std::byte* {
    if (plans_.offsets.contains(spec.name)) return of_parameters.get() + plans_.offsets.at(spec.name);
    Memory& memory = others_[spec.name];
    if (!memory) memory = device_.allocate(spec.span_bytes().evaluate({}), spec.name);
    return memory.get();
  };
  Stage& stage = stages_.emplace_back(plan, device_);
  for (const TensorSpec& spec : plan.inputs) stage.inputs.push_back(place(spec, parameters_));
  for (const TensorSpec& spec : plan.outputs) stage.outputs.push_back(place(spec, results_));
  return stage;
}

void Trainer::run(const Stage& stage, Stream stream) const {
  stage.executor.run({}, {stage.inputs, stage.outputs, {}, scratch_.get()}, stream);
}

void Trainer::upload(const Tensors& batch) {
  for (const auto& [name, tensor] : batch) {
    if (others_.contains(name)) device_.upload(others_.at(name).get(), tensor.bytes(), stream_.get());
  }
}

HostTensor Trainer::download(DType dtype, std::vector<int64_t> shape, const void* data) {
  HostTensor tensor = HostTensor::zeros(dtype, std::move(shape));
  device_.download(tensor.bytes(), data, stream_.get());
  return tensor;
}

}  // namespace burnish::train
