#include "fourier/adapter.hpp"

#include <cmath>
#include <map>

#include "fourier/router.hpp"
#include "fourier/waves.hpp"
#include "graph/derivative.hpp"
#include "graph/ops/ops.hpp"

namespace burnish::fourier {
namespace {

struct Tables {
  Value in_frequencies, out_frequencies, places;
};

Value add_coefficients(Graph& graph, const Adapter& a) {
  return graph.add_input({"coefficients", a.parameter_dtype, {a.experts, a.coefficients, 2}});
}

Tables add_tables(Graph& graph, const Adapter& a) {
  return {graph.add_input({"in_frequencies", DType::I64, {a.experts, a.band_frequencies}}),
          graph.add_input({"out_frequencies", DType::I64, {a.out_frequencies}}),
          graph.add_input({"places", DType::I64, {a.experts, a.coefficients}})};
}

/// Coefficients of modulus 1 then add `scale` times a white input's amplitude to the output, whatever the widths and
/// their number. Adam moves each at the same pace, so one learning rate suits all layers.
double gain_of(const Adapter& a) {
  return a.scale * std::sqrt(static_cast<double>(a.out_features) / static_cast<double>(2 * a.top_k * a.coefficients));
}

/// The real matrix [2 * out frequencies, 2 * in frequencies] that takes X to conj(2 * gain * C X). The conjugate turns
/// taking the real part into a plain product with waves(), and the 2 stands for the mirrored half of the spectrum.
Value mixing_matrix(const Adapter& a, Value coefficients, Value places) {
  Graph& graph = *coefficients.graph;
  const Graph::Scope scope(graph, "mixing");
  const Expr rows = a.out_frequencies;
  const Expr columns = a.experts * a.band_frequencies;
  const Value listed = reshape(cast(coefficients, widened(a.dtype)), {a.experts * a.coefficients, 2});
  const Value empty = literal(graph, 0.0, listed.dtype(), {rows * columns, 2});
  const Value index = broadcast_to(reshape(places, {listed.extent(0), 1}), listed.shape());
  const Value grid = reshape(scatter(ScalarOp::Add, empty, 0, index, listed), {rows, 1, columns, 2});

  // Each coefficient becomes [[re, -im], [-im, -re]].
  const Value blocks = concat({grid, ops::flip(grid, {3})}, 1);
  const Value is_first =
      ops::equal(ops::positions(graph, blocks.shape(), 1) + ops::positions(graph, blocks.shape(), 3), 0);
  const Value factors = ops::where(is_first, literal(graph, 2 * gain_of(a), listed.dtype()), -2 * gain_of(a));
  return reshape(cast(blocks * factors, a.dtype), {rows * 2, columns * 2});
}

struct ForwardPass {
  Value x, coefficients, router, places;
  Value y;
  std::optional<Routing> routing;  // one expert needs none
  std::vector<Value> kept;         // for the backward pass, the gates first
};

ForwardPass add_forward(Graph& graph, const Adapter& a) {
  const Expr tokens = graph.add_symbol({"tokens"});
  const Value x = graph.add_input({"x", a.dtype, {tokens, a.in_features}});
  const Value frozen = graph.add_input({"frozen", a.dtype, {tokens, a.out_features}});
  const Value coefficients = add_coefficients(graph, a);
  const Value router = graph.add_input({"router", a.parameter_dtype, {a.experts, a.experts + 1}});
  const Tables tables = add_tables(graph, a);
  ForwardPass pass{x, coefficients, router, tables.places};

  const Value analysis = waves(tables.in_frequencies, a.in_features, a.dtype);
  Value spectrum = ops::linear(x, analysis, std::nullopt, a.allows_tf32);
  if (a.experts == 1) {
    pass.kept = {literal(graph, 1.0, widened(a.dtype), {tokens, 1})};
  } else {
    // An expert reads only its own band, so gating the spectrum lets all experts share one product.
    const Value bands = ops::widen(reshape(spectrum, {tokens, a.experts, 2 * a.band_frequencies}));
    const Routing& routing = pass.routing.emplace(route(bands, cast(router, bands.dtype()), a.top_k));
    pass.kept = {routing.gates, routing.energies, routing.probabilities, spectrum};
    spectrum = cast(reshape(bands * ops::unsqueeze(routing.gates, {2}), spectrum.shape()), a.dtype);
  }
  const Value mixing = mixing_matrix(a, coefficients, tables.places);
  const Value mixed = ops::linear(spectrum, mixing, std::nullopt, a.allows_tf32);
  const Value synthesis = waves(tables.out_frequencies, a.out_features, a.dtype);
  pass.y = ops::addmm(frozen, mixed, synthesis, 1, 1, a.allows_tf32);
  pass.kept.insert(pass.kept.end(), {spectrum, analysis, mixing, synthesis});
  return pass;
}

/// Copies what a node is computed from into `graph`, as far back as the nodes that `copies` already has.
Value copy_into(Graph& graph, Value original, std::map<NodeId, Value>& copies) {
  if (const auto known = copies.find(original.id); known != copies.end()) return known->second;
  std::vector<Value> operands;
  for (const NodeId id : original.node().operands) operands.push_back(copy_into(graph, {original.graph, id}, copies));
  return copies[original.id] = copy_node(graph, original.node(), operands);
}

/// Those of the coefficients, the router and x.
std::vector<Value> gradients_of(const ForwardPass& pass, const Seed& output, double balance) {
  if (!pass.routing) return gradients({&output, 1}, std::array{pass.coefficients, pass.router, pass.x});
  const Routing& routing = *pass.routing;
  const Value of_gates = gradients({&output, 1}, {&routing.gates, 1})[0];
  const Seed logits{routing.logits, logit_gradients(routing, of_gates, 0)};
  // Nothing flows through a source, so the way through the gates is not taken twice.
  const auto found = gradients(std::array{output, logits}, std::array{pass.coefficients, pass.x, routing.gates});
  const Seed balanced{routing.logits, logit_gradients(routing, of_gates, balance)};
  return {found[0], gradients({&balanced, 1}, {&pass.router, 1})[0], found[1]};
}

}  // namespace

Graph forward_graph(const Adapter& adapter) {
  Graph graph;
  const ForwardPass pass = add_forward(graph, adapter);
  graph.add_output("y", pass.y);
  for (const Value& value : pass.kept) graph.add_output("kept", value);
  return graph;
}

Graph backward_graph(const Adapter& adapter, double balance, bool reaches_input) {
  Graph joint;
  const ForwardPass pass = add_forward(joint, adapter);
  const Seed output{pass.y, joint.add_input({"gradient", pass.y.dtype(), pass.y.shape()})};
  std::vector<Value> results = gradients_of(pass, output, balance);
  if (!reaches_input) results.pop_back();

  Graph graph;
  graph.add_symbol(joint.symbols()[0]);
  std::map<NodeId, Value> copies;
  std::vector<Value> given = {output.gradient, pass.router, pass.places};
  given.insert(given.end(), pass.kept.begin(), pass.kept.end());
  for (const Value& value : given) copies[value.id] = graph.add_input({"given", value.dtype(), value.shape()});
  for (const Value& result : results) graph.add_output("gradient", copy_into(graph, result, copies));
  return graph;
}

Graph weight_change_graph(const Adapter& adapter) {
  Graph graph;
  const Value coefficients = add_coefficients(graph, adapter);
  const Tables tables = add_tables(graph, adapter);
  const Value synthesis = waves(tables.out_frequencies, adapter.out_features, adapter.dtype);
  const Value analysis = waves(tables.in_frequencies, adapter.in_features, adapter.dtype);
  const Value mixing = mixing_matrix(adapter, coefficients, tables.places);
  graph.add_output("change", ops::matmul(ops::transpose(synthesis, 0, 1), ops::matmul(mixing, analysis)));
  return graph;
}

}  // namespace burnish::fourier
