#include "fourier/router.hpp"

#include "graph/ops/ops.hpp"

namespace burnish::fourier {

Routing route(Value bands, Value router, int64_t top_k) {
  constexpr double kSilence = 1e-6;  // keeps the logarithm of an empty band finite
  Graph& graph = *bands.graph;
  const Graph::Scope scope(graph, "router");
  const Expr experts = bands.extent(1);
  const Value energies = ops::squeeze(ops::mean(ops::square(bands), {2}), {2});
  // Logarithms, since a softmax then ignores how loud a token is. Too small a product for tensor cores.
  const Value features = pad(ops::log(energies + kSilence), {0, 0}, {0, 1}, 1.0);
  const Value logits = ops::squeeze(ops::sum(ops::unsqueeze(features, {1}) * router, {2}), {2});
  const Value probabilities = ops::softmax(logits, 1);

  const Value own = ops::unsqueeze(logits, {2});
  const Value rival = ops::unsqueeze(logits, {1});
  const Shape pairs = {experts, experts};
  const Value is_earlier = ops::less(ops::positions(graph, pairs, 1), ops::positions(graph, pairs, 0));
  const Value is_beaten = ops::where(is_earlier, ops::less_equal(own, rival), ops::less(own, rival));
  const Value places = ops::squeeze(ops::sum(cast(is_beaten, DType::F32), {2}), {2});
  const Value is_chosen = ops::less(places, static_cast<double>(top_k));
  const Value gates = ops::where(is_chosen, probabilities * ops::size_like(probabilities, experts), 0);
  return {energies, logits, probabilities, gates};
}

Value logit_gradients(const Routing& routing, Value gate_gradients, double balance) {
  const Graph::Scope scope(*routing.gates.graph, "router");
  // Of the logarithms of the probabilities, to which the gates are proportional.
  Value gradients = gate_gradients * routing.gates;
  if (balance != 0) {
    const Value weights = ops::sum(ops::abs(gate_gradients) * routing.gates, {1});
    const Value loads = ops::sum(ops::where(ops::equal(routing.gates, 0), 0, weights), {0});
    const Value total = ops::sum(loads, {1});
    const Value shares = loads / ops::where(ops::equal(total, 0), 1, total);
    const Value factor = ops::size_like(shares, shares.extent(1)) * balance;
    gradients = gradients + routing.probabilities * shares * weights * factor;
  }
  return gradients - routing.probabilities * ops::sum(gradients, {1});
}

}  // namespace burnish::fourier
