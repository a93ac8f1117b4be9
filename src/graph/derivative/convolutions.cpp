#include <algorithm>

#include "graph/convolution_form.hpp"
#include "graph/derivative/rules.hpp"
#include "graph/ops/layout.hpp"

namespace burnish::derivative {

Contribution through_convolution(const Step& step, NodeId contraction) {
  Graph& graph = *step.result.graph;
  const ConvolutionForm form = match_convolution(graph, contraction).value();
  const bool allows_tf32 = graph[contraction].as<node::Contract>()->allows_tf32;
  const Value x{&graph, form.input};
  const Value filters{&graph, graph[contraction].operands[0]};
  const Value g = cast(step.gradient, x.dtype());
  std::vector<WindowAxis> back;
  for (int axis = 2; const WindowAxis& each : form.axes) back.push_back(each.transposed(x.extent(axis++)));

  const auto swapped = [&](Value v, int64_t rows, int64_t columns) {
    const int first_tap = v.rank() - static_cast<int>(form.axes.size());
    return ops::transpose(reshape(v, ops::spliced(v.shape(), 0, first_tap, {form.groups, rows, columns})), 1, 2);
  };
  if (step.operand == 1)
    return {x, cast(convolution_sums(g, swapped(filters, form.filters, form.channels), back, allows_tf32), x.dtype())};

  // A transposed convolution's windows are mostly zeros, so the windows are taken of its gradient instead.
  const bool is_transposed = std::ranges::any_of(form.axes, &WindowAxis::is_transposed);
  const Value sums = cast(is_transposed ? filter_gradient_sums(g, x, form.groups, back, allows_tf32)
                                        : filter_gradient_sums(x, g, form.groups, form.axes, allows_tf32),
                          x.dtype());
  return {filters, reshape(is_transposed ? swapped(sums, form.channels, form.filters) : sums, filters.shape())};
}

}  // namespace burnish::derivative
