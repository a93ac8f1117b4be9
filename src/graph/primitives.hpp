#pragma once

// One checked function for each kind of node. Negative axes count from the end. Mistakes throw InputError.

#include "graph/graph.hpp"

namespace burnish {

int normalize_axis(int64_t axis, int rank);

Value literal(Graph& graph, Scalar value, DType dtype, Shape shape = {});
/// `value` may use symbols and axis_variables(shape).
Value iota(Graph& graph, const Expr& value, Shape shape = {});

/// Broadcasts the operands as NumPy does. Their types must already agree.
Value map(ScalarOp op, std::vector<Value> operands);
Value cast(Value x, DType dtype);

/// result[i...] = x[index(i...)], where `index` is over axis_variables(shape) and always in range.
Value view(Value x, Shape shape, Index index);
Value view(const std::vector<Value>& sources, Shape shape, std::vector<node::View::Piece> pieces);

Value reshape(Value x, Shape shape);
/// Whether the node is a view that only reshapes.
bool keeps_order(const Graph& graph, const Node& node);
/// Axis i of the result is axis order[i] of x.
Value permute(Value x, const std::vector<int>& order);
/// A symbolic extent is never taken to be a broadcast 1: it is required to equal the other.
Value broadcast_to(Value x, Shape shape);
Shape broadcast_shapes(const Shape& a, const Shape& b);
/// `count` elements from `start`, `step` apart, which may be negative. They must all be in range.
Value slice(Value x, int axis, const Expr& start, const Expr& count, const Expr& step = 1);
/// One amount for each axis. A negative amount crops.
Value pad(Value x, const Shape& before, const Shape& after, Scalar fill);
Value concat(const std::vector<Value>& parts, int axis);

Value gather(Value source, int axis, Value index);
Value scatter(ScalarOp op, Value base, int axis, Value index, Value updates);
/// Keeps the folded axes, with extent 1.
Value reduce(ScalarOp op, Value x, std::vector<int> axes);
Value contract(Value a, Value b, node::Contract kind);
Value scan(ScalarOp op, Value x, int axis);
/// Returns x itself in a group of one.
Value collective(Value x, const node::Collective& kind);

// A number takes the type of the other operand.
#define BURNISH_ARITHMETIC(symbol, op)                                                                 \
  inline Value operator symbol(Value a, Value b) { return map(ScalarOp::op, {a, b}); }                 \
  inline Value operator symbol(Value a, double b) { return a symbol literal(*a.graph, b, a.dtype()); } \
  inline Value operator symbol(double a, Value b) { return literal(*b.graph, a, b.dtype()) symbol b; }
BURNISH_ARITHMETIC(+, Add)
BURNISH_ARITHMETIC(-, Sub)
BURNISH_ARITHMETIC(*, Mul)
BURNISH_ARITHMETIC(/, Div)
#undef BURNISH_ARITHMETIC

inline Value operator-(Value a) { return map(ScalarOp::Neg, {a}); }

}  // namespace burnish
