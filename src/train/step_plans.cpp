#include "train/step_plans.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/table.hpp"
#include "compile/compile.hpp"
#include "runtime/device.hpp"

namespace burnish::train {
namespace {

Graph update_graph(const ops::Optimizer& optimizer, int stage, int64_t elements) {
  Graph graph;
  const Value weights = graph.add_input({"weights", DType::F32, {elements}});
  const Value gradients = graph.add_input({"gradients", DType::F32, {elements}});
  const Value factors = graph.add_input({"factors", DType::F32, {ops::Optimizer::kFactors}});
  std::vector<Value> moments;
  while (std::ssize(moments) < optimizer.moment_count())
    moments.push_back(graph.add_input({"moment", DType::F32, {elements}}));
  graph.add_output("next", stage < optimizer.moment_count()
                               ? optimizer.next_moment(stage, moments[stage], weights, gradients)
                               : optimizer.next_weight(weights, moments, factors));
  return graph;
}

}  // namespace

StepPlans::StepPlans(const Model& model, const ops::Optimizer& optimizer, const Target& target) {
  const Layers layers(model, /*is_training=*/true);
  parameters = layers.parameters();
  loss_names = layers.loss_names();
  std::ranges::stable_partition(parameters, &Parameter::is_trained);
  for (const Parameter& parameter : parameters) {
    offsets[parameter.name] = reserve(parameter_bytes, parameter.count() * size_of(DType::F32));
    if (parameter.is_trained) weight_bytes = parameter_bytes;
  }
  gradients = compile(layers.graph(), target);
  inference = compile(Layers(model, /*is_training=*/false).graph(), target);
  for (int stage = 0; stage <= optimizer.moment_count(); ++stage)
    updates.push_back(compile(update_graph(optimizer, stage, weight_bytes / size_of(DType::F32)), target));
}

int64_t StepPlans::bytes() const {
  int64_t total = 2 * parameter_bytes + (std::ssize(updates) - 1) * weight_bytes;
  int64_t most_scratch = 0;
  for (const Plan* plan : {&gradients, &inference}) {
    int64_t scratch = 0;
    for (const Expr& size : plan->scratch) reserve(scratch, size.evaluate({}));
    most_scratch = std::max(most_scratch, scratch);
    for (const auto* tensors : {&plan->inputs, &plan->outputs}) {
      for (const TensorSpec& spec : *tensors) total += offsets.contains(spec.name) ? 0 : spec.span_bytes().evaluate({});
    }
  }
  return total + most_scratch;
}

StepPlans plans_that_fit(Model model, const ops::Optimizer& optimizer, const Target& target, int64_t available) {
  StepPlans plans(model, optimizer, target);
  if (plans.bytes() <= available) return plans;
  const std::string cause = fmt::format("a batch of {} needs {}, but {} can spare {}", model.batch,
                                        bytes_text(plans.bytes()), target.name, bytes_text(available));

  // Memory is nearly linear in the batch, so interpolation finds the edge in a few tries.
  struct Point {
    int64_t batch, bytes;
  };
  Point fits{0, 0}, too_large{model.batch, plans.bytes()};
  while (fits.batch + 1 < too_large.batch) {
    const double share = static_cast<double>(available - fits.bytes) / (too_large.bytes - fits.bytes);
    const int64_t guess = fits.batch == 0 ? 1 : std::lerp(fits.batch, too_large.batch, share);
    model.batch = std::clamp(guess, fits.batch + 1, too_large.batch - 1);
    const Point tried{model.batch, StepPlans(model, optimizer, target).bytes()};
    (tried.bytes <= available ? fits : too_large) = tried;
  }
  if (fits.batch == 0) throw InputError("{}, and no batch fits: lower --width or the images' size", cause);
  throw InputError("{}: the largest that fits is --batch {}", cause, fits.batch);
}

}  // namespace burnish::train
