// A view's derivative is its transpose: each element of the source sums the gradients of the elements that show it.
#include <algorithm>

#include "graph/derivative/inversion.hpp"
#include "graph/derivative/rules.hpp"
#include "graph/ops/layout.hpp"

namespace burnish::derivative {
namespace {

using Piece = node::View::Piece;

Value zero_like(Value x) { return literal(*x.graph, 0.0, x.dtype()); }

Value view_or_zero(Value x, Shape shape, Piece piece) {
  if (piece.mask.empty()) return view(x, std::move(shape), std::move(piece.index));
  return view({x, zero_like(x)}, std::move(shape), {std::move(piece), {}});
}

bool uses(std::span<const Expr> exprs, int variable) {
  return std::ranges::any_of(exprs, [&](const Expr& expr) { return expr.uses_variable(variable); });
}

/// A quotient or a remainder of one variable by a divisor of its extent.
const Atom* find_even_division(const Expr& expr) {
  for (const Term& term : expr.terms()) {
    for (const AtomPtr& atom : term.factors) {
      if (atom->kind != Atom::Kind::Divide && atom->kind != Atom::Kind::Modulo) continue;
      const Atom* dividend = atom->left.atom();
      const bool is_variable = dividend != nullptr && dividend->kind == Atom::Kind::Variable;
      if (is_variable && dividend->left % atom->right == 0) return atom.get();
      if (const Atom* inner = find_even_division(atom->left)) return inner;
    }
  }
  return nullptr;
}

/// Cuts one axis of the view in two, if that removes a division: repeats and tiles then become broadcasts.
bool cut_an_axis(Value& g, Piece& piece) {
  const auto divided = std::ranges::find_if(piece.index, find_even_division);
  if (divided == piece.index.end()) return false;
  const Atom division = *find_even_division(*divided);
  const int axis = division.left.atom()->id;
  g = reshape(g, ops::spliced(g.shape(), axis, axis + 1, {g.extent(axis) / division.right, division.right}));
  const Index at = axis_variables(g.shape());
  const Index old = ops::spliced(at, axis, axis + 2, {at[axis] * division.right + at[axis + 1]});
  piece = {substitute(piece.index, old), substitute(piece.mask, old)};
  return true;
}

/// What is right for any view.
Value scattered(Value g, const Piece& piece, const Shape& source) {
  const Shape shape = g.shape();
  const Expr count = product(source);
  const Value places = iota(*g.graph, max(0, min(flatten(piece.index, source), count - 1)), shape);
  const Value parts = view_or_zero(g, shape, {axis_variables(shape), piece.mask});
  const Value zeros = literal(*g.graph, 0.0, g.dtype(), {count});
  return reshape(scatter(ScalarOp::Add, zeros, 0, reshape(places, {product(shape)}), reshape(parts, {product(shape)})),
                 source);
}

Value transposed(Value g, Piece piece, const Shape& source) {
  std::vector<int> broadcast;
  for (int axis = 0; axis < g.rank(); ++axis) {
    if (!uses(piece.index, axis) && !uses(piece.mask, axis)) broadcast.push_back(axis);
  }
  g = reduce(ScalarOp::Add, g, broadcast);

  const Shape shape = g.shape();
  if (const auto inversion = invert(piece, shape, source, g.rank())) {
    const Value parts = view_or_zero(g, inversion->shape, inversion->place);
    return reshape(reduce(ScalarOp::Add, parts, ops::axis_range(parts.rank() - inversion->repeats, parts.rank())),
                   source);
  }
  const bool keeps_count = piece.mask.empty() && product(shape) == product(source);
  if (keeps_count && flatten(piece.index, source) == flatten(axis_variables(shape), shape)) return reshape(g, source);
  return cut_an_axis(g, piece) ? transposed(g, piece, source) : scattered(g, piece, source);
}

/// Padding by reflection along one axis is three linear pieces, and so needs no scatter.
std::optional<Value> through_reflection(const Step& step, Piece piece) {
  const Value x = step.operand_at(0);
  const Shape source = x.shape(), shape = step.result.shape();
  if (source.size() != shape.size() || source == shape) return std::nullopt;
  const auto axis = std::ranges::mismatch(source, shape).in1 - source.begin();
  const Atom* nearer = piece.index[axis].atom();
  if (!nearer || nearer->kind != Atom::Kind::Min || !source[axis].constant() || !shape[axis].constant())
    return std::nullopt;

  Shape before(shape.size()), after(shape.size());
  before[axis] = piece.index[axis].substitute(Index(shape.size()));
  after[axis] = shape[axis] - source[axis] - before[axis];
  const Expr last = source[axis] - 1;
  const bool reflects_once =
      std::ranges::all_of(Shape{after[axis], last - after[axis], last - before[axis]}, provably_nonnegative);
  if (!reflects_once || ops::pad_border(x, before, after, ops::Border::Reflect).id != step.result.id)
    return std::nullopt;

  const Expr position = axis_variables(shape)[axis] - before[axis];
  const auto part = [&](const Expr& index, std::vector<Expr> mask) {
    piece.index[axis] = index;
    return transposed(step.gradient, {piece.index, std::move(mask)}, source);
  };
  const Value inside = part(position, {position, last - position});
  const Value with_head = inside + part(-position, {-position - 1});
  return with_head + part(2 * last - position, {position - last - 1});
}

/// The tensor under a contraction's operand, and how the operand shows it.
struct Origin {
  Value tensor;
  Inversion inversion;
};

/// Looks under views that keep the number of elements, for one that repeats some.
Origin find_origin(Value operand, int first_summed, const std::vector<bool>& is_source) {
  const Graph& graph = *operand.graph;
  const Shape shape = operand.shape();
  std::vector<const Node*> views;
  for (NodeId id = operand.id; graph[id].is<node::View>() && !is_source[id]; id = graph[id].operands[0]) {
    const Node& node = *views.emplace_back(&graph[id]);
    const Node& source = graph[node.operands[0]];
    if (node.operands.size() == 1 && product(source.shape) == product(shape)) continue;
    if (node.operands.size() > 2 || (node.operands.size() == 2 && !graph[node.operands[1]].is<node::Literal>())) break;
    if (provably_nonnegative(product(source.shape) - product(shape))) break;  // a slice, as of fused projections

    Piece piece{axis_variables(shape), {}};
    for (const Node* each : views) {
      const Piece& next = each->as<node::View>()->pieces[0];
      piece = {substitute(next.index, piece.index), substitute(next.mask, piece.index)};
    }
    auto inversion = invert(piece, shape, source.shape, first_summed);
    if (inversion && inversion->repeats > 0) return {{operand.graph, node.operands[0]}, *std::move(inversion)};
    break;
  }
  return {operand, {shape, 0, {axis_variables(shape), {}}}};
}

template <class List>
List joined(std::initializer_list<List> parts) {
  List all;
  for (const List& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

Index part_of(const Index& index, int from, int to) { return {index.begin() + from, index.begin() + to}; }

/// A position that was solved for may lie outside the tensor, where the gradient that it would meet is masked too.
Piece inside(Index index, const Shape& shape) {
  Piece piece{std::move(index), {}};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Expr& position = piece.index[axis];
    const Atom* atom = position.atom();
    const bool is_counted = atom != nullptr && atom->kind == Atom::Kind::Variable && atom->left == shape[axis];
    if (position.has_variables() && !is_counted)
      piece.mask.insert(piece.mask.end(), {position, shape[axis] - 1 - position});
  }
  return piece;
}

/// x at `place`, with its axes in the order `axes`. The variables of `place` range over `extents`.
Value arranged(Value x, const Piece& place, const Shape& extents, const ops::Axes& axes) {
  Shape shape;
  Index renamed(extents.size());
  for (const int axis : axes) {
    renamed[axis] = Expr::variable(static_cast<int>(shape.size()), extents[axis]);
    shape.push_back(extents[axis]);
  }
  return view_or_zero(x, std::move(shape), {substitute(place.index, renamed), substitute(place.mask, renamed)});
}

}  // namespace

Value through_view(const Step& step, const node::View& kind) {
  Value g = step.gradient;
  Piece piece = kind.pieces[step.operand];
  if (const auto reflected = kind.pieces.size() == 1 ? through_reflection(step, piece) : std::nullopt)
    return *reflected;
  for (const Piece& earlier : std::span(kind.pieces).first(step.operand)) {
    if (earlier.mask.size() == 1) {
      piece.mask.push_back(-earlier.mask[0] - 1);
    } else {
      g = view({zero_like(g), g}, g.shape(), {{{}, earlier.mask}, {axis_variables(g.shape()), {}}});
    }
  }
  return transposed(g, piece, step.operand_at(step.operand).shape());
}

Contribution through_contract(const Step& step, const node::Contract& kind, const std::vector<bool>& is_source) {
  const Value operand = step.operand_at(step.operand);
  const Value other = step.operand_at(1 - step.operand);
  const int first_summed = operand.rank() - kind.summed_axes;
  const auto [target, inversion] = find_origin(operand, first_summed, is_source);

  // The variables are the inversion's, and then the other operand's own axes, which are summed with the repeats.
  const auto inverted = static_cast<int>(inversion.shape.size());
  const Shape extents =
      joined({inversion.shape, part_of(other.shape(), kind.batch_axes, other.rank() - kind.summed_axes)});
  const auto variables = static_cast<int>(extents.size());
  const Index theirs = part_of(axis_variables(extents), inverted, variables);
  const Index batch = part_of(inversion.place.index, 0, kind.batch_axes);
  const Index own = part_of(inversion.place.index, kind.batch_axes, first_summed);
  const Piece in_gradient{step.operand == 0 ? joined({batch, own, theirs}) : joined({batch, theirs, own}),
                          inversion.place.mask};
  const Piece in_other =
      inside(joined({batch, theirs, part_of(inversion.place.index, first_summed, operand.rank())}), other.shape());

  ops::Axes shared;
  ops::Axes gradients;
  ops::Axes others;
  for (int axis = 0; axis < inverted - inversion.repeats; ++axis) {
    const bool moves_gradient = uses(in_gradient.index, axis) || uses(in_gradient.mask, axis);
    (!uses(in_other.index, axis) ? gradients : moves_gradient ? shared : others).push_back(axis);
  }
  const ops::Axes summed =
      joined({ops::axis_range(inverted, variables), ops::axis_range(inverted - inversion.repeats, inverted)});
  const Value g = cast(step.gradient, operand.dtype());
  std::array sides = {arranged(g, in_gradient, extents, joined({shared, gradients, summed})),
                      arranged(other, in_other, extents, joined({shared, others, summed}))};
  if (inversion.repeats > 0 && step.operand == 1) {  // windows stay on their side
    std::swap(sides[0], sides[1]);
    std::swap(gradients, others);
  }
  const Value sums = contract(sides[0], sides[1],
                              {static_cast<int>(shared.size()), static_cast<int>(summed.size()), kind.allows_tf32});

  Index index;
  const Shape shape = part_of(extents, 0, inverted - inversion.repeats);
  for (const int axis : joined({shared, gradients, others})) index.push_back(Expr::variable(axis, shape[axis]));
  return {target, reshape(view(cast(sums, operand.dtype()), shape, index), target.shape())};
}

}  // namespace burnish::derivative
