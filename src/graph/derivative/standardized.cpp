// The derivative of (x - mean) / deviation as one step. Node by node it would take twice the folds, and keep x - mean.
#include <algorithm>

#include "graph/derivative/rules.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/reductions.hpp"

namespace burnish::derivative {
namespace {

/// The node's operand, if it is a map of that kind.
std::optional<Value> argument_of(std::optional<Value> x, ScalarOp op, int position) {
  if (!x || x->node().kind != NodeKind(node::Map{op})) return std::nullopt;
  return Value{x->graph, x->node().operands[position]};
}

/// What x repeats, if it is a broadcast that adds no axes.
std::optional<Value> unbroadcast(std::optional<Value> x) {
  if (!x || !x->node().is<node::View>() || x->node().operands.size() != 1) return std::nullopt;
  const Value source{x->graph, x->node().operands[0]};
  if (source.rank() != x->rank()) return std::nullopt;
  Index index = axis_variables(x->shape());
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (source.extent(axis) == 1) index[axis] = 0;
    if (source.extent(axis) != 1 && source.extent(axis) != x->extent(axis)) return std::nullopt;
  }
  return x->node().as<node::View>()->pieces[0].index == index ? std::optional(source) : std::nullopt;
}

}  // namespace

std::optional<Standardized> match_standardized(Value result) {
  const auto x = argument_of(argument_of(result, ScalarOp::Mul, 0), ScalarOp::Sub, 0);
  const auto inverse = unbroadcast(argument_of(result, ScalarOp::Mul, 1));
  const auto padded_variance = argument_of(inverse, ScalarOp::Rsqrt, 0);
  const auto epsilon = argument_of(padded_variance, ScalarOp::Add, 1);
  if (!x || !epsilon || !epsilon->node().is<node::Literal>()) return std::nullopt;
  Standardized found{*x, *inverse};
  for (int axis = 0; axis < result.rank(); ++axis) {
    if (inverse->extent(axis) != result.extent(axis)) found.axes.push_back(axis);
  }
  // A graph never has two equal nodes, so building the definition again finds the same one.
  const Value rebuilt = (*x - ops::mean(*x, found.axes)) * ops::rsqrt(ops::variance(*x, found.axes) + *epsilon);
  return rebuilt.id == result.id ? std::optional(found) : std::nullopt;
}

Value through_standardized(const Step& step, const Standardized& norm) {
  Value g = step.gradient;
  Value scale = norm.inverse_deviation;
  // With a channel's weight taken out, the two sums are those that its own gradient and the bias's need.
  const auto weight = unbroadcast(argument_of(g, ScalarOp::Mul, 1));
  if (weight && std::ranges::all_of(norm.axes, [&](int axis) { return weight->extent(axis) == 1; })) {
    g = *argument_of(g, ScalarOp::Mul, 0);
    scale = scale * *weight;
  }
  return (g - ops::mean(g, norm.axes) - step.result * ops::mean(g * step.result, norm.axes)) * scale;
}

}  // namespace burnish::derivative
