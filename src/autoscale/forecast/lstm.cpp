#include "autoscale/forecast/lstm.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "base/progress.hpp"
#include "graph/derivative.hpp"
#include "graph/interpreter.hpp"
#include "graph/ops/activations.hpp"
#include "graph/ops/layout.hpp"
#include "graph/ops/products.hpp"
#include "graph/ops/recurrent.hpp"

namespace burnish::autoscale {
namespace {

/// Each step of the LSTM reads one stretch of the past, which begins so many horizons ago and ends where the next
/// begins. Long stretches of the far past keep the steps few.
constexpr std::array kStretches = {24.0, 6.0, 2.4, 1.2, 0.6, 0.3, 0.15, 0.05};
constexpr int64_t kSteps = kStretches.size();
constexpr int64_t kFeatures = 3;
constexpr int64_t kWidth = 8;
constexpr int64_t kHeads = kOutputs;
constexpr int64_t kBatch = 64;
constexpr size_t kLeastHorizons = 100;  // of history to train on
constexpr size_t kMostUpdates = 900;
constexpr float kLeastUnit = 1e-4F;

enum Parameter : uint8_t { kInputWeight, kHiddenWeight, kGateBias, kHeadWeight, kHeadBias, kShortcut, kParameters };
const std::array<std::vector<int64_t>, kParameters> kShapes = {{{4 * kWidth, kFeatures},
                                                                {4 * kWidth, kWidth},
                                                                {4 * kWidth},
                                                                {kHeads, kWidth},
                                                                {kHeads},
                                                                {kHeads, kSteps * kFeatures}}};

std::span<float> floats_of(const HostTensor& tensor) {
  return {reinterpret_cast<float*>(tensor.data.get()), static_cast<size_t>(tensor.count())};
}

/// The mean and the peak of a stretch above the present level, and how much the level moved in a horizon back then.
std::array<float, kFeatures> describe_stretch(std::span<const float> levels, size_t at, size_t step, size_t horizon) {
  const auto back = [&](size_t stretch) -> size_t {
    if (stretch == kSteps) return 0;
    return std::max(kSteps - stretch, static_cast<size_t>(std::lround(kStretches[stretch] * horizon)));
  };
  float sum = 0, peak = -INFINITY, movement = 0, count = 0;
  for (size_t age = back(step + 1), end = std::min(back(step), at + 1); age < end; ++age) {
    const float level = levels[at - age];
    if (std::isnan(level)) continue;
    sum += level;
    peak = std::max(peak, level);
    ++count;
    if (at >= age + horizon && !std::isnan(levels[at - age - horizon]))
      movement += std::abs(level - levels[at - age - horizon]);
  }
  if (count == 0) return {};
  const float present = present_level(levels, at, horizon);
  return {sum / count - present, peak - present, movement / count};
}

/// [positions, kSteps * kFeatures]
HostTensor describe_past(std::span<const float> levels, std::span<const size_t> positions, size_t horizon) {
  HostTensor past = HostTensor::zeros(DType::F32, {std::ssize(positions), kSteps * kFeatures});
  for (auto next = floats_of(past).begin(); const size_t at : positions) {
    for (size_t step = 0; step < kSteps; ++step)
      next = std::ranges::copy(describe_stretch(levels, at, step, horizon), next).out;
  }
  return past;
}

struct Network {
  std::vector<Value> parameters;
  Value outputs;  // [batch, kHeads]
};

Network add_network(Graph& graph) {
  const Expr batch = graph.add_symbol({.name = "batch", .hint = kBatch});
  std::vector<Value> parameters;
  for (const auto& shape : kShapes)
    parameters.push_back(graph.add_input({"parameter", DType::F32, Shape(shape.begin(), shape.end())}));
  const Value past = graph.add_input({"past", DType::F32, {batch, kSteps * kFeatures}});

  const ops::Recurrence layer = {.cell = ops::Recurrence::Cell::Lstm,
                                 .input_weight = parameters[kInputWeight],
                                 .hidden_weight = parameters[kHiddenWeight],
                                 .input_bias = parameters[kGateBias]};
  std::vector<Value> states(2, literal(graph, 0.0, DType::F32, {batch, kWidth}));
  // A step at a time, or each step's gradient would be padded to the length of the sequence.
  for (int64_t step = 0; step < kSteps; ++step) {
    states = ops::recur(ops::unsqueeze(slice(past, 1, step * kFeatures, kFeatures), {0}), states, layer);
    states.erase(states.begin());
  }
  const Value heads = ops::linear(states[0], parameters[kHeadWeight], parameters[kHeadBias]) +
                      ops::linear(past, parameters[kShortcut], {});
  // Each quantile of the peak is a positive step above the one before, so they never cross.
  const Value steps = concat({slice(heads, 1, 1, 1), ops::softplus(slice(heads, 1, 2, kHeads - 2))}, 1);
  return {parameters, concat({slice(heads, 1, 0, 1), scan(ScalarOp::Add, steps, 1)}, 1)};
}

/// After the network's inputs it takes the wanted outputs, and gives the gradient of pinball_loss().
Graph gradient_graph() {
  Graph graph;
  const Network network = add_network(graph);
  const Value wanted = graph.add_input({"wanted", DType::F32, network.outputs.shape()});
  const auto row = [&](const char* name, const auto& value_of) {
    const HostTensor values = HostTensor::zeros(DType::F32, {kHeads});
    for (int64_t output = 0; output < kHeads; ++output) values.set(output, value_of(output));
    return graph.add_weight(name, values);
  };
  const Value error = wanted - network.outputs;
  const Value loss = row("weights", loss_weight) *
                     (row("quantiles", [](size_t output) { return kQuantiles[output]; }) * error + ops::relu(-error));
  const std::array seeds = {Seed{loss, ops::full_like(loss, 1.0 / kBatch)}};
  for (const Value gradient : gradients(seeds, network.parameters)) graph.add_output("gradient", gradient);
  return graph;
}

class Adam {
 public:
  void update(std::span<const HostTensor> parameters, std::span<const HostTensor> gradients, double rate) {
    constexpr double kMeanDecay = 0.9, kSquareDecay = 0.99;
    ++updates_;
    const double scale = rate * std::sqrt(1 - std::pow(kSquareDecay, updates_)) / (1 - std::pow(kMeanDecay, updates_));
    for (size_t at = 0, i = 0; i < parameters.size(); ++i) {
      for (size_t j = 0; const float gradient : floats_of(gradients[i])) {
        auto& [mean, square] = at++ < moments_.size() ? moments_[at - 1] : moments_.emplace_back();
        mean = std::lerp(gradient, mean, kMeanDecay);
        square = std::lerp(gradient * gradient, square, kSquareDecay);
        floats_of(parameters[i])[j++] -= static_cast<float>(scale * mean / (std::sqrt(square) + 1e-8));
      }
    }
  }

