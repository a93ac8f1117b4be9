#pragma once

// A Fourier adapter's passes, as graphs over any number of tokens.
//
// Expert e has a spectrum S that holds its coefficients and their conjugates, and changes the layer's weight by
// gain * ifft2(S), orthonormal and real. A token takes the changes of its top_k experts, each times its gate.

#include "graph/graph.hpp"

namespace burnish::fourier {

struct Adapter {
  int64_t in_features = 0;
  int64_t out_features = 0;
  int64_t experts = 1;
  int64_t top_k = 1;
  int64_t coefficients = 1;      // of each expert
  int64_t band_frequencies = 1;  // the sizes of its Support
  int64_t out_frequencies = 1;
  double scale = 1;
  DType dtype = DType::F32;  // of the activations
  DType parameter_dtype = DType::F32;
  bool allows_tf32 = false;
};

/// Takes x [token, in] and the frozen layer's output [token, out]; the coefficients [expert, coefficient, 2]; the
/// router [expert, expert + 1], whose last column is a bias; and a Support's three tables.
/// Gives the adapted output, the gates [token, expert], and more that the backward pass needs.
Graph forward_graph(const Adapter& adapter);

/// Takes the output's gradient, the router, the places, and the forward pass's outputs after the first.
/// Gives the gradients of the coefficients, the router and, if asked, x. The router's alone includes that of the
/// balance loss, times `balance`.
Graph backward_graph(const Adapter& adapter, double balance, bool reaches_input);

/// Takes the coefficients and a Support's three tables. Gives the sum of all experts' weight changes, [out, in].
Graph weight_change_graph(const Adapter& adapter);

}  // namespace burnish::fourier
