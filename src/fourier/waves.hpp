#pragma once

#include "graph/graph.hpp"

namespace burnish::fourier {

/// Rows of the orthonormal inverse DFT of `width` points: for each of `frequencies`, a cosine and then a sine.
Value waves(Value frequencies, int64_t width, DType dtype);

}  // namespace burnish::fourier
