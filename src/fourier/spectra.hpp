#pragma once

// The spectral report: where weight changes have their energy, and which experts each task uses.

#include "base/report.hpp"
#include "graph/graph.hpp"

namespace burnish::fourier {

/// Takes a weight change, float32 [out, in]. Gives its energy in each of `bands` equal ranges of the input's
/// frequencies, the lowest first. They add up to the sum of its squares.
Graph band_energy_graph(int64_t out_features, int64_t in_features, int64_t bands);

/// For each layer's name, a number for each band or expert.
using ByLayer = std::vector<std::pair<std::string, std::vector<double>>>;

/// `choices` has, for each task, how many of its tokens took each expert.
Report spectral_report(const ByLayer& energies, const std::vector<std::pair<std::string, ByLayer>>& choices);

}  // namespace burnish::fourier
