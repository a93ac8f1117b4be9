// The primitives that only move data: each is a View node.
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "graph/primitives.hpp"

namespace burnish {

using Piece = node::View::Piece;

Value view(Value x, Shape shape, Index index) { return view({x}, std::move(shape), {Piece{std::move(index), {}}}); }

Value view(const std::vector<Value>& sources, Shape shape, std::vector<Piece> pieces) {
  ensure(sources.size() == pieces.size() && pieces.back().mask.empty(), "a view needs one piece for each source");
  Graph& graph = *sources[0].graph;
  const DType dtype = sources[0].dtype();
  if (product(shape) == 0) return literal(graph, int64_t{0}, dtype, std::move(shape));

  node::View kept;
  std::vector<NodeId> operands;
  for (size_t i = 0; i < pieces.size(); ++i) {
    ensure(std::ssize(pieces[i].index) == sources[i].rank(), "a view's index has the wrong rank");
    if (sources[i].dtype() != dtype) throw InputError("cannot join {} with {}", dtype, sources[i].dtype());
    auto& mask = pieces[i].mask;
    if (std::ranges::any_of(mask, [](const Expr& e) { return provably_nonnegative(-e - 1); })) continue;
    std::erase_if(mask, provably_nonnegative);
    operands.push_back(sources[i].id);
    if (kept.pieces.emplace_back(std::move(pieces[i])).mask.empty()) break;
  }

  if (operands.size() == 1) {
    const Node& source = graph[operands[0]];
    const Index& index = kept.pieces[0].index;
    if (source.shape == shape && index == axis_variables(shape)) return {&graph, operands[0]};
    if (const auto* constant = source.as<node::Literal>()) return literal(graph, constant->value, dtype, shape);
    if (const auto* counter = source.as<node::Iota>()) return iota(graph, counter->value.substitute(index), shape);
  }
  return graph.add(std::move(kept), std::move(operands), dtype, std::move(shape));
}

Value reshape(Value x, Shape shape) {
  const Shape old = x.shape();
  if (old == shape) return x;
  if (product(old) != product(shape)) {
    x.graph->require_equal(product(old), product(shape),
                           fmt::format("{} and {} to hold as many elements, to reshape one into the other",
                                       shape_text(old), shape_text(shape)));
  }
  // Runs of axes that hold equally many elements are reshaped apart, which keeps the other axes out of the divisions.
  const Index position = axis_variables(shape);
  Index index;
  size_t from = 0;
  for (size_t end = 1; end <= shape.size(); ++end) {
    const auto run = std::span(shape).subspan(from, end - from);
    const auto rest = std::span(old).subspan(index.size());
    size_t length = end == shape.size() ? rest.size() : 0;
    while (end < shape.size() && length <= rest.size() && product(rest.first(length)) != product(run)) ++length;
    if (length > rest.size()) continue;
    const Index part = unflatten(flatten(std::span(position).subspan(from, run.size()), run), rest.first(length));
    index.insert(index.end(), part.begin(), part.end());
    from = end;
  }
  index.resize(old.size());
  return view(x, std::move(shape), std::move(index));
}

bool keeps_order(const Graph& graph, const Node& node) {
  if (!node.is<node::View>() || node.operands.size() != 1) return false;
  const Shape& source = graph[node.operands[0]].shape;
  return product(source) == product(node.shape) &&
         flatten(node.as<node::View>()->pieces[0].index, source).recombined() ==
             flatten(axis_variables(node.shape), node.shape);
}

Value permute(Value x, const std::vector<int>& order) {
  std::vector<bool> seen(x.rank());
  Shape shape;
  Index index(x.rank());
  for (const int given : order) {
    const int axis = normalize_axis(given, x.rank());
    seen[axis] = true;
    index[axis] = Expr::variable(static_cast<int>(shape.size()), x.extent(axis));
    shape.push_back(x.extent(axis));
  }
  if (std::ssize(order) != x.rank() || std::ranges::count(seen, false) != 0) {
    throw InputError("{} is not an order of the axes of {}", order, shape_text(x.shape()));
  }
  return view(x, std::move(shape), std::move(index));
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Shape shape = a;
  for (size_t back = 1; back <= b.size(); ++back) {
    Expr& extent = shape[a.size() - back];
    const Expr& other = b[b.size() - back];
    if (other == 1 || other == extent) continue;
    if (extent != 1 && extent.constant() && other.constant()) {
      throw InputError("shapes {} and {} cannot be broadcast together", shape_text(a), shape_text(b));
    }
    if (extent == 1 || other.constant()) extent = other;
  }
  return shape;
}

Value broadcast_to(Value x, Shape shape) {
  const Shape old = x.shape();
  if (old == shape) return x;
  if (old.size() > shape.size()) throw InputError("cannot broadcast {} to {}", shape_text(old), shape_text(shape));
  const Index position = axis_variables(shape);
  Index index;
  for (size_t axis = shape.size() - old.size(); const Expr& extent : old) {
    if (extent != 1 && extent != shape[axis]) {
      x.graph->require_equal(extent, shape[axis],
                             fmt::format("{} to broadcast to {}", shape_text(old), shape_text(shape)));
    }
    index.push_back(extent == 1 ? Expr(0) : position[axis]);
    ++axis;
  }
  return view(x, std::move(shape), std::move(index));
}

Value slice(Value x, int axis, const Expr& start, const Expr& count, const Expr& step) {
  axis = normalize_axis(axis, x.rank());
  Shape shape = x.shape();
  if (count.constant() && count.offset() > 0) {
    const auto reason = fmt::format("{} elements from {} in steps of {} to lie within axis {} of {}", count, start,
                                    step, axis, shape_text(shape));
    for (const Expr& end : {start, start + (count - 1) * step}) {
      x.graph->require(end, reason);
      x.graph->require(shape[axis] - 1 - end, reason);
    }
  }
  shape[axis] = count;
  Index index = axis_variables(shape);
  index[axis] = start + index[axis] * step;
  return view(x, std::move(shape), std::move(index));
}

Value pad(Value x, const Shape& before, const Shape& after, Scalar fill) {
  const Shape old = x.shape();
  if (before.size() != old.size() || after.size() != old.size()) {
    throw InputError("padding {} and {} does not suit {}", shape_text(before), shape_text(after), shape_text(old));
  }
  Shape shape;
  Piece inside;
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape.push_back(before[axis] + old[axis] + after[axis]);
    const Expr position = Expr::variable(axis, shape.back()) - before[axis];
    inside.index.push_back(position);
    inside.mask.insert(inside.mask.end(), {position, old[axis] - 1 - position});
  }
  if (product(old) == 0) return literal(*x.graph, fill, x.dtype(), std::move(shape));
  return view({x, literal(*x.graph, fill, x.dtype())}, std::move(shape), {std::move(inside), {}});
}

Value concat(const std::vector<Value>& parts, int axis) {
  if (parts.empty()) throw InputError("there is nothing to concatenate");
  axis = normalize_axis(axis, parts[0].rank());
  Shape shape = parts[0].shape();
  shape[axis] = 0;
  for (const Value& part : parts) {
    const auto reason = fmt::format("{} and {} to agree on every axis but {}, to concatenate them",
                                    shape_text(parts[0].shape()), shape_text(part.shape()), axis);
    if (part.rank() != parts[0].rank()) throw InputError("the model needs {}", reason);
    for (int other = 0; other < part.rank(); ++other) {
      if (other != axis) part.graph->require_equal(part.extent(other), shape[other], reason);
    }
    shape[axis] = shape[axis] + part.extent(axis);
  }

  std::vector<Piece> pieces;
  Expr start = 0;
  for (const Value& part : parts) {
    Index index = axis_variables(shape);
    index[axis] = index[axis] - start;
    pieces.push_back({index, {part.extent(axis) - 1 - index[axis]}});
    start = start + part.extent(axis);
  }
  pieces.back().mask.clear();
  return view(parts, std::move(shape), std::move(pieces));
}

}  // namespace burnish
