#pragma once

#include "plan/target.hpp"

namespace burnish {

/// A product as the tensor-core pipeline sees it.
struct PipelinedProduct {
  int64_t batches = 1, m = 1, n = 1;
  int64_t steps = 1;  // along k, of 128 bytes each
  int result_bytes = 2;
  bool epilogue_loads = false;  // such as a bias
};

/// How the pipeline cuts it up.
struct Tiling {
  int tile_m = 128, tile_n = 256;
  int cluster_m = 1, cluster_n = 1;
  int splits = 1;
  bool takes_turns = false;  // each consumer has whole tiles
};

/// Good for ranking tilings against each other, not as a prediction.
double estimate_cycles(const PipelinedProduct& product, const Tiling& tiling, const Target& target);

}  // namespace burnish
