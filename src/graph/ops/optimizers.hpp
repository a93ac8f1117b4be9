#pragma once

#include "graph/primitives.hpp"

namespace burnish::ops {

/// As in torch.optim. Every step is element by element, so one call may update many weights laid end to end.
struct Optimizer {
  enum class Kind : uint8_t { Sgd, Adam, AdamW };
  Kind kind = Kind::Adam;
  double momentum = 0.9;  // Adam's first beta
  double square_decay = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;

  /// Tensors like the weight, which start as zeros: the mean gradient, and then Adam's mean square.
  int moment_count() const { return kind == Kind::Sgd ? 1 : 2; }
  Value next_moment(int which, Value moment, Value weight, Value gradient) const;
  /// From the moments after next_moment(), and a vector of the factors() of this update.
  Value next_weight(Value weight, std::span<const Value> moments, Value factors) const;

  /// What changes from one update to the next, and so is an input of the graph. The first `update` is 1.
  static constexpr int64_t kFactors = 3;
  HostTensor factors(double rate, int64_t update) const;
};

}  // namespace burnish::ops
