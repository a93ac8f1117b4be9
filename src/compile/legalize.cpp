#include "compile/legalize.hpp"

#include <algorithm>
#include <queue>
#include <utility>

#include "base/error.hpp"
#include "compile/cpu/convolution.hpp"
#include "compile/cuda/attend/attend.hpp"
#include "compile/domain.hpp"
#include "graph/primitives.hpp"

namespace burnish {
namespace {

/// Into how many parts to cut a long reduction; 1 for none. `trailing` says that it folds the innermost axis.
int64_t parts_for(const Target& target, int64_t rows, int64_t columns, bool trailing) {
  // On the CPU the reason is rounding too: one accumulator should not take in millions of terms.
  if (target.kind == DeviceKind::Cpu) return columns > (1 << 15) ? columns / (1 << 12) : 1;
  // On Hopper a cluster of 16 blocks can share a row of neighbours. Of other rows a block takes some 32.
  const int64_t rows_to_fill = !trailing            ? target.processors * 32
                               : target.is_hopper() ? target.processors / 8
                                                    : target.processors;
  if (rows >= rows_to_fill || rows * columns < (1 << 21) || columns < (1 << 11)) return 1;
  // Neighbours come in several waves of blocks, so that the last wave matters little.
  if (trailing)
    return std::min(columns / (1 << 8),
                    std::clamp(columns >> 16, 64 * rows_to_fill / rows, 1024 * rows_to_fill / rows));
  return std::min(columns / (1 << 8), 32 * rows_to_fill / rows);
}

/// A reduction, in two steps if it is long and has few rows.
Value fold(const Target& target, ScalarOp op, Value x, const std::vector<int>& axes) {
  std::vector<int> order;
  Shape result = x.shape();
  Expr columns = 1;
  bool trailing = false;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool folded = std::ranges::find(axes, axis) != axes.end();
    if (x.extent(axis) != 1) trailing = folded;
    if (folded) columns = columns * std::exchange(result[axis], 1);
    if (!folded) order.push_back(axis);
  }
  if (columns == 0) return literal(*x.graph, identity_of(op, x.dtype()), x.dtype(), result);

  const std::vector<int64_t> hints = hints_of(x.graph->symbols());
  const Expr rows = product(result);
  const int64_t parts =
      parts_for(target, std::max<int64_t>(rows.evaluate(hints), 1), columns.evaluate(hints), trailing);
  if (parts < 2) return reduce(op, x, axes);

  order.insert(order.end(), axes.begin(), axes.end());
  const DType wide = widened(x.dtype());
  const Expr length = round_up(ceil_div(columns, parts), 16);
  const Value flat = reshape(permute(cast(x, wide), order), {rows, columns});
  const Value padded = pad(flat, {0, 0}, {0, length * parts - columns}, identity_of(op, wide));
  const Value partial = reduce(op, permute(reshape(padded, {rows, parts, length}), {1, 0, 2}), {2});
  return cast(reshape(reduce(op, partial, {0}), result), x.dtype());
}

/// Whether a product is run as a sum along rows: matrix times vector is bound by memory, and tensor cores and oneDNN
/// take only floats of 32 bits or fewer.
bool suits_rows(const Target& target, DType dtype, const node::Contract& kind, const Shape& sizes) {
  const auto at_most = [](const Expr& size, int64_t limit) { return size.constant() && size.offset() <= limit; };
  const bool splits = target.kind == DeviceKind::Cuda && dtype == DType::F32 && !kind.allows_tf32;
  const int64_t thin = splits ? 4 : 1;
  return !is_float(dtype) || dtype == DType::F64 || at_most(sizes[1], thin) || at_most(sizes[2], thin) ||
         at_most(sizes[3], 2);
}

std::optional<Value> legalize_product(const Target& target, const Node& node, Value a, Value b) {
  const auto& kind = std::get<node::Contract>(node.kind);
  const Shape left = a.shape();
  const auto axes = std::span(left);
  const Expr batch = product(axes.first(kind.batch_axes));
  const Expr m = product(axes.subspan(kind.batch_axes, axes.size() - kind.batch_axes - kind.summed_axes));
  const Expr n = product(std::span(node.shape).subspan(axes.size() - kind.summed_axes));
  const Expr k = product(axes.last(kind.summed_axes));
  if (!suits_rows(target, a.dtype(), kind, {batch, m, n, k})) return std::nullopt;
  const Value terms = reshape(cast(a, node.dtype), {batch, m, 1, k}) * reshape(cast(b, node.dtype), {batch, 1, n, k});
  return reshape(fold(target, ScalarOp::Add, terms, {3}), node.shape);
}

}  // namespace

Graph legalize(const Graph& graph, const Target& target) {
  const std::vector<bool> live = graph.live_nodes();
  std::vector<bool> is_attention(graph.size());
  for (const AttentionForm& form : fused_attentions(graph, target)) {
    is_attention[form.output] = true;
    for (const NodeId id : form.inner) is_attention[id] = true;
  }
  std::queue<bool> stays_whole;  // of each Contract and Reduce, in order
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!live[id] || !graph[id].is<node::Contract, node::Reduce>()) continue;
    // oneDNN has kernels for depthwise convolutions too.
    stays_whole.push(is_attention[id] || (target.kind == DeviceKind::Cpu && graph[id].is<node::Contract>() &&
                                          is_host_convolution(graph, id)));
  }
  return rewrite(graph, [&](Graph& result, const Node& node, std::span<const Value> operands) -> std::optional<Value> {
    const bool is_kept = node.is<node::Contract, node::Reduce>() && stays_whole.front();
    if (node.is<node::Contract, node::Reduce>()) stays_whole.pop();
    if (product(node.shape) == 0) return literal(result, int64_t{0}, node.dtype, node.shape);
    if (is_kept) return std::nullopt;
    if (const auto* kind = node.as<node::Reduce>()) return fold(target, kind->op, operands[0], kind->axes);
    if (node.is<node::Contract>()) return legalize_product(target, node, operands[0], operands[1]);
    if (node.is<node::Scatter>() && product(operands[1].shape()) == 0) return operands[0];
    if (const auto* kind = node.as<node::Gather>()) {
      result.require(operands[0].extent(kind->axis) - 1, "a tensor that is indexed not to be empty");
    } else if (!node.is<node::Literal, node::Iota, node::Map, node::View, node::Scan, node::Scatter>()) {
      throw UnsupportedError("Burnish has no kernel for {}", describe(node.kind));
    }
    return std::nullopt;
  });
}

}  // namespace burnish
