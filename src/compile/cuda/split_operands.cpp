#include "compile/cuda/split_operands.hpp"

#include "graph/ops/elementwise.hpp"

namespace burnish {

Value split_operand(Value operand) {
  constexpr double kLargestBf16 = 0x1.fep127, kLargestF32 = 0x1.fffffep127;
  constexpr int kStep = 64;
  const Shape flat = operand.shape();
  const Expr steps = ceil_div(flat[2], kStep);
  const Shape shape = {flat[0], flat[1], steps, kSplitPieces, kStep};
  const Value padded = pad(operand, {0, 0, 0}, {0, 0, steps * kStep - flat[2]}, 0.0);
  const Value x = broadcast_to(reshape(padded, {flat[0], flat[1], steps, 1, kStep}), shape);
  const auto nearest = [](Value value) { return cast(cast(value, DType::BF16), DType::F32); };

  // An infinity becomes (its sign, 0, itself). The last piece meets only the other side's first, so it never meets a
  // zero or an opposite sign that is not really there.
  const Value is_finite = ops::less_equal(ops::abs(x), kLargestF32);
  const Value limit = ops::where(is_finite, ops::full_like(x, kLargestBf16), 1.0);
  const Value high = nearest(ops::clamp(x, -limit, limit));
  const Value middle = ops::where(is_finite, nearest(x - high), 0.0);

  const Value piece = iota(*operand.graph, axis_variables(shape)[3], shape);
  const Value chosen =
      ops::where(ops::equal(piece, 0), high, ops::where(ops::equal(piece, 1), middle, x - high - middle));
  return reshape(cast(chosen, DType::BF16), {flat[0], flat[1], steps * kSplitPieces * kStep});
}

}  // namespace burnish
