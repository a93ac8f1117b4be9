#pragma once

#include "graph/ops/layout.hpp"

namespace burnish::ops {

/// What follows the normalising. The tensors may be of any floating type.
struct Affine {
  std::optional<Value> weight;
  std::optional<Value> bias;
};

/// The statistics have the widened type, and keep the folded axes with extent 1.
struct Normalized {
  Value output;
  Value mean;               // zero for rms_norm
  Value variance;           // divided by the count itself
  Value inverse_deviation;  // 1 / sqrt(variance + epsilon)
};

/// Over the axes from `first_axis` on. The weight and the bias broadcast as NumPy does.
Normalized layer_norm(Value x, int first_axis, const Affine& affine, double epsilon);
Normalized rms_norm(Value x, int first_axis, const Affine& affine, double epsilon);

// These take [image, channel, positions...], and a weight and a bias for each channel.

/// The statistics have the shape [image, group, 1...].
Normalized group_norm(Value x, const Expr& groups, const Affine& affine, double epsilon);
Normalized instance_norm(Value x, const Affine& affine, double epsilon);
/// With the batch's own statistics, as in training.
Normalized batch_norm(Value x, const Affine& affine, double epsilon);
/// With running statistics, which are vectors.
Normalized batch_norm(Value x, Value mean, Value variance, const Affine& affine, double epsilon);

struct RunningStatistics {
  Value mean, variance;

  /// Moved towards those of a batch_norm() in training, as PyTorch moves them.
  RunningStatistics after(const Normalized& batch, double momentum) const;
};

/// (1 - momentum) * running + momentum * observed, in the shape and type of `running`.
Value moving_average(Value running, Value observed, double momentum);

}  // namespace burnish::ops
