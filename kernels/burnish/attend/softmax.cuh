// A softmax that meets its rows a block at a time. The Score functor has:
//
//   batches(), queries(), keys()
//   first_key(m), last_key(m)     query m sees no keys outside these, which never decrease with m
//   kHasWindow                    whether first_key may be positive
//   kIsScaling, kScale            whether, for the keys that it sees, a score is just the product times kScale
//   apply<N>(sums, batch, m, n)   otherwise, N neighbouring scores. kPairs says whether N may be 2
//   kZeroesBlindRows              whether a query that sees no key gives zeros, not NaN
//   weight(batch, m)              for split keys: where to leave a part's peak, and then its total
#pragma once

#include <burnish/attend/tile_order.cuh>
#include <burnish/quick.cuh>
#include <burnish/ring.cuh>
#include <burnish/rows/team.cuh>

namespace burnish::attend {

/// A thread has two rows, 8 apart, and of each 8 columns two: element i is in row i / 2 % 2.
template <class S, class Score>
class RunningSoftmax {
  static constexpr int kCount = kGroupQueries * S::kTileN / kGroupThreads;
  static constexpr int kThreadsPerRow = 4;
  // Scaled scores are powers of two at once. Others may be so large that only their differences can be scaled.
  static constexpr f32 kToPeak = Score::kIsScaling ? Score::kScale * quick::kLog2E : 1;
  static constexpr f32 kToPower = Score::kIsScaling ? 1 : quick::kLog2E;
  // A peak follows its row's maximum only when that is 2^8 times higher, so the sums seldom need rescaling.
  static constexpr f32 kSlack = 8 / kToPower;

  static BURNISH_INLINE f32 lowest() { return bit_cast<f32>(0xff800000U); }
  static BURNISH_INLINE int row_of(int i) { return i / 2 % 2; }
  static BURNISH_INLINE int column_of(int i) { return i / 4 * 8 + i % 2; }

  const Score& score_;
  const Tile& tile_;
  int m_;                       // this thread's first row
  int first_open_, last_open_;  // every query of the warpgroup sees these keys
  f32 peaks_[2] = {lowest(), lowest()};
  f32 totals_[2] = {0, 0};  // of this thread's columns
  f32 factors_[2];          // by which the last block shrank all before it

  BURNISH_INLINE int query(int m) const { return min(S::kEndsOnTile ? max(m, 0) : m, score_.queries() - 1); }
  BURNISH_INLINE int last_key(int m) const {
    return tile_.is_idle ? -1 : min(score_.last_key(query(m)), score_.keys() - 1);
  }

  BURNISH_INLINE void apply_hook(Lanes<f32, kCount>& scores, int n) const {
    constexpr int N = Score::kPairs ? 2 : 1;
    BURNISH_UNROLL for (int i = 0; i < kCount; i += N) {
      Lanes<f32, N> sums;
      BURNISH_UNROLL for (int lane = 0; lane < N; ++lane) sums[lane] = scores[i + lane];
      const int key = score_.keys() % S::kTileN == 0 ? n + column_of(i) : min(n + column_of(i), score_.keys() - N);
      const auto results = score_.template apply<N>(sums, tile_.batch, query(m_ + 8 * row_of(i)), key);
      BURNISH_UNROLL for (int lane = 0; lane < N; ++lane) scores[i + lane] = results[lane];
    }
  }

  BURNISH_INLINE void hide_unseen(Lanes<f32, kCount>& scores, int n) const {
    BURNISH_UNROLL for (int i = 0; i < kCount; ++i) {
      const int m = m_ + 8 * row_of(i);
      const bool is_early = Score::kHasWindow && column_of(i) < score_.first_key(query(m)) - n;
      if (is_early || column_of(i) > last_key(m) - n) scores[i] = lowest();
    }
  }

 public:
  /// `m` is the warpgroup's first query.
  BURNISH_INLINE RunningSoftmax(const Score& score, const Tile& tile, int m)
      : score_(score),
        tile_(tile),
        m_(m + threadIdx.x / kWarp % kWarpsPerGroup * 16 + threadIdx.x % kWarp / kThreadsPerRow),
        first_open_(score.first_key(query(m + kGroupQueries - 1))),
        last_open_(last_key(m)) {}

  /// Turns the products with the keys from `n` on into weights, which are not yet divided by their total.
  BURNISH_INLINE void weigh(Lanes<f32, kCount>& scores, int n) {
    const int own_n = n + threadIdx.x % kThreadsPerRow * 2;
    if constexpr (!Score::kIsScaling) apply_hook(scores, own_n);
    if ((Score::kHasWindow && n < first_open_) || n + S::kTileN - 1 > last_open_) hide_unseen(scores, own_n);

    // A NaN passes the maximum by, and spoils its row through its weight.
    const auto larger = [](f32 a, f32 b) { return fmaxf(a, b); };
    f32 highest[2] = {scores[0], scores[2]};
    BURNISH_UNROLL for (int i = 1; i < kCount; ++i) highest[row_of(i)] = larger(highest[row_of(i)], scores[i]);
    f32 offsets[2];
    BURNISH_UNROLL for (int row = 0; row < 2; ++row) {
      const f32 peak = __fmul_rn(rows::fold_warp<1, kThreadsPerRow>(highest[row], larger), kToPeak);
      const bool rises = peak - peaks_[row] > kSlack;
      factors_[row] = rises ? quick::exp2((peaks_[row] - peak) * kToPower) : 1;
      if (rises) peaks_[row] = peak;
      totals_[row] *= factors_[row];
      offsets[row] = peaks_[row] == lowest() ? 0 : peaks_[row];
    }
    BURNISH_UNROLL for (int i = 0; i < kCount; ++i) {
      scores[i] = quick::exp2(fmaf(scores[i], kToPeak, -offsets[row_of(i)]) * kToPower);
      totals_[row_of(i)] += scores[i];
    }
  }

  /// Brings sums of earlier blocks to the scale of the last one weighed.
  template <int N>
  BURNISH_INLINE void catch_up(f32 (&sums)[N]) const {
    if (__all_sync(rows::kWholeWarp, factors_[0] == 1 && factors_[1] == 1)) return;
    BURNISH_UNROLL for (int i = 0; i < N; ++i) sums[i] *= factors_[row_of(i)];
  }

  template <int N>
  BURNISH_INLINE void finish(f32 (&sums)[N]) {
    BURNISH_UNROLL for (int row = 0; row < 2; ++row) {
      const f32 total = rows::fold_warp<1, kThreadsPerRow>(totals_[row], [](f32 a, f32 b) { return a + b; });
      factors_[row] = total == 0 && (Score::kZeroesBlindRows || S::kSplits > 1) ? 0 : quick::reciprocal(total);
      if constexpr (S::kSplits > 1) {
        // They are kept apart, since a peak of -1e9, from a mask, would swallow the total's logarithm.
        const f32 peak = peaks_[row] * (Score::kIsScaling ? quick::kLn2 : 1);
        const int place = threadIdx.x % kThreadsPerRow;
        if (m_ + 8 * row < score_.queries() && place < 2)
          score_.weight(tile_.result_batch, m_ + 8 * row)[place] = place == 0 ? peak : total;
      }
    }
    BURNISH_UNROLL for (int i = 0; i < N; ++i) sums[i] *= factors_[row_of(i)];
  }
};

}  // namespace burnish::attend
