// How the threads that share a row combine their running values.
#pragma once

#include <burnish/rows/passes.hpp>

namespace burnish::rows {

inline constexpr u32 kWholeWarp = 0xffffffff;

/// The type that the shuffle instructions move a T in.
template <class T>
using Shuffled = If<(sizeof(T) < 4), i32, T>;

/// Folds the threads of a warp that differ only in the bits of their lane number from First up to, but not including,
/// End.
template <int First, int End, class T, class Fold>
BURNISH_INLINE T fold_warp(T value, Fold fold) {
  BURNISH_UNROLL for (int bit = First; bit < End && bit < kWarp; bit *= 2) {
    value = fold(value, T(__shfl_xor_sync(kWholeWarp, Shuffled<T>(value), bit)));
  }
  return value;
}

/// The blocks of a team that has only one. rows/cluster.cuh has the other kind.
struct OneBlock {
  static constexpr int kBlocks = 1;
  BURNISH_INLINE int rank() const { return 0; }
  template <class S, class Op>
  BURNISH_INLINE void prefetch(const Op&, typename Op::Index) const {}
  template <int Slot, class T, class Fold>
  BURNISH_INLINE T merge(T value, Fold) {
    return value;
  }
};

/// Size neighbouring threads in each of Blocks. Every thread of a block must call merge.
template <int Size, class Blocks>
struct Team {
  Blocks blocks;

  /// Each Slot has its own shared memory, so that one barrier a merge is enough.
  template <int Slot, class T, int N, class Fold>
  BURNISH_INLINE void merge(Lanes<T, N>& lanes, Fold fold) {
    T value = fold_warp<1, Size>(fold_lanes(lanes, fold), fold);
    if constexpr (Size > kWarp) {
      constexpr int kWarps = Size / kWarp;
      __shared__ T by_warp[kWarp];
      const int warp = threadIdx.x / kWarp;
      if (threadIdx.x % kWarp == 0) by_warp[warp] = value;
      __syncthreads();
      value = fold_warp<1, kWarps>(by_warp[warp / kWarps * kWarps + threadIdx.x % kWarps], fold);
    }
    lanes = splat<N>(blocks.template merge<Slot>(value, fold));
  }
};

}  // namespace burnish::rows
