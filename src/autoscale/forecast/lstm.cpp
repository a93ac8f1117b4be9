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
#include "graph/ops/optimizers.hpp"
#include "graph/ops/products.hpp"
#include "graph/ops/recurrent.hpp"

namespace burnish::autoscale {
namespace {

/// Each step of the LSTM reads one stretch of the past, which begins so many horizons ago and ends where the next
/// begins. Long stretches of the far past keep the steps few.
constexpr std::array kStretches = {24.0, 6.0, 2.4, 1.2, 0.6, 0.3, 0.15, 0.05};
constexpr int64_t kSteps = kStretches.size();
constexpr int64_t kFeatures = 4;
constexpr int64_t kWidth = 8;
constexpr int64_t kHeads = kOutputs;
constexpr int64_t kBatch = 64;
constexpr size_t kLeastHorizons = 100;  // of history to train on
constexpr size_t kMostUpdates = 900;
constexpr float kLeastUnit = 1e-4F;
constexpr std::array<size_t, 3> kSwingSpans = {3, 12, 48};  // in horizons
constexpr float kLeastSwing = 1e-3F;
constexpr ops::Optimizer kAdam{.square_decay = 0.99};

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

/// How far the level at `at` is from that of `steps` before. NaN if either was not measured.
float change_at(std::span<const float> levels, size_t at, size_t steps) {
  return at >= steps ? levels[at] - levels[at - steps] : NAN;
}

/// The mean and the peak of a stretch above the present level, how much the level moved in a horizon back then, and
/// how much its slope did in a step.
std::array<float, kFeatures> describe_stretch(std::span<const float> levels, size_t at, size_t step, size_t horizon) {
  const auto back = [&](size_t stretch) -> size_t {
    if (stretch == kSteps) return 0;
    return std::max(kSteps - stretch, static_cast<size_t>(std::lround(kStretches[stretch] * horizon)));
  };
  const auto size_of = [](float change) { return std::isnan(change) ? 0 : std::abs(change); };
  float sum = 0, peak = -INFINITY, movement = 0, roughness = 0, count = 0;
  for (size_t age = back(step + 1), end = std::min(back(step), at + 1); age < end; ++age) {
    const size_t then = at - age;
    if (std::isnan(levels[then])) continue;
    sum += levels[then];
    peak = std::max(peak, levels[then]);
    movement += size_of(change_at(levels, then, horizon));
    if (then > 0) roughness += size_of(change_at(levels, then, 1) - change_at(levels, then - 1, 1));
    ++count;
  }
  if (count == 0) return {};
  const float present = present_level(levels, at, horizon);
  return {sum / count - present, peak - present, movement / count, roughness / count};
}

std::array<float, kSteps * kFeatures> describe_past(std::span<const float> levels, size_t at, size_t horizon) {
  std::array<float, kSteps * kFeatures> past{};
  for (size_t step = 0; step < kSteps; ++step)
    std::ranges::copy(describe_stretch(levels, at, step, horizon), past.begin() + step * kFeatures);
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

/// One update against pinball_loss(). After the network's inputs it takes the wanted outputs, Adam's factors and each
/// parameter's moments. It gives the next parameters and moments.
Graph learning_graph() {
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
  const Value factors = graph.add_input({"factors", DType::F32, {ops::Optimizer::kFactors}});
  std::vector<Value> moments;
  for (size_t i = 0; const Value gradient : gradients(seeds, network.parameters)) {
    const Value weight = network.parameters[i++];
    for (const int which : {0, 1})
      moments.push_back(
          kAdam.next_moment(which, graph.add_input({"moment", DType::F32, weight.shape()}), weight, gradient));
    graph.add_output("parameter", kAdam.next_weight(weight, std::span(moments).last(2), factors));
  }
  for (const Value moment : moments) graph.add_output("moment", moment);
  return graph;
}

}  // namespace

/// It starts as the forecast that ignores the past: the quantiles of all the rises, each in the swing of its time.
Lstm::Lstm(std::span<const float> levels, size_t horizon, std::span<const size_t> positions, std::vector<Rise> rises)
    : horizon_(horizon), unit_(kLeastUnit), feature_units_(kSteps * kFeatures, kLeastUnit) {
  const auto count = static_cast<float>(rises.size());
  for (const Rise rise : rises) usual_swing_ += std::abs(rise.last) / count;
  for (size_t example = 0; example < rises.size(); ++example) {
    const float swing = swing_at(levels, positions[example]);
    rises[example] = {rises[example].last / swing, rises[example].peak / swing};
    unit_ += 2 * std::abs(rises[example].last) / count;
    for (size_t i = 0; const float feature : describe_past(levels, positions[example], horizon))
      feature_units_[i++] += std::abs(feature) / swing / count;
  }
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

float Lstm::swing_at(std::span<const float> levels, size_t at) const {
  float swing = kLeastSwing;
  float sum = usual_swing_, count = 1;  // which stands in after a long gap
  for (size_t age = 0; const size_t span : kSwingSpans) {
    for (; age < std::min(span * horizon_, at + 1); ++age) {
      const float change = change_at(levels, at - age, horizon_);
      if (std::isnan(change)) continue;
      sum += std::abs(change);
      ++count;
    }
    swing += sum / count / kSwingSpans.size();
  }
  return swing;
}

std::vector<HostTensor> Lstm::inputs(std::span<const float> levels, std::span<const Reading> readings) const {
  std::vector<HostTensor> tensors = parameters_;
  tensors.push_back(HostTensor::zeros(DType::F32, {std::ssize(readings), kSteps * kFeatures}));
  for (auto next = floats_of(tensors.back()).begin(); const auto [at, swing] : readings) {
    for (size_t i = 0; const float feature : describe_past(levels, at, horizon_))
      *next++ = std::asinh(feature / swing / feature_units_[i++]);
  }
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

  Lstm lstm(levels, horizon, positions, rises);
  const Graph graph = learning_graph();
  // Neighbouring examples are nearly alike, so a history holds about one for each horizon. More updates overfit it.
  const size_t updates = std::min(kMostUpdates, rises.size() / horizon / 2);
  Progress progress("training the forecaster", updates);
  std::mt19937_64 random(2);
  // The same example at other scales teaches what a short history cannot: that twice the past means twice the rise.
  std::lognormal_distribution<float> misjudged(0, 0.3F);
  std::vector<HostTensor> moments;
  for (const auto& shape : kShapes) moments.insert(moments.end(), 2, HostTensor::zeros(DType::F32, shape));
  for (size_t update = 0; update < updates; ++update, progress.advance()) {
    const HostTensor wanted = HostTensor::zeros(DType::F32, {kBatch, kHeads});
    std::array<Reading, kBatch> batch{};
    for (auto next = floats_of(wanted).begin(); Reading& reading : batch) {
      const size_t example = random() % rises.size();
      reading = {positions[example], lstm.swing_at(levels, positions[example]) * misjudged(random)};
      for (size_t output = 0; output < kOutputs; ++output)
        *next++ = rises[example].of_output(output) / reading.swing / lstm.unit_;
    }
    std::vector<HostTensor> inputs = lstm.inputs(levels, batch);
    const double rate = 0.01 * (1 + std::cos(std::numbers::pi * update / updates));
    inputs.insert(inputs.end(), {wanted, kAdam.factors(rate, update + 1)});
    inputs.insert(inputs.end(), moments.begin(), moments.end());
    const std::vector<HostTensor> next = interpret(graph, inputs);
    lstm.parameters_.assign(next.begin(), next.begin() + kParameters);
    moments.assign(next.begin() + kParameters, next.end());
  }
  return lstm;
}

std::vector<Outputs> Lstm::foresee(std::span<const float> levels, std::span<const size_t> positions) const {
  std::vector<Outputs> all(positions.size());
  for (size_t first = 0; first < positions.size(); first += kBatch) {
    std::vector<Reading> batch;
    for (const size_t at : positions.subspan(first, std::min<size_t>(kBatch, positions.size() - first)))
      batch.push_back({at, swing_at(levels, at)});
    const HostTensor rises = interpret(forward_, inputs(levels, batch), {std::ssize(batch)})[0];
    for (size_t i = 0; const float rise : floats_of(rises)) {
      all[first + i / kOutputs][i % kOutputs] = rise * unit_ * batch[i / kOutputs].swing;
      ++i;
    }
  }
  return all;
}

}  // namespace burnish::autoscale
