#include "cost/pipeline.hpp"

#include <algorithm>
#include <cmath>

namespace burnish {
namespace {

// Hopper's rates, in bytes per cycle.
constexpr double kIntoProcessor = 56;
constexpr double kOutOfCache = 5300;
constexpr double kOutOfMemory = 1700;
constexpr double kLineBytes = 128;
constexpr double kSumsPerCycle = 32;  // for one step

constexpr double kUnsharedStepCycles = 400;  // at least, where no other tile has brought an operand into L2
constexpr double kSecondLaunchCycles = 5000;

double ceil_ratio(int64_t a, int64_t b) { return std::ceil(static_cast<double>(a) / static_cast<double>(b)); }

}  // namespace

double estimate_cycles(const PipelinedProduct& product, const Tiling& tiling, const Target& target) {
  const auto [tile_m, tile_n, cluster_m, cluster_n, splits, takes_turns] = tiling;
  const auto batches = static_cast<double>(product.batches);
  const auto m = static_cast<double>(product.m);
  const auto n = static_cast<double>(product.n);
  const double tiles = batches * splits * ceil_ratio(product.m, int64_t{tile_m} * cluster_m) * cluster_m *
                       ceil_ratio(product.n, int64_t{tile_n} * cluster_n) * cluster_n;
  const double busy = std::min<double>(tiles, target.processors);

  // A narrow instruction reads its left operand from shared memory more often, and a small tile fetches more for each
  // product. Both cost power, and so clock rate, even when they are not the limit.
  const double rows = std::min<double>(tile_m, m);
  const double columns = std::min<double>(tile_n, n);
  const double fetched = (rows / cluster_n + columns / cluster_m) * kLineBytes;
  const double multiply = tile_m * tile_n / kSumsPerCycle * (1 + 8.0 / tile_n) + fetched / 600;
  const double step = std::max({multiply, (rows + columns) * kLineBytes / kIntoProcessor, fetched * busy / kOutOfCache,
                                m <= tile_m || n <= tile_n ? kUnsharedStepCycles : 0});
  const double shallow_ring = tile_m + tile_n > 384 ? 1.04 : 1;  // only three stages fit
  const double main_loop = shallow_ring * step * ceil_ratio(product.steps, splits);

  const int result_bytes = splits > 1 ? 4 : product.result_bytes;
  const double waits = product.epilogue_loads && splits == 1 ? 1.6 : 1;
  const double epilogue = 300 + waits * rows * columns * result_bytes / (takes_turns ? 32 : 48);
  const double tile = takes_turns ? std::max(1.07 * main_loop, (main_loop + epilogue) / 2) : main_loop + epilogue;
  const double compute = (std::ceil(tiles / target.processors) - 1) * tile + main_loop + epilogue;

  // Parts of k that several tiles read do not always meet in L2, and a product that only writes is quickest in long
  // rows.
  const double reads = (m + n) * static_cast<double>(product.steps) * kLineBytes;
  const double rereads =
      splits > 1 ? (m * ceil_ratio(product.n, tile_n) + n * ceil_ratio(product.m, tile_m)) / (m + n) - 1 : 0;
  const double writes = m * n * result_bytes * (product.steps == 1 ? 1 + 0.2 * std::min(rows / columns, 1.0) : 1);
  const double memory =
      batches * (reads * (1 + 0.2 * rereads) + writes) / kOutOfMemory * (cluster_m * cluster_n > 1 ? 1.01 : 1);
  const double adding_parts = splits > 1 ? kSecondLaunchCycles + 2 * splits * batches * m * n * 4 / kOutOfMemory : 0;
  const double starting_cluster = cluster_m * cluster_n > 1 ? 600 : 0;
  return std::max(compute, memory) + 0.13 * std::min(compute, memory) + adding_parts + starting_cluster;
}

}  // namespace burnish
