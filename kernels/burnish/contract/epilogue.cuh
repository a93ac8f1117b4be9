// From sums in registers to results in memory. Each warp works alone: it passes its 16 rows through shared memory a
// line at a time, so that they leave in whole lines while it goes on. The functor has:
//
//   Result, rows(), columns()
//   apply<N>(sums, batch, m, n)       N neighbouring results
//   prefetch(batch, m, n, leads)      of what apply will load; of what many rows share, only if `leads`
//   kPairs, kEven                     whether N may be 2, and whether every tile lies inside the result
//   outer(batch)                      for TmaWriter: the map's remaining coordinates
//   address(batch, m, n)              for ThreadWriter, which stores kWriteLanes neighbours at once
#pragma once

#include <burnish/contract/loaders.cuh>
#include <burnish/runs.cuh>

namespace burnish::contract {

inline constexpr int kWarpRows = 16;

struct Staging {
  Line lines[kWarpRows];
};

BURNISH_INLINE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

/// For a result that strides describe.
struct TmaWriter {
  const TensorMap* map;

  /// Returns once all but the last Pending buffers may be written again.
  template <int Pending>
  BURNISH_INLINE void wait() const {
    if (threadIdx.x % kWarp == 0) cute::tma_store_wait<Pending>();
    __syncwarp();
  }

  template <class Op>
  BURNISH_INLINE void write(const Op& op, Staging& staging, int batch, int m, int n) const {
    cute::tma_store_fence();
    __syncwarp();
    if (threadIdx.x % kWarp != 0) return;
    op.outer(batch)([&](auto... outer) { cute::SM90_TMA_STORE::copy(map, &staging, n, m, outer...); });
    cute::tma_store_arrive();
  }
};

/// For any other result.
struct ThreadWriter {
  template <int Pending>
  BURNISH_INLINE void wait() const {
    __syncwarp();
  }

  template <class Op>
  BURNISH_INLINE void write(const Op& op, Staging& staging, int batch, int m, int n) const {
    using Result = typename Op::Result;
    constexpr int N = Op::kWriteLanes;
    constexpr int kPieces = kPerLine<Result> / N;
    const u32 lane = threadIdx.x % kWarp;
    __syncwarp();
#pragma unroll 16
    for (int i = 0; i < kWarpRows * kPieces; i += kWarp) {
      const int row = i / kPieces + lane / kPieces;
      const int column = (i % kPieces + int(lane % kPieces)) * N;
      copy_if<N>(m + row < op.rows() && n + column < op.columns(), op.address(batch, m + row, n + column),
                 swizzled<Result>(staging.lines, row, column * sizeof(Result)));
    }
  }
};

template <class Op, class Writer>
struct Epilogue {
  using Result = typename Op::Result;

  Op op;
  Writer writer;
  u32 written = 0;

  /// Call before the products, so that finish() does not wait for memory line after line. A prefetch goes straight to
  /// L2, where requests for one line would queue, so only one warp's first tile `leads`.
  template <int Rows, int Columns>
  BURNISH_INLINE void prepare(const Tile& tile, bool leads) const {
    const int lane = threadIdx.x % kWarp;
    BURNISH_UNROLL for (int m = 0; m < Rows; m += 64) {
      BURNISH_UNROLL for (int n = 0; n < Columns; n += 64) {
        op.prefetch(tile.result_batch, min(tile.m + m + lane / 2, op.rows() - 1),
                    min(tile.n + n + lane % 2 * 32, op.columns() - 1), leads && m == 0 && lane < 2);
      }
    }
  }

  /// `tile.m` is this warp's first row.
  template <int Rows, int Columns, int Depth>
  BURNISH_INLINE void finish(const f32* sums, const Tile& tile, Staging (&ring)[Depth]) {
    const int row = threadIdx.x % kWarp / 4;
    const int column = threadIdx.x % 4 * 2;
    // In this order, what the blocks share of a line's columns is soon done with.
    BURNISH_UNROLL for (int line = 0; line < Columns; line += kPerLine<Result>) {
      BURNISH_UNROLL for (int block = 0; block < Rows / 64; ++block) {
        const int m = tile.m + block * 64;
        if (!Op::kEven && (m >= op.rows() || tile.n + line >= op.columns())) continue;
        Staging& staging = ring[written++ % Depth];
        writer.template wait<Depth - 1>();
        BURNISH_UNROLL for (int across = 0; across < kPerLine<Result>; across += 8) {
          BURNISH_UNROLL for (int down = 0; down < kWarpRows; down += 8) {
            const f32* pair = sums + (block * Columns + line + across) / 2 + down / 4;
            store(swizzled<Result>(staging.lines, row + down, (across + column) * sizeof(Result)),
                  pack<Result>(apply(pair, tile.result_batch, m + row + down, tile.n + line + across + column)));
          }
        }
        writer.write(op, staging, tile.result_batch, m, tile.n + line);
      }
    }
  }

  /// Shared memory must outlive the last copy out of it.
  BURNISH_INLINE void drain() const { writer.template wait<0>(); }

 private:
  /// Positions outside the result are moved inside, so that the functor's loads are safe. No writer keeps them.
  BURNISH_INLINE auto apply(const f32* pair, int batch, int m, int n) const {
    const auto inside = [](int position, int last) { return Op::kEven ? position : min(position, last); };
    m = inside(m, op.rows() - 1);
    if constexpr (Op::kPairs) {
      return op.template apply<2>({pair[0], pair[1]}, batch, m, inside(n, op.columns() - 2));
    } else {
      return Lanes<Wide<Result>, 2>{op.template apply<1>({pair[0]}, batch, m, inside(n, op.columns() - 1))[0],
                                    op.template apply<1>({pair[1]}, batch, m, inside(n + 1, op.columns() - 1))[0]};
    }
  }
};

}  // namespace burnish::contract
