// Products on Hopper: asynchronous, by a warpgroup, straight from shared memory.
#pragma once

#include <burnish/contract/stage.cuh>

namespace burnish::contract {

BURNISH_INLINE void begin_products() { cute::warpgroup_arrive(); }
BURNISH_INLINE void commit_products() { cute::warpgroup_commit_batch(); }
/// Returns once all but the last Pending batches have ended.
template <int Pending>
BURNISH_INLINE void await_products() {
  cute::warpgroup_wait<Pending>();
}

/// One warpgroup's product of Rows x Columns over one stage.
template <class T, int Rows, int Columns, Major MajorA, Major MajorB>
class Multiplier {
  static constexpr int kAtomRows = 64;
  static constexpr int kAtomDepth = 32 / sizeof(T);
  static constexpr int kSumsPerAtom = kAtomRows * Columns / kGroupThreads;
  static_assert(Rows % kAtomRows == 0 && Columns % 64 == 0 && Columns <= 256, "no instruction has this tile");
  static_assert(Half<T> || (MajorA == Major::K && MajorB == Major::K), "TF32 operands must be contiguous along k");

  using Element = If<kSame<T, bf16>, cute::bfloat16_t, If<kSame<T, f16>, cute::half_t, cute::tfloat32_t>>;
  using AtomShape = cute::Shape<cute::Int<kAtomRows>, cute::Int<Columns>, cute::Int<kAtomDepth>>;
  using Atom = decltype(cute::GMMA::ss_op_selector<Element, Element, f32, AtomShape, MajorA, MajorB>());

  /// Describes the first Extent x kAtomDepth of a tile, in the layout that Line states.
  template <Major Order, int Extent>
  static BURNISH_INLINE cute::GMMA::DescriptorIterator describe(Line* tile) {
    using namespace cute;
    using Depth = Int<kAtomDepth>;
    using AlongK = Layout<Shape<Int<Extent>, Depth>, Stride<Int<kPerLine<T>>, _1>>;
    using AlongRows = Layout<Shape<Shape<_64, Int<Extent / 64>>, Depth>, Stride<Stride<_1, Int<64 * 64>>, _64>>;
    const auto start = make_smem_ptr(reinterpret_cast<Element*>(tile), Swizzle<3, 4, 3>{});
    return {GMMA::make_gmma_desc<Order>(make_tensor(start, If<Order == Major::K, AlongK, AlongRows>{}))};
  }

  /// How far a descriptor, which counts 16 bytes, moves for so many lines and atoms along k.
  template <Major Order>
  static BURNISH_INLINE u32 distance(u32 lines, int atoms) {
    return (lines * sizeof(Line) + atoms * kAtomDepth * (Order == Major::K ? sizeof(T) : sizeof(Line))) / 16;
  }

  template <int... I>
  static BURNISH_INLINE void fma(u64 a, u64 b, f32* sums, bool adds, cute::int_sequence<I...>) {
    Atom::fma(a, b, sums[I]..., adds ? cute::GMMA::ScaleOut::One : cute::GMMA::ScaleOut::Zero);
  }

  template <int... I>
  static BURNISH_INLINE void fma(const u32* a, u64 b, f32* sums, cute::int_sequence<I...>) {
    using Held = decltype(cute::GMMA::rs_op_selector<Element, Element, f32, AtomShape, Major::K, MajorB>());
    Held::fma(a[0], a[1], a[2], a[3], b, sums[I]...);
  }

  cute::GMMA::DescriptorIterator a_, b_;

 public:
  /// (2 columns, 2 rows 8 apart, every 8th column, every 64th row), from row lane / 4 and column lane % 4 * 2.
  static constexpr int kSums = Rows / kAtomRows * kSumsPerAtom;
  using Sums = f32[kSums];

  BURNISH_INLINE Multiplier(Line* a, Line* b) : a_(describe<MajorA, kAtomRows>(a)), b_(describe<MajorB, Columns>(b)) {}

  /// Keeps the compiler from moving uses of the sums across the asynchronous products.
  static BURNISH_INLINE void fence(Sums& sums) {
    BURNISH_UNROLL for (f32& sum : sums) cute::warpgroup_fence_operand(sum);
  }

  /// Queues the products of the tiles that lie so many lines on, for the first `depth` of k. Calls go between
  /// begin_products() and commit_products().
  BURNISH_INLINE void queue(Sums& sums, u32 a_lines, u32 b_lines, bool adds, int depth = kPerLine<T>) const {
    BURNISH_UNROLL for (int k = 0; k < kPerLine<T> / kAtomDepth; ++k) {
      BURNISH_UNROLL for (int block = 0; block < Rows / kAtomRows; ++block) {
        if (k * kAtomDepth >= depth) continue;
        fma(a_[distance<MajorA>(a_lines + block * kAtomRows, k)], b_[distance<MajorB>(b_lines, k)],
            sums + block * kSumsPerAtom, adds || k > 0, cute::make_int_sequence<kSumsPerAtom>{});
      }
    }
  }

  /// Adds a product whose left side is in registers, as the packed sums of an earlier one.
  BURNISH_INLINE void queue_held(Sums& sums, const u32* a, u32 b_lines) const {
    BURNISH_UNROLL for (int k = 0; k < kPerLine<T> / kAtomDepth; ++k)
        fma(a + 4 * k, b_[distance<MajorB>(b_lines, k)], sums, cute::make_int_sequence<kSumsPerAtom>{});
  }
};

}  // namespace burnish::contract
