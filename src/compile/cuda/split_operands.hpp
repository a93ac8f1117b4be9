#pragma once

#include "graph/graph.hpp"

namespace burnish {

/// A float32 is the sum of three bfloat16s.
inline constexpr int kSplitPieces = 3;

/// Turns (batch, rows, k) in float32 into bfloat16 pieces: each step of 64 along k becomes kSplitPieces steps, the
/// largest piece first.
Value split_operand(Value operand);

}  // namespace burnish
