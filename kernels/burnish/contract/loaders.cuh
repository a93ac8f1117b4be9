// Loaders put one step of an operand into a stage, as zeros where it is out of range. The producer calls
// fill(lines, batch, row, step, leads, barrier), from all its threads if kByThreads and otherwise from the one that
// leads, and expects kCopiedBytes to be reported to the barrier by the copy engine.
#pragma once

#include <burnish/contract/stage.cuh>
#include <cute/arch/copy_sm90_tma.hpp>

namespace burnish::contract {

/// The arrivals that fill a stage.
template <bool ByThreads>
inline constexpr int kFillers = BURNISH_HOPPER + (ByThreads ? kGroupThreads : 0);

/// Calls fill(barrier), and sees to it that `full` completes once the stage is.
template <bool ByThreads, class Fill>
BURNISH_INLINE void fill_stage(Barrier& full, u32 copied_bytes, bool leads, const Fill& fill) {
  if constexpr (BURNISH_HOPPER) {
    if (leads) full.arrive_expecting(copied_bytes);
  }
  fill(&full.state);
  if constexpr (ByThreads) arrive_when_written(full);
}

struct alignas(64) TensorMap {
  u64 opaque[16];

  BURNISH_INLINE void prefetch() const {
    cute::prefetch_tma_descriptor(reinterpret_cast<const cute::TmaDescriptor*>(this));
  }
};

/// For an operand that strides describe. Sharers blocks of a cluster need the same tile; each fetches a share of its
/// boxes, of BoxLines lines, for all of them. Operand::outer(batch) gives the map's remaining coordinates.
template <class T, Major Order, int Lines, int BoxLines, int Sharers, class Operand>
struct TmaLoader {
  static_assert(Lines % (BoxLines * Sharers) == 0, "the boxes must be dealt out evenly");
  static constexpr Major kMajor = Order;
  static constexpr bool kByThreads = false;
  static constexpr u32 kCopiedBytes = Lines * sizeof(Line);

  Operand operand;
  const TensorMap* map;

  BURNISH_INLINE void prefetch() const { map->prefetch(); }

  BURNISH_INLINE void fill(Line* lines, int batch, int row, int step, bool leads, u64* barrier) const {
    if (!leads) return;
    constexpr auto kHint = uint64_t(cute::TMA::CacheHintSm90::EVICT_NORMAL);
    auto* const arrival = reinterpret_cast<uint64_t*>(barrier);
    BURNISH_UNROLL for (int box = 0; box < Lines / BoxLines; box += Sharers) {
      const int line = (box + blockIdx.x % Sharers) * BoxLines;
      const LineStart<Order> start(line);
      const int r = row + start.row;
      const int k = step * kPerLine<T> + start.k;
      const int x = Order == Major::K ? k : r;
      const int y = Order == Major::K ? r : k;
      operand.outer(batch)([&](auto... outer) {
        if constexpr (Sharers > 1) {
          cute::SM90_TMA_LOAD_MULTICAST::copy(map, arrival, (1 << Sharers) - 1, kHint, lines + line, x, y, outer...);
        } else {
          cute::SM90_TMA_LOAD::copy(map, arrival, kHint, lines + line, x, y, outer...);
        }
      });
    }
  }
};

/// For the windows of an image whose channels are innermost. A step is one line of channels at one tap, and
/// Operand::window(row, step) gives the map's coordinates and the tap's offsets.
template <int Lines, int Sharers, class Operand>
struct WindowLoader {
  static constexpr Major kMajor = Major::K;
  static constexpr bool kByThreads = false;
  static constexpr u32 kCopiedBytes = Lines * sizeof(Line);

  Operand operand;
  const TensorMap* map;

  BURNISH_INLINE void prefetch() const { map->prefetch(); }

  BURNISH_INLINE void fill(Line* lines, int, int row, int step, bool leads, u64* barrier) const {
    if (!leads) return;
    auto* const arrival = reinterpret_cast<uint64_t*>(barrier);
    const int line = blockIdx.x % Sharers * (Lines / Sharers);
    operand.window(row + line, step)([&](auto... place) {
      if constexpr (Sharers > 1) {
        cute::SM90_TMA_LOAD_IM2COL_MULTICAST::copy(map, arrival, (1 << Sharers) - 1, lines + line, place...);
      } else {
        cute::SM90_TMA_LOAD_IM2COL::copy(map, arrival, lines + line, place...);
      }
    });
  }
};

/// Without TMA, for an operand whose lines are aligned pieces of 16 bytes, in memory or all zero.
/// One is at Operand::address(batch, row, k) if Operand::has(batch, row, k), within Operand::rows() and depth().
template <class T, Major Order, int Lines, class Operand>
struct AsyncLoader {
  static constexpr Major kMajor = Order;
  static constexpr bool kByThreads = true;
  static constexpr u32 kCopiedBytes = 0;
  static constexpr int kLanes = 16 / sizeof(T);
  static constexpr int kThreadsPerLine = kPerLine<T> / kLanes;

