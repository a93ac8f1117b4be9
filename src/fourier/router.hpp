#pragma once

// Which experts a token takes, judged by the energy that it has in their bands.

#include "graph/graph.hpp"

namespace burnish::fourier {

/// Each is [token, expert].
struct Routing {
  Value energies;
  Value logits;
  Value probabilities;
  Value gates;  // about 1 for a chosen expert while the router is undecided, and 0 for the others
};

/// `bands` is [token, expert, parts of the spectrum], and `router` [expert, expert + 1].
Routing route(Value bands, Value router, int64_t top_k);

/// The gradient of the logits, given that of the gates. The derivative pass would go through the softmax's maximum
/// and quotient, in six launches for this one.
///
/// `balance` times the gradient of the Switch Transformer's balance loss is added. In that loss each token has a fixed
/// weight: how much its gates matter to the task's loss. So it keeps in proportion however the task's loss is scaled
/// or averaged, and padding counts for nothing.
Value logit_gradients(const Routing& routing, Value gate_gradients, double balance);

}  // namespace burnish::fourier