 private:
  std::vector<std::pair<double, double>> moments_;
  int updates_ = 0;
};

}  // namespace

/// It starts as the forecast that ignores the past: the quantiles of all the rises.
Lstm::Lstm(size_t horizon, const HostTensor& past, std::span<const Rise> rises)
    : horizon_(horizon), unit_(kLeastUnit), feature_units_(kSteps * kFeatures, kLeastUnit) {
  for (size_t i = 0; const float feature : floats_of(past))
    feature_units_[i++ % feature_units_.size()] += std::abs(feature) / static_cast<float>(past.shape[0]);
  for (const Rise rise : rises) unit_ += 2 * std::abs(rise.last) / static_cast<float>(rises.size());
  for (const auto& shape : kShapes) parameters_.push_back(HostTensor::zeros(DType::F32, shape));
  std::mt19937_64 random(1);
  std::uniform_real_distribution<float> spread(-0.5, 0.5);
  for (const Parameter parameter : {kInputWeight, kHiddenWeight}) {
    for (float& weight : floats_of(parameters_[parameter])) weight = spread(random);
  }
  std::ranges::fill(floats_of(parameters_[kGateBias]).subspan(2 * kWidth, kWidth), 1);  // forget little
  const Outputs usual = quantiles_of(rises);
  for (size_t output = 0; float& bias : floats_of(parameters_[kHeadBias])) {
    bias = (output < 2 ? usual[output] : std::max(usual[output] - usual[output - 1], unit_ / 100)) / unit_;
    if (output++ >= 2) bias += std::log(-std::expm1(-bias));  // the inverse of softplus
  }
  forward_.add_output("rises", add_network(forward_).outputs);
}

std::vector<HostTensor> Lstm::inputs(std::span<const float> levels, std::span<const size_t> positions) const {
  std::vector<HostTensor> tensors = parameters_;
  const std::span past = floats_of(tensors.emplace_back(describe_past(levels, positions, horizon_)));
  for (size_t i = 0; i < past.size(); ++i) past[i] = std::asinh(past[i] / feature_units_[i % feature_units_.size()]);
  return tensors;
}

std::optional<Lstm> Lstm::train(std::span<const float> levels, size_t horizon) {
  std::vector<size_t> positions;
  std::vector<Rise> rises;
  for (size_t at = 0; at + horizon < levels.size(); ++at) {
    const Rise rise = rise_after(levels, at, horizon);
    if (std::isnan(rise.peak)) continue;
    positions.push_back(at);
    rises.push_back(rise);
  }
  if (rises.size() < kLeastHorizons * horizon) return std::nullopt;

  Lstm lstm(horizon, describe_past(levels, positions, horizon), rises);
  const Graph graph = gradient_graph();
  // Neighbouring examples are nearly alike, so a history holds about one for each horizon. More updates overfit it.
  const size_t updates = std::min(kMostUpdates, rises.size() / horizon / 2);
  Progress progress("training the forecaster", updates);
  std::mt19937_64 random(2);
  Adam adam;
  for (size_t update = 0; update < updates; ++update, progress.advance()) {
    const HostTensor wanted = HostTensor::zeros(DType::F32, {kBatch, kHeads});
    std::array<size_t, kBatch> batch{};
    for (auto next = floats_of(wanted).begin(); size_t& at : batch) {
      const size_t example = random() % rises.size();
      at = positions[example];
      for (size_t output = 0; output < kOutputs; ++output) *next++ = rises[example].of_output(output) / lstm.unit_;
    }
    std::vector<HostTensor> inputs = lstm.inputs(levels, batch);
    inputs.push_back(wanted);
    const double rate = 0.01 * (1 + std::cos(std::numbers::pi * update / updates));
    adam.update(lstm.parameters_, interpret(graph, inputs), rate);
  }
  return lstm;
}

std::vector<Outputs> Lstm::foresee(std::span<const float> levels, std::span<const size_t> positions) const {
  std::vector<Outputs> all(positions.size());
  for (size_t first = 0; first < positions.size(); first += kBatch) {
    const auto batch = positions.subspan(first, std::min<size_t>(kBatch, positions.size() - first));
    const HostTensor rises = interpret(forward_, inputs(levels, batch), {std::ssize(batch)})[0];
    for (size_t i = 0; const float rise : floats_of(rises)) {
      all[first + i / kOutputs][i % kOutputs] = rise * unit_;
      ++i;
    }
  }
  return all;
}

}  // namespace burnish::autoscale
