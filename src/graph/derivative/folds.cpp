// The derivatives of reductions and scans.
#include "graph/derivative/rules.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/reductions.hpp"

namespace burnish::derivative {
namespace {

using namespace ops;
using Op = ScalarOp;

/// The row-major position within `axes`, at each element of x.
Value position_within(Value x, const std::vector<int>& axes) {
  const Index at = axis_variables(x.shape());
  Expr position = 0;
  for (const int axis : axes) position = position * x.extent(axis) + at[axis];
  return iota(*x.graph, position, x.shape());
}

Value count_of(Value condition) { return cast(condition, DType::I32); }

Value sum_from_end(Value x, int axis) {
  const auto reversed = [&](Value v) { return slice(v, axis, x.extent(axis) - 1, x.extent(axis), -1); };
  return reversed(scan(Op::Add, reversed(x), axis));
}

}  // namespace

Value through_reduce(const Step& step, const node::Reduce& kind) {
  const Value x = step.operand_at(0);
  const Value g = step.gradient;
  if (kind.op == Op::Add) return broadcast_to(g, x.shape());
  if (kind.op == Op::Mul) {
    // The product of the others, without dividing by a zero.
    const Value zeros = count_of(equal(x, 0));
    const Value nonzero = where(equal(x, 0), 1, x);
    const Value others = reduce(Op::Mul, nonzero, kind.axes) / nonzero;
    return where(equal(reduce(Op::Add, zeros, kind.axes), zeros), g * others, 0);
  }
  if (const auto tag = step.result.node().tag; tag && tag->kind == "max_pool") {
    const Value position = cast(position_within(x, kind.axes), DType::I32);
    return where(equal(position, label_of_extreme(x, step.result, position, kind.axes, Tie::First)), g, 0);
  }
  const Value wins = equal(x, step.result);
  return where(wins, g / cast(reduce(Op::Add, count_of(wins), kind.axes), g.dtype()), 0);
}

Value through_scan(const Step& step, const node::Scan& kind) {
  const Value x = step.operand_at(0);
  const Value g = step.gradient;
  if (kind.op == Op::Add) return sum_from_end(g, kind.axis);
  if (kind.op == Op::Mul) {
    // Past the first zero nothing matters. That zero's own gradient is found with a one in its place.
    const Value zeros = scan(Op::Add, count_of(equal(x, 0)), kind.axis);
    const Value is_first_zero = map(Op::And, {equal(x, 0), equal(zeros, 1)});
    const Value at_zero = sum_from_end(g * scan(Op::Mul, where(is_first_zero, 1, x), kind.axis), kind.axis);
    return where(equal(zeros, 0), sum_from_end(g * step.result, kind.axis) / x, where(is_first_zero, at_zero, 0));
  }
  const Value winners = scan(Op::Max, where(equal(x, step.result), position_within(x, {kind.axis}), 0), kind.axis);
  return scatter(ScalarOp::Add, full_like(x, 0.0), kind.axis, winners, g);
}

}  // namespace burnish::derivative
