#include "graph/convolution_form.hpp"

#include <algorithm>

#include "graph/ops/layout.hpp"
#include "graph/primitives.hpp"

namespace burnish {
namespace {

constexpr int kMostViews = 2;  // between a contraction and its result

/// Reads an axis's numbers off the index that it makes, by trying values. The caller checks them.
std::optional<WindowAxis> probe(const Expr& source, const Shape& shape, size_t output_axis, size_t tap_axis) {
  constexpr int64_t kFar = 720720;  // a multiple of every spread up to 16
  const auto at = [&](int64_t output, int64_t tap) {
    std::vector<int64_t> position(shape.size());
    position[output_axis] = output;
    position[tap_axis] = tap;
    return source.evaluate({}, position);
  };
  WindowAxis axis{shape[output_axis], shape[tap_axis]};
  const int64_t travel = at(kFar, 0) - at(0, 0);
  if (travel < 0) return std::nullopt;
  if (travel > 0) (travel >= kFar ? axis.stride : axis.spread) = std::max(travel, kFar) / std::min(travel, kFar);
  if (const int64_t dilation = at(0, axis.spread) - at(0, 0); dilation != 0) axis.dilation = dilation;
  int64_t first_step = 1;
  while (first_step < axis.spread && at(first_step, 0) == at(0, 0)) ++first_step;
  axis.offset = (at(0, 0) + 1) * axis.spread - first_step;
  return axis;
}

/// The node that shows a contraction's sums as `shape`, which is [image, channel, outputs...], by views alone.
std::optional<NodeId> find_result(const Graph& graph, NodeId contraction, const Shape& shape) {
  Index transposed = axis_variables(shape);
  Shape by_channel = shape;
  std::swap(transposed[0], transposed[1]);
  std::swap(by_channel[0], by_channel[1]);

  Expr position = flatten(axis_variables(graph[contraction].shape), graph[contraction].shape);
  for (NodeId last = contraction, id = contraction, views = 0; views <= kMostViews; last = id, ++views) {
    if (graph[id].shape == shape && position == flatten(transposed, by_channel)) return id;
    const auto shows_last = [&](const Node& node) {
      return node.is<node::View>() && node.operands == std::vector{last};
    };
    while (id < graph.size() && !shows_last(graph[id])) ++id;
    if (id == graph.size()) break;
    position = position.substitute(graph[id].as<node::View>()->pieces[0].index).recombined();
  }
  return std::nullopt;
}

bool has_symbols(const Graph& graph, const Expr& expr) {
  for (int id = 0; id < std::ssize(graph.symbols()); ++id) {
    if (expr.uses_symbol(id)) return true;
  }
  return false;
}

struct WindowView {
  Shape shape;  // [group, image, outputs..., channel of the group, taps...]
  node::View::Piece inside;
};

WindowView window_view(const Shape& input, int64_t groups, std::span<const WindowAxis> axes) {
  const Expr channels = input[1] / groups;
  Shape shape = {groups, input[0]};
  for (const WindowAxis& axis : axes) shape.push_back(axis.outputs);
  shape.push_back(channels);
  for (const WindowAxis& axis : axes) shape.push_back(axis.taps);

  const Index at = axis_variables(shape);
  node::View::Piece inside{{at[1], at[0] * channels + at[2 + axes.size()]}, {}};
  for (size_t i = 0; const WindowAxis& axis : axes) {
    const Expr place = at[2 + i] * axis.stride + at[3 + axes.size() + i] * axis.dilation + axis.offset;
    const Expr source = place / axis.spread;
    inside.index.push_back(source);
    if (axis.overhangs)
      inside.mask.insert(inside.mask.end(), {-(place % axis.spread), source, input[2 + i] - 1 - source});
    ++i;
  }
  std::erase_if(inside.mask, provably_nonnegative);
  return {std::move(shape), std::move(inside)};
}

Value windows_of(Value x, int64_t groups, std::span<const WindowAxis> axes) {
  auto [shape, inside] = window_view(x.shape(), groups, axes);
  return view({x, literal(*x.graph, 0, x.dtype())}, std::move(shape), {std::move(inside), {}});
}

/// Shows windows as [group, channel, taps..., image, outputs...]. One group has no axis.
WindowView by_tap(const Shape& windows) {
  const int channel = static_cast<int>(windows.size() + 1) / 2;
  ops::Axes order = ops::axis_range(1, static_cast<int>(windows.size()));
  std::ranges::rotate(order, order.begin() + channel - 1);
  if (windows[0] != 1) order.insert(order.begin(), 0);
  WindowView turned{{}, {Index(windows.size()), {}}};
  for (const int axis : order) {
    turned.inside.index[axis] = Expr::variable(static_cast<int>(turned.shape.size()), windows[axis]);
    turned.shape.push_back(windows[axis]);
  }
  return turned;
}

/// All that the node, if it is windows_of() something, says of its convolution.
std::optional<ConvolutionForm> match_windows(const Graph& graph, NodeId id, size_t spatial) {
  const Node& windows = graph[id];
  const auto* view = windows.as<node::View>();
  if (!view || view->pieces.size() > 2 || windows.shape.size() != 3 + 2 * spatial) return std::nullopt;
  if (view->pieces.size() == 2) {
    const auto* fill = graph[windows.operands[1]].as<node::Literal>();
    if (!fill || to_real(fill->value) != 0) return std::nullopt;
  }

  const Shape& input = graph[windows.operands[0]].shape;
  const auto is_constant = [](const Expr& size) { return size.constant().has_value(); };
  if (input.size() != 2 + spatial || !windows.shape[0].constant() ||
      !std::all_of(input.begin() + 1, input.end(), is_constant) ||
      !std::all_of(windows.shape.begin() + 2, windows.shape.end(), is_constant)) {
    return std::nullopt;
  }
  ConvolutionForm form{.input = windows.operands[0],
                       .groups = windows.shape[0].offset(),
                       .channels = windows.shape[2 + spatial].offset()};
  for (size_t i = 0; i < spatial; ++i) {
    const Expr& source = view->pieces[0].index[2 + i];
    const auto axis = has_symbols(graph, source) ? std::nullopt : probe(source, windows.shape, 2 + i, 3 + spatial + i);
    if (!axis) return std::nullopt;
    form.axes.push_back(*axis);
  }
  const WindowView rebuilt = window_view(input, form.groups, form.axes);
  return rebuilt.shape == windows.shape && rebuilt.inside == view->pieces[0] ? std::optional(form) : std::nullopt;
}

/// Whether its left operand is [group, filter, two or more summed axes...], where one group has no axis.
bool has_filters_on_left(const Graph& graph, NodeId contraction) {
  const auto& kind = std::get<node::Contract>(graph[contraction].kind);
  const Shape& left = graph[graph[contraction].operands[0]].shape;
  return kind.summed_axes >= 2 && kind.batch_axes <= 1 && std::ssize(left) == kind.batch_axes + 1 + kind.summed_axes &&
         left[kind.batch_axes].constant();
}

}  // namespace

Value convolution_sums(Value x, Value filters, std::span<const WindowAxis> axes, bool allows_tf32) {
  const int64_t groups = filters.extent(0).offset();
  const Value windows = windows_of(x, groups, axes);
  const node::Contract kind{groups > 1 ? 1 : 0, x.rank() - 1, allows_tf32};
  const Value sums = groups > 1 ? ops::merge_axes(contract(filters, windows, kind), 0, 2)
                                : contract(ops::squeeze(filters, {0}), ops::squeeze(windows, {0}), kind);
  return ops::transpose(sums, 0, 1);
}

Value filter_gradient_sums(Value x, Value gradient, int64_t groups, std::span<const WindowAxis> axes,
                           bool allows_tf32) {
  const Value windows = windows_of(x, groups, axes);
  auto [shape, turned] = by_tap(windows.shape());
  Value by_filter = ops::transpose(gradient, 0, 1);
  if (groups > 1)
    by_filter = reshape(by_filter, ops::spliced(by_filter.shape(), 0, 1, {groups, gradient.extent(1) / groups}));
  return contract(by_filter, view(windows, std::move(shape), std::move(turned.index)),
                  {groups > 1 ? 1 : 0, x.rank() - 1, allows_tf32});
}

std::optional<ConvolutionForm> match_convolution(const Graph& graph, NodeId contraction) {
  if (!has_filters_on_left(graph, contraction)) return std::nullopt;
  const auto& kind = std::get<node::Contract>(graph[contraction].kind);
  NodeId windows = graph[contraction].operands[1];
  if (kind.batch_axes == 0) {  // the axis of groups has been dropped
    Index dropped = axis_variables(graph[windows].shape);
    dropped.insert(dropped.begin(), 0);
    if (graph[windows].kind != NodeKind(node::View{{{dropped, {}}}})) return std::nullopt;
    windows = graph[windows].operands[0];
  }
  auto form = match_windows(graph, windows, kind.summed_axes - 1);
  if (!form) return std::nullopt;
  form->filters = graph[contraction].shape[kind.batch_axes].offset();
  Shape result = {graph[form->input].shape[0], form->groups * form->filters};
  for (const WindowAxis& axis : form->axes) result.push_back(axis.outputs);
  const auto found = find_result(graph, contraction, result);
  if (!found) return std::nullopt;
  form->result = *found;
  return form;
}

std::optional<ConvolutionForm> match_filter_gradient(const Graph& graph, NodeId contraction) {
  const auto& kind = std::get<node::Contract>(graph[contraction].kind);
  const Node& right = graph[graph[contraction].operands[1]];
  if (!has_filters_on_left(graph, contraction) || !right.is<node::View>()) return std::nullopt;
  auto form = match_windows(graph, right.operands[0], kind.summed_axes - 1);
  if (!form || kind.batch_axes != (form->groups > 1 ? 1 : 0)) return std::nullopt;
  const auto [shape, turned] = by_tap(graph[right.operands[0]].shape);
  if (right.shape != shape || right.kind != NodeKind(node::View{{turned}})) return std::nullopt;
  form->filters = graph[contraction].shape[kind.batch_axes].offset();
  form->result = contraction;
  return form;
}

std::optional<NodeId> convolution_under(const Graph& graph, NodeId id) {
  NodeId under = id;
  for (int views = 0; views < kMostViews && graph[under].is<node::View>(); ++views) under = graph[under].operands[0];
  const auto form = graph[under].is<node::Contract>() ? match_convolution(graph, under) : std::nullopt;
  return form && form->result == id ? std::optional(under) : std::nullopt;
}

}  // namespace burnish