  Operand operand;

  BURNISH_INLINE void prefetch() const {}

  BURNISH_INLINE void fill(Line* lines, int batch, int row, int step, bool, u64*) const {
    const int piece = threadIdx.x % kThreadsPerLine;
    BURNISH_UNROLL for (int first = 0; first < Lines; first += kGroupThreads / kThreadsPerLine) {
      const int line = first + threadIdx.x % kGroupThreads / kThreadsPerLine;
      const LineStart<Order> start(line);
      const int r = row + start.row + (Order == Major::K ? 0 : piece * kLanes);
      const int k = step * kPerLine<T> + start.k + (Order == Major::K ? piece * kLanes : 0);
      const T* from = operand.address(batch, r, k);
      const bool is_present = r < operand.rows() && k < operand.depth() && operand.has(batch, r, k);
      const int present = min(Order == Major::K ? operand.depth() - k : operand.rows() - r, kLanes);
      // With no bytes to read, the address is not used.
      asm volatile(
          "cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(swizzled<T>(lines, line, piece * 16))),
          "l"(from), "r"(is_present ? present * int(sizeof(T)) : 0)
          : "memory");
    }
  }
};

/// For any other operand, such as other windows, which so never exist in memory.
/// Operand::read<N>(batch, row, k) computes N neighbours of a line, within Operand::rows() and Operand::depth().
template <class T, Major Order, int Lines, class Operand>
struct GatherLoader {
  static constexpr Major kMajor = Order;
  static constexpr bool kByThreads = true;
  static constexpr u32 kCopiedBytes = 0;
  static constexpr int kLanes = 16 / sizeof(T);
  static constexpr int kThreadsPerLine = kPerLine<T> / kLanes;
  static constexpr int kLinesAtOnce = kGroupThreads / kThreadsPerLine;
  static constexpr int kInFlight = 2;

  Operand operand;

  BURNISH_INLINE void prefetch() const {}

  BURNISH_INLINE void fill(Line* lines, int batch, int row, int step, bool, u64*) const {
    const int piece = threadIdx.x % kThreadsPerLine;
#pragma unroll 1
    for (int first = threadIdx.x / kThreadsPerLine; first < Lines; first += kInFlight * kLinesAtOnce) {
      Lanes<f32, kLanes> values[kInFlight];
      BURNISH_UNROLL for (int i = 0; i < kInFlight; ++i) {
        const LineStart<Order> start(first + i * kLinesAtOnce);
        values[i] = read(batch, row + start.row + (Order == Major::K ? 0 : piece * kLanes),
                         step * kPerLine<T> + start.k + (Order == Major::K ? piece * kLanes : 0));
      }
      BURNISH_UNROLL for (int i = 0; i < kInFlight; ++i) {
        store(swizzled<T>(lines, first + i * kLinesAtOnce, piece * 16), pack<T>(values[i]));
      }
    }
  }

 private:
  BURNISH_INLINE Lanes<f32, kLanes> read(int batch, int row, int k) const {
    auto values = splat<kLanes>(0.0f);
    if (row >= operand.rows() || k >= operand.depth()) return values;
    const int present = Order == Major::K ? operand.depth() - k : operand.rows() - row;
    if (Operand::kWholeLanes || present >= kLanes) {
      values = operand.template read<kLanes>(batch, row, k);
    } else {
#pragma unroll 1
      for (int lane = present - 1; lane >= 0; --lane) {
        // Shifting keeps every index constant, and so the lanes in registers.
        BURNISH_UNROLL for (int i = kLanes - 1; i > 0; --i) values[i] = values[i - 1];
        values[0] =
            operand.template read<1>(batch, Order == Major::K ? row : row + lane, Order == Major::K ? k + lane : k)[0];
      }
    }
    if constexpr (!Half<T>) {
      // Tensor cores would truncate.
      BURNISH_UNROLL for (f32& value : values.values) value = f32(cute::tfloat32_t(value));
    }
    return values;
  }
};

}  // namespace burnish::contract
