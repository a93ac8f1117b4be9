#include "fourier/waves.hpp"

#include <cmath>
#include <numbers>

#include "graph/ops/ops.hpp"

namespace burnish::fourier {

Value waves(Value frequencies, int64_t width, DType dtype) {
  Graph& graph = *frequencies.graph;
  const Graph::Scope scope(graph, "waves");
  // Every wave takes its values from one turn, so a layer keeps no matrix between calls, and no angle is large.
  const HostTensor turn = HostTensor::zeros(dtype, {2, width});
  const auto points = static_cast<double>(width);
  for (int64_t step = 0; step < width; ++step) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(step) / points;
    turn.set(step, std::cos(angle) / std::sqrt(points));
    turn.set(width + step, std::sin(angle) / std::sqrt(points));
  }
  const Expr count = product(frequencies.shape());
  const Shape shape = {count, 2, width};
  const Value steps = reshape(frequencies, {count, 1, 1}) * ops::positions(graph, shape, 2);
  const Value phases = map(ScalarOp::Rem, {steps, literal(graph, width, DType::I64)});
  return reshape(gather(broadcast_to(graph.add_weight("turn", turn), shape), 2, phases), {count * 2, width});
}

}  // namespace burnish::fourier
