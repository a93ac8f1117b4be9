// What every generated kernel calls.
#pragma once

#include <burnish/types.hpp>

namespace burnish {

#ifdef __CUDACC__
/// Waits until all earlier kernels have ended, and lets the next one be launched meanwhile, which hides that delay.
BURNISH_INLINE void follow_earlier_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}
#endif

/// Divisors are positive.
template <class Index>
struct IndexArithmetic {
  using Unsigned = If<sizeof(Index) == 4, u32, u64>;

  // For dividends that are known not to be negative, since unsigned division is the shorter.
  static BURNISH_INLINE Index quotient(Index a, Index b) { return Unsigned(a) / Unsigned(b); }
  static BURNISH_INLINE Index remainder(Index a, Index b) { return Unsigned(a) % Unsigned(b); }

  static BURNISH_INLINE Index floor_quotient(Index a, Index b) { return a < 0 ? ~quotient(~a, b) : quotient(a, b); }
  static BURNISH_INLINE Index floor_remainder(Index a, Index b) { return a - floor_quotient(a, b) * b; }
  static BURNISH_INLINE Index least(Index a, Index b) { return a < b ? a : b; }
  static BURNISH_INLINE Index greatest(Index a, Index b) { return a < b ? b : a; }

  /// An index that came from the data. One that is out of range is reported, and never used.
  static BURNISH_INLINE Index checked(i64 index, Index extent, i32* fault) {
    if (u64(index) < u64(extent)) return Index(index);
    *fault = 1;
    return 0;
  }
};

}  // namespace burnish
