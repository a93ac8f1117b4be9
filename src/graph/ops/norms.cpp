#include "graph/ops/norms.hpp"

#include "base/error.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/reductions.hpp"

namespace burnish::ops {
namespace {

Normalized standardize(Value x, Value mean, Value variance, double epsilon) {
  const Value inverse = rsqrt(variance + epsilon);
  return {(widen(x) - mean) * inverse, mean, variance, inverse};
}

Normalized standardize(Value x, const Axes& axes, double epsilon) {
  return standardize(x, mean(widen(x), axes), variance(widen(x), axes), epsilon);
}

/// Applies `affine`, and returns to the shape and the type of x.
Normalized finish(Normalized result, Value x, const Affine& affine) {
  Value y = reshape(result.output, x.shape());
  if (affine.weight) y = y * cast(*affine.weight, y.dtype());
  result.output = cast(biased(y, affine.bias), x.dtype());
  return result;
}

Affine by_channel(Affine affine, Value x) {
  for (std::optional<Value>* part : {&affine.weight, &affine.bias}) {
    if (*part) *part = along_axis(**part, 1, x.rank());
  }
  return affine;
}

Axes axes_from(Value x, int first) { return axis_range(normalize_axis(first, x.rank()), x.rank()); }

}  // namespace

Normalized layer_norm(Value x, int first_axis, const Affine& affine, double epsilon) {
  const Graph::Scope scope(*x.graph, "layer_norm");
  return finish(standardize(x, axes_from(x, first_axis), epsilon), x, affine);
}

Normalized rms_norm(Value x, int first_axis, const Affine& affine, double epsilon) {
  const Graph::Scope scope(*x.graph, "rms_norm");
  const Value mean_square = mean(square(widen(x)), axes_from(x, first_axis));
  const Value inverse = rsqrt(mean_square + epsilon);
  return finish({widen(x) * inverse, full_like(inverse, 0), mean_square, inverse}, x, affine);
}

Normalized group_norm(Value x, const Expr& groups, const Affine& affine, double epsilon) {
  const Graph::Scope scope(*x.graph, "group_norm");
  const Value grouped = reshape(x, spliced(x.shape(), 1, 2, {groups, x.extent(1) / groups}));
  return finish(standardize(grouped, axes_from(grouped, 2), epsilon), x, by_channel(affine, x));
}

Normalized instance_norm(Value x, const Affine& affine, double epsilon) {
  const Graph::Scope scope(*x.graph, "instance_norm");
  return finish(standardize(x, axes_from(x, 2), epsilon), x, by_channel(affine, x));
}

Normalized batch_norm(Value x, const Affine& affine, double epsilon) {
  const Graph::Scope scope(*x.graph, "batch_norm");
  Axes axes = axis_range(2, x.rank());
  axes.push_back(0);
  return finish(standardize(x, axes, epsilon), x, by_channel(affine, x));
}

Normalized batch_norm(Value x, Value mean, Value variance, const Affine& affine, double epsilon) {
  const Graph::Scope scope(*x.graph, "batch_norm");
  const auto spread = [&](Value vector) { return along_axis(cast(vector, widened(x.dtype())), 1, x.rank()); };
  return finish(standardize(x, spread(mean), spread(variance), epsilon), x, by_channel(affine, x));
}

RunningStatistics RunningStatistics::after(const Normalized& batch, double momentum) const {
  const Value count = size_like(batch.variance, product(spliced(batch.output.shape(), 1, 2, {})));
  return {moving_average(mean, batch.mean, momentum),
          moving_average(variance, batch.variance * (count / (count - 1)), momentum)};
}

Value moving_average(Value running, Value observed, double momentum) {
  return in_wide_type("moving_average", running, [&](Value old) {
    return old * (1 - momentum) + reshape(cast(observed, old.dtype()), old.shape()) * momentum;
  });
}

}  // namespace burnish::ops
