// Shorter forms of the costly float32 operations, for values that are about to be rounded to 16 bits.
// Their relative error is under 1e-5, a fiftieth of float16's rounding, and they keep NaN and infinity.
// At copy speed a half has about 35 instructions to spend; the library's forms spend them on one call.
#pragma once

#include <burnish/scalar.hpp>

namespace burnish::quick {

inline constexpr f32 kLog2E = 1.44269504f;
inline constexpr f32 kLn2 = 0.693147181f;

BURNISH_INLINE f32 reciprocal(f32 a) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(a));
  return a;
}

BURNISH_INLINE f32 div(f32 a, f32 b) {
  // The hardware's reciprocal flushes at both ends of the range.
  const f32 scale = op::abs(b) > 0x1p126f ? 0.25f : op::abs(b) < 0x1p-126f ? 0x1p24f : 1.0f;
  return a * scale * reciprocal(b * scale);
}

/// Flushes a subnormal result to zero.
BURNISH_INLINE f32 exp2(f32 a) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(a));
  return a;
}

BURNISH_INLINE f32 exp(f32 a) {
  const f32 root = exp2(a * (kLog2E / 2));  // its square reaches subnormal results
  return root * root;
}

BURNISH_INLINE f32 expm1(f32 a) {
  return op::abs(a) < 0x1p-4f ? a * (1 + a * (0.5f + a * (1.0f / 6 + a * (1.0f / 24)))) : exp(a) - 1;
}

BURNISH_INLINE f32 log1p(f32 a) {
  f32 log2 = 1 + a;
  asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(log2));
  return op::abs(a) < 0x1p-4f ? a * (1 + a * (-0.5f + a * (1.0f / 3 + a * -0.25f))) : log2 * kLn2;
}

/// Where the result is under 0.001, its relative error rises to 0.001.
BURNISH_INLINE f32 erfc(f32 a) {
  // A minimax polynomial for its logarithm, as far as the result is a normal number.
  const f32 t = op::min(op::abs(a), 9.3f);
  f32 tail = 7.95700771e-7f;
  tail = tail * t - 3.18589518e-5f;
  tail = tail * t + 0.000547019241f;
  tail = tail * t - 0.00536055304f;
  tail = tail * t + 0.0340013392f;
  tail = tail * t - 0.152322143f;
  tail = tail * t - 0.917250574f;
  tail = tail * t - 1.62800872f;
  tail = exp2(tail * t);
  return a < 0 ? 2 - tail : tail;
}

}  // namespace burnish::quick

namespace burnish::rough {

/// For a divisor that is known to be far from both ends of the range.
BURNISH_INLINE f32 div(f32 a, f32 b) { return a * quick::reciprocal(b); }

/// For a result that is rounded to bfloat16, whose own error is four times this one's.
BURNISH_INLINE f32 tanh(f32 a) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(a));
  return a;
}

}  // namespace burnish::rough
