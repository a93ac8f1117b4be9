#pragma once

#include <burnish/contract/stage.cuh>
#include <cute/arch/cluster_sm90.hpp>

namespace burnish::contract {

/// Deals the tiles of a batched product to the clusters in turn. They are walked in bands of S::kBand clusters' rows,
/// so that the tiles in flight share their operands in L2. With S::kSplits > 1, each part of k is a batch of the
/// result.
template <class S>
class BandedOrder {
  u32 batches_, down_, across_, steps_;

  static BURNISH_INLINE u32 count(u32 extent, u32 step) { return (extent + step - 1) / step; }
  static BURNISH_INLINE u32 work_of(int turn) {
    return blockIdx.x / kClusterSize<S> + turn * (gridDim.x / kClusterSize<S>);
  }

 public:
  BURNISH_INLINE BandedOrder(u32 batches, u32 m, u32 n, u32 k)
      : batches_(batches),
        down_(count(m, S::kTileM * S::kClusterM)),
        across_(count(n, S::kTileN * S::kClusterN)),
        steps_(count(k, kPerLine<typename S::Element> * S::kPieces)) {}

  BURNISH_INLINE bool has(int turn) const { return work_of(turn) < S::kSplits * batches_ * down_ * across_; }

  BURNISH_INLINE Tile operator[](int turn) const {
    const u32 result_batch = work_of(turn) / (down_ * across_);
    const u32 in_batch = work_of(turn) % (down_ * across_);
    const u32 band = in_batch / (S::kBand * across_);
    const u32 in_band = in_batch % (S::kBand * across_);
    const u32 height = min(down_ - band * S::kBand, u32(S::kBand));
    const u32 row = band * S::kBand + in_band % height;
    // Every other band runs backwards, and so starts on the columns that are still in L2.
    const u32 column = band % 2 == 0 ? in_band / height : across_ - 1 - in_band / height;

    const u32 rank = blockIdx.x % kClusterSize<S>;
    const u32 split = S::kSplits == 1 ? 0 : result_batch / batches_;
    const auto start_of = [&](u32 part) {
      return (part * (steps_ / S::kSplits) + min(part, steps_ % S::kSplits)) * S::kPieces;
    };
    return {.batch = int(result_batch - split * batches_),
            .m = int((row * S::kClusterM + rank % S::kClusterM) * S::kTileM),
            .n = int((column * S::kClusterN + rank / S::kClusterM) * S::kTileN),
            .k = int(start_of(split)),
            .steps = int(start_of(split + 1) - start_of(split)),
            .result_batch = int(result_batch)};
  }
};

}  // namespace burnish::contract
