// Element types, for CUDA and for the CPU. Nothing is included, because headers are most of a small kernel's compile
// time.
#pragma once

#ifdef __CUDACC__
#define BURNISH_INLINE __device__ __forceinline__
#define BURNISH_UNROLL _Pragma("unroll")
#else
#define BURNISH_INLINE __attribute__((always_inline)) inline
#define BURNISH_UNROLL
#endif

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define BURNISH_HOPPER 1
#else
#define BURNISH_HOPPER 0
#endif

namespace burnish {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using f32 = float;
using f64 = double;

// Halves are only stored. In registers they are floats that have been rounded.
struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};

template <class A, class B>
inline constexpr bool kSame = false;
template <class A>
inline constexpr bool kSame<A, A> = true;

template <class T>
concept Half = kSame<T, f16> || kSame<T, bf16>;
template <class T>
concept Real = kSame<T, f32> || kSame<T, f64>;

template <bool Condition, class Then, class Else>
struct Conditional {
  using Type = Then;
};
template <class Then, class Else>
struct Conditional<false, Then, Else> {
  using Type = Else;
};
template <bool Condition, class Then, class Else>
using If = typename Conditional<Condition, Then, Else>::Type;

/// The type in which a T is computed.
template <class T>
using Wide = If<Half<T>, f32, T>;

template <class To, class From>
BURNISH_INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
#ifdef __CUDACC__
  memcpy(&to, &from, sizeof(To));
#else
  __builtin_memcpy(&to, &from, sizeof(To));
#endif
  return to;
}

template <class T>
BURNISH_INLINE Wide<T> widen(T x) {
  if constexpr (kSame<T, bf16>) {
    return bit_cast<f32>(u32{x.bits} << 16);
  } else if constexpr (kSame<T, f16>) {
#ifdef __CUDACC__
    f32 wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
#else
    return bit_cast<_Float16>(x);
#endif
  } else {
    return x;
  }
}

#ifdef __CUDACC__
/// Two halves in one word, by one instruction.
template <Half T>
BURNISH_INLINE u32 narrow_pair(f32 low, f32 high) {
  u32 pair;
  if constexpr (kSame<T, bf16>) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}
#endif

/// Rounds to nearest, ties to even.
template <class T>
BURNISH_INLINE T narrow(Wide<T> x) {
  if constexpr (!Half<T>) {
    return x;
#ifdef __CUDACC__
  } else {
    // The paired conversion runs at four times the rate of the single one.
    return {static_cast<u16>(narrow_pair<T>(x, 0))};
#else
  } else if constexpr (kSame<T, f16>) {
    return bit_cast<f16>(static_cast<_Float16>(x));
  } else {
    const u32 bits = bit_cast<u32>(x);
    return {static_cast<u16>(x != x ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
#endif
  }
}

template <Half T>
BURNISH_INLINE f32 round_to(f32 x) {
#ifdef __CUDACC__
  if constexpr (kSame<T, bf16>) return bit_cast<f32>(narrow_pair<T>(0, x));
#endif
  return widen(narrow<T>(x));
}

}  // namespace burnish
