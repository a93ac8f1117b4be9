#include "train/networks/layers.hpp"

#include <cmath>

#include "graph/derivative.hpp"
#include "graph/ops/ops.hpp"

namespace burnish::train {
namespace {

constexpr double kMiddleGrey = 127.5;

ops::Convolution sliding(const Filters& filters, int64_t after, bool allows_tf32) {
  const ops::Slide slide{filters.stride, 1, filters.padding, after};
  return {{slide, slide}, 1, allows_tf32};
}

}  // namespace

Layers::Layers(const Model& model, bool is_training) : model_(model), is_training_(is_training) {
  model.network->build(*this);
}

Value Layers::images(const std::string& name) {
  const auto [height, width, channels] = model_.image;
  const Value bytes = graph_.add_input({name, DType::U8, {model_.batch, height, width, channels}});
  return cast(cast(permute(bytes, {0, 3, 1, 2}), DType::F32) / kMiddleGrey - 1, model_.dtype);
}

Value Layers::labels() { return graph_.add_input({kLabels, DType::I64, {model_.batch}}); }

Value Layers::convolution(const std::string& name, Value x, const Filters& filters) {
  const Graph::Scope scope(graph_, "", name);
  const Value w = weight(name, {filters.count, x.extent(1).offset(), filters.taps, filters.taps}, filters.deviation);
  return ops::convolution(x, w, bias(name, filters.count, filters.has_bias),
                          sliding(filters, filters.padding, model_.allows_tf32));
}

Value Layers::transposed_convolution(const std::string& name, Value x, const Filters& filters) {
  const Graph::Scope scope(graph_, "", name);
  const Value w = weight(name, {x.extent(1).offset(), filters.count, filters.taps, filters.taps}, filters.deviation);
  return ops::transposed_convolution(
      x, w, bias(name, filters.count, filters.has_bias),
      sliding(filters, filters.taps - filters.stride - filters.padding, model_.allows_tf32));
}

Value Layers::linear(const std::string& name, Value x, int64_t features) {
  const Graph::Scope scope(graph_, "", name);
  const Value w = weight(name, {features, x.extent(1).offset()}, std::nullopt);
  return ops::linear(x, w, bias(name, features, true), model_.allows_tf32);
}

Value Layers::batch_norm(const std::string& name, Value x) {
  constexpr double kEpsilon = 1e-5, kMomentum = 0.1;
  const Graph::Scope scope(graph_, "", name);
  const std::vector shape = {x.extent(1).offset()};
  const ops::Affine affine{parameter({name + ".weight", shape, 1}), parameter({name + ".bias", shape})};
  const ops::RunningStatistics running{parameter({name + ".running_mean", shape, 0, 0, /*is_trained=*/false}),
                                       parameter({name + ".running_var", shape, 1, 0, /*is_trained=*/false})};
  if (!is_training_) return ops::batch_norm(x, running.mean, running.variance, affine, kEpsilon).output;
  const ops::Normalized result = ops::batch_norm(x, affine, kEpsilon);
  const ops::RunningStatistics next = running.after(result, kMomentum);
  graph_.add_output(name + ".running_mean", next.mean);
  graph_.add_output(name + ".running_var", next.variance);
  return result.output;
}

Value Layers::dropout(Value x) {
  if (!is_training_ || model_.dropout == 0) return x;
  if (!seed_) seed_ = graph_.add_input({kSeed, DType::I64, {}});
  return ops::dropout({*seed_, random_streams_++}, x, model_.dropout).output;
}

void Layers::minimize(Value loss, std::string_view prefix) {
  std::vector<std::string> names;
  std::vector<Value> weights;
  for (const Parameter& each : parameters_) {
    if (each.is_trained && each.name.starts_with(prefix)) weights.push_back(values_.at(names.emplace_back(each.name)));
  }
  const Seed seed{loss, ops::full_like(loss, 1)};
  for (size_t i = 0; const Value gradient : gradients({&seed, 1}, weights)) graph_.add_output(names[i++], gradient);
}

void Layers::show_losses(const std::vector<std::pair<std::string, Value>>& losses) {
  std::vector<Value> values;
  for (const auto& [name, value] : losses) {
    loss_names_.push_back(name);
    values.push_back(value);
  }
  graph_.add_output(kLosses, ops::stack(values, 0));
}

void Layers::show_images(const std::string& name, Value images) {
  graph_.add_output(name, cast((ops::widen(permute(images, {0, 2, 3, 1})) + 1) * kMiddleGrey + 0.5, DType::U8));
}

void Layers::show_predictions(Value scores) {
  graph_.add_output(kPredictions, ops::squeeze(ops::argmax(scores, 1), {1}));
}

Value Layers::parameter(Parameter wanted) {
  const auto [entry, is_new] = values_.try_emplace(wanted.name);
  if (is_new) {
    entry->second = graph_.add_input({wanted.name, DType::F32, Shape(wanted.shape.begin(), wanted.shape.end())});
    parameters_.push_back(std::move(wanted));
  }
  return entry->second;
}

Value Layers::weight(const std::string& layer, std::vector<int64_t> shape, std::optional<double> deviation) {
  Parameter wanted{layer + ".weight", std::move(shape)};
  wanted.deviation = deviation.value_or(std::sqrt(2.0 * wanted.shape[0] / wanted.count()));
  return cast(parameter(std::move(wanted)), model_.dtype);
}

std::optional<Value> Layers::bias(const std::string& layer, int64_t count, bool is_wanted) {
  return is_wanted ? std::optional(parameter({layer + ".bias", {count}})) : std::nullopt;
}

}  // namespace burnish::train
