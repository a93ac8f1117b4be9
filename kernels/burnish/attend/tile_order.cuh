#pragma once

#include <burnish/types.hpp>

namespace burnish::attend {

inline constexpr int kGroupQueries = 64;

/// Queries from `m` on, and the blocks of keys that they meet. There is always at least one.
struct Tile {
  int batch, m;
  int first_block, end_block;
  bool is_idle;      // its part of a split has no keys, so its one block is only there to be masked
  int result_batch;  // differs from `batch` when the keys are split
};

/// Deals tiles to the blocks in turn, a batch's together, so that they share its keys in L2. With S::kPairsTiles a
/// block takes a late tile and then its mirror image, which under a causal mask makes all pieces of work equal. With
/// S::kEndsOnTile the warpgroups that are left over stand before the first query, where they meet the fewest keys.
template <class S, class Score>
struct QueryOrder {
  const Score& score;

  template <class Visit>
  BURNISH_INLINE void for_each(const Visit& visit) const {
    const u32 down = (score.queries() + S::kTileM - 1) / S::kTileM;
    const u32 pieces = S::kPairsTiles ? (down + 1) / 2 : down;
    const int spare = S::kEndsOnTile ? (down * S::kTileM - score.queries()) / kGroupQueries * kGroupQueries : 0;
#pragma unroll 1
    for (u32 work = blockIdx.x; work < S::kSplits * score.batches() * pieces; work += gridDim.x) {
      const int early = work % pieces - down % 2;  // of an odd number, the last tile goes alone
#pragma unroll 1
      for (int row = down - 1 - work % pieces;; row = early) {
        visit(tile_at(work / pieces, row * S::kTileM - spare));
        if (!S::kPairsTiles || row == early || early < 0) break;
      }
    }
  }

 private:
  BURNISH_INLINE Tile tile_at(u32 result_batch, int m) const {
    const auto block_of = [&](int key) { return u32(max(min(key, score.keys() - 1), 0)) / S::kTileN; };
    const u32 first = block_of(score.first_key(m));
    const u32 count = max(block_of(score.last_key(min(m + S::kTileM, score.queries()) - 1)), first) + 1 - first;
    const u32 split = S::kSplits == 1 ? 0 : result_batch / score.batches();
    const auto start_of = [&](u32 part) {
      return int(first + part * (count / S::kSplits) + part * (count % S::kSplits) / S::kSplits);
    };
    const bool is_idle = S::kSplits > 1 && start_of(split) == start_of(split + 1);
    return {.batch = int(result_batch - split * score.batches()),
            .m = m,
            .first_block = start_of(split),
            .end_block = start_of(split + 1) + is_idle,
            .is_idle = is_idle,
            .result_batch = int(result_batch)};
  }
};

}  // namespace burnish::attend
