#include "graph/ops/optimizers.hpp"

#include <cmath>

#include "graph/ops/elementwise.hpp"
#include "graph/ops/layout.hpp"

namespace burnish::ops {
namespace {

enum UpdateFactor : uint8_t { kKeptShare, kStepSize, kLeastDivisor };

}  // namespace

Value Optimizer::next_moment(int which, Value moment, Value weight, Value gradient) const {
  const Graph::Scope scope(*moment.graph, "optimizer");
  if (kind != Kind::AdamW && weight_decay != 0) gradient = gradient + weight * weight_decay;
  if (kind == Kind::Sgd) return moment * momentum + gradient;
  if (which == 0) return moment + (gradient - moment) * (1 - momentum);
  return moment * square_decay + square(gradient) * (1 - square_decay);
}

Value Optimizer::next_weight(Value weight, std::span<const Value> moments, Value factors) const {
  const Graph::Scope scope(*weight.graph, "optimizer");
  const auto factor = [&](UpdateFactor which) { return select(factors, 0, int{which}); };
  const Value direction = kind == Kind::Sgd ? moments[0] : moments[0] / (sqrt(moments[1]) + factor(kLeastDivisor));
  return weight * factor(kKeptShare) - direction * factor(kStepSize);
}

HostTensor Optimizer::factors(double rate, int64_t update) const {
  // Adam's moments start at zero, and have only this share of their true size so far.
  const double mean_share = 1 - std::pow(momentum, update);
  const double root_share = std::sqrt(1 - std::pow(square_decay, update));
  HostTensor factors = HostTensor::zeros(DType::F32, {kFactors});
  factors.set(kKeptShare, kind == Kind::AdamW ? 1 - rate * weight_decay : 1);
  factors.set(kStepSize, kind == Kind::Sgd ? rate : rate * root_share / mean_share);
  factors.set(kLeastDivisor, epsilon * root_share);
  return factors;
}

}  // namespace burnish::ops
