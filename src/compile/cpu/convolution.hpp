#pragma once

#include "compile/lowering.hpp"

namespace burnish {

/// Whether oneDNN runs that Contract as a convolution, a transposed one, or the gradient of one's filters.
bool is_host_convolution(const Graph& graph, NodeId contraction);

/// Null if the region's product is no such convolution.
std::unique_ptr<Lowering> make_host_convolution_lowering(const Region& region, const Target& target);

}  // namespace burnish
