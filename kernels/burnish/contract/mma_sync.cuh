// Products on any GPU from sm_80 on: each warp loads its operands into registers and multiplies at once.
// wgmma.cuh explains the members.
#pragma once

#include <burnish/contract/stage.cuh>
#include <cute/arch/copy_sm75.hpp>
#include <cute/arch/mma_sm80.hpp>

namespace burnish::contract {

BURNISH_INLINE void begin_products() {}
/// One lane then releases a stage for its whole warp.
BURNISH_INLINE void commit_products() { __syncwarp(); }
template <int Pending>
BURNISH_INLINE void await_products() {}

template <class T, int Rows, int Columns, Major MajorA, Major MajorB>
class Multiplier {
  static constexpr int kAtomDepth = 32 / sizeof(T);
  using Atom = If<kSame<T, bf16>, cute::SM80_16x8x16_F32BF16BF16F32_TN,
                  If<kSame<T, f16>, cute::SM80_16x8x16_F32F16F16F32_TN, cute::SM80_16x8x8_F32TF32TF32F32_TN>>;

  /// 16 rows by one atom of k: (rows 0 to 7, rows 8 to 15) for the first half of k, and then for the second.
  using Fragment = Lanes<u32, 4>;

  template <Major Order>
  static BURNISH_INLINE Fragment fragment(Line* tile, int row, int atom) {
    const int line = threadIdx.x % 8, down = threadIdx.x & 8, half = threadIdx.x / 16 % 2;
    Fragment f;
    if constexpr (Order == Major::K) {
      const auto* from = swizzled<cute::uint128_t>(tile + row, down + line, atom * 32 + half * 16);
      cute::SM75_U32x4_LDSM_N::copy(*from, f[0], f[1], f[2], f[3]);
    } else {
      const auto* from =
          swizzled<cute::uint128_t>(tile + row / 64 * 64 + atom * 16, half * 8 + line, (row % 64 + down) * 2);
      cute::SM75_U16x8_LDSM_T::copy(*from, f[0], f[1], f[2], f[3]);
    }
    if constexpr (!Half<T>) {
      BURNISH_UNROLL for (u32& word : f.values) asm("cvt.rna.tf32.f32 %0, %0;" : "+r"(word));  // not to truncate
    }
    return f;
  }

  /// `a` has a fragment for each block of 64 rows.
  BURNISH_INLINE void add(f32* sums, const u32* a, u32 b_lines, int atom) const {
    BURNISH_UNROLL for (int column = 0; column < Columns; column += 16) {
      const Fragment b = fragment<MajorB>(b_ + b_lines, column, atom);
      BURNISH_UNROLL for (int i = 0; i < Rows / 64 * 2; ++i) {
        const u32* own = a + i / 2 * 4;
        f32* s = sums + (i / 2 * Columns + column) / 2 + i % 2 * 4;
        Atom::fma(s[0], s[1], s[2], s[3], own[0], own[1], own[2], own[3], b[i % 2], b[i % 2 + 2], s[0], s[1], s[2],
                  s[3]);
      }
    }
  }

  Line *a_, *b_;

 public:
  static constexpr int kSums = Rows * Columns / kGroupThreads;
  using Sums = f32[kSums];

  BURNISH_INLINE Multiplier(Line* a, Line* b) : a_(a), b_(b) {}

  static BURNISH_INLINE void fence(Sums&) {}

  BURNISH_INLINE void queue(Sums& sums, u32 a_lines, u32 b_lines, bool adds, int depth = kPerLine<T>) const {
    if (!adds) {
      BURNISH_UNROLL for (f32& sum : sums) sum = 0;
    }
    const int row = threadIdx.x / kWarp % kWarpsPerGroup * 16;
    BURNISH_UNROLL for (int atom = 0; atom < kPerLine<T> / kAtomDepth; ++atom) {
      if (atom * kAtomDepth >= depth) continue;
      Fragment a[Rows / 64];
      BURNISH_UNROLL for (int block = 0; block < Rows / 64; ++block) a[block] =
          fragment<MajorA>(a_ + a_lines + block * 64, row, atom);
      add(sums, a[0].values, b_lines, atom);
    }
  }

  BURNISH_INLINE void queue_held(Sums& sums, const u32* a, u32 b_lines) const {
    BURNISH_UNROLL for (int atom = 0; atom < kPerLine<T> / kAtomDepth; ++atom) add(sums, a + 4 * atom, b_lines, atom);
  }
};

}  // namespace burnish::contract
