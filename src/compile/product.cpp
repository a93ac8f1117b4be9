#include "compile/product.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "compile/assembly.hpp"
#include "compile/compile.hpp"
#include "graph/primitives.hpp"

namespace burnish {

std::optional<Strided> Strided::of(BufferRef buffer, const Expr& offset, int row, int column) {
  Strided strided{buffer, offset.offset()};
  for (const Term& term : offset.terms()) {
    const auto [size, varying] = separate(term);
    const Atom* atom = varying.atom();
    const bool is_variable = atom && atom->kind == Atom::Kind::Variable;
    if (varying == 1) {
      strided.base = strided.base + size;
    } else if (is_variable && (atom->id == row || atom->id == column)) {
      Expr& stride = atom->id == row ? strided.row_stride : strided.column_stride;
      stride = stride + size;
    } else if (const auto last = upper_bound(varying);
               last && provably_nonnegative(varying) && variables_in(varying) == std::vector{Domain::kBatch}) {
      auto outer = std::ranges::find(strided.outer, varying, &Outer::coordinate);
      if (outer == strided.outer.end()) outer = strided.outer.insert(outer, {varying, *last + 1, 0});
      outer->stride = outer->stride + size;
    } else {
      return std::nullopt;
    }
  }
  return strided;
}

ProductOperand::ProductOperand(const Graph& graph, NodeId node)
    : graph_(graph), node_(node), body_(graph, node, {Domain::Kind::Product, shape()}, axis_variables(shape())) {}

std::optional<Strided> ProductOperand::in_place() const {
  const Instruction& load = body_[body_.result];
  if (load.kind != Instruction::Kind::Load || !load.mask.empty()) return std::nullopt;
  return Strided::of({BufferRef::Kind::Input, load.input}, load.expr, kRow, kDepth);
}

bool ProductOperand::rows_are_closer(const Assumptions& assume) const {
  const std::vector<int> loads = body_.all(Instruction::Kind::Load);
  if (loads.empty()) return false;
  const int64_t row_stride = assume.typical_stride(body_[loads[0]].expr, kRow);
  // Windows step as closely along k as along their rows, but only for a few taps. Their rows run on.
  return row_stride > 0 &&
         (row_stride <= assume.typical_stride(body_[loads[0]].expr, kDepth) || (row_stride <= 4 && !in_place()));
}

bool ProductOperand::repeats_its_input(const Assumptions& assume, int64_t times) const {
  int64_t read = 0;
  for (const int id : body_.all(Instruction::Kind::Load))
    read += assume.hint(product(graph_.inputs()[body_[id].input].shape));
  const Expr batches = body_[body_.result].depends_on(Domain::kBatch) ? shape()[0] : 1;
  return assume.hint(batches * shape()[kRow] * shape()[kDepth]) > times * read;
}

Strided ProductOperand::repack(Plan& plan, bool rows_innermost, int padding) const {
  Graph work = graph_;
  Value packed{&work, node_};
  if (!body_[body_.result].depends_on(Domain::kBatch)) packed = slice(packed, 0, 0, 1);
  if (rows_innermost) packed = permute(packed, {0, 2, 1});
  packed = pad(packed, {0, 0, 0}, {0, 0, round_up(packed.extent(2), padding) - packed.extent(2)}, int64_t{0});

  const BufferRef buffer = add_scratch(plan, product(packed.shape()) * size_of(dtype()));
  Value unmerged = packed;  // its own axes show what it transposes
  while (keeps_order(work, unmerged.node()) &&
         work[unmerged.node().operands[0]].shape.size() > unmerged.node().shape.size())
    unmerged.id = unmerged.node().operands[0];
  add_helper(plan, unmerged, buffer);

  Strided strided{buffer, 0, packed.extent(2), 1};
  if (rows_innermost) std::swap(strided.row_stride, strided.column_stride);
  if (packed.extent(0) != 1) {
    strided.outer.push_back(
        {Expr::variable(Domain::kBatch, shape()[0]), shape()[0], packed.extent(1) * packed.extent(2)});
  }
  return strided;
}

NodeId ProductWork::contraction_of(const Graph& region) {
  for (NodeId id = 0; id < region.size(); ++id) {
    if (region[id].is<node::Contract>()) return id;
  }
  unreachable("a product has no contraction");
}

ProductWork::ProductWork(const Region& source, const Prepare& prepare)
    : region(source), contraction(contraction_of(source.graph)), graph(source.graph) {
  const Node& node = region.graph[contraction];
  const Shape& left = region.graph[node.operands[0]].shape;
  const Expr depth = product(std::span(left).last(std::get<node::Contract>(node.kind).summed_axes));
  for (int side = 0; side < 2; ++side) {
    const Shape& extents = region.domain.extents;
    const Value operand =
        reshape({&graph, node.operands[side]}, {extents[Domain::kBatch], extents[Domain::kM + side], depth});
    operands.emplace_back(graph, (prepare ? prepare(operand) : operand).id);
  }
}

void add_finisher(Plan& plan, const Graph& region, NodeId contraction, BufferRef buffer, const TensorSpec& spec,
                  const std::function<Value(Value)>& sums_from) {
  Graph rest = rewrite(region, [&](Graph& result, const Node& node, auto) -> std::optional<Value> {
    if (!node.is<node::Contract>() || node.operands != region[contraction].operands) return std::nullopt;
    return reshape(sums_from(result.add_input(spec)), node.shape);
  });
  const Output& result = rest.outputs()[0];
  add_helper(plan, {&rest, result.node}, {BufferRef::Kind::Output, 0}, result.spec.strides, {&buffer, 1});
}

void ProductWork::finish(Plan& plan, BufferRef sums, int parts, const Shape& strides) const {
  Shape shape = region.domain.extents;
  shape.insert(shape.begin(), parts);
  add_finisher(plan, region.graph, contraction, sums, {"sums", DType::F32, shape, strides},
               [](Value each) { return reduce(ScalarOp::Add, each, {0}); });
}

}  // namespace burnish
