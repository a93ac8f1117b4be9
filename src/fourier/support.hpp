#pragma once

// Where in a layer's spectrum its coefficients lie.

#include <cstdint>
#include <optional>
#include <vector>

namespace burnish::fourier {

struct SupportRequest {
  int64_t in_features = 0;
  int64_t out_features = 0;
  int64_t experts = 1;
  std::optional<int64_t> coefficients;  // of each expert; by default 256, or all that a band holds
  int64_t frequencies = 1;              // along each axis; doubled until the bands hold their coefficients
  bool random_bands = false;
  uint64_t seed = 0;
};

/// Coefficients lie on a grid of few frequencies, so that each transform is one thin product, which passes over the
/// activations once. No coefficient lies on another's conjugate.
struct Support {
  std::vector<std::vector<int64_t>> in_frequencies;  // [expert][equally many], each at most in_features / 2
  std::vector<int64_t> out_frequencies;
  /// [expert][coefficient]: position in out_frequencies * all in_frequencies + position among all in_frequencies.
  std::vector<std::vector<int64_t>> places;
};

/// The same on every machine. Throws InputError if the bands cannot hold that many coefficients.
Support draw_support(const SupportRequest& request);

/// A real signal's other frequencies are conjugates of the first so many.
inline int64_t distinct_frequencies(int64_t width) { return width / 2 + 1; }
inline bool is_own_conjugate(int64_t frequency, int64_t width) { return 2 * frequency % width == 0; }
/// The lowest frequency of a band, or one past the highest of all for `band` = `bands`.
inline int64_t band_start(int64_t band, int64_t bands, int64_t width) {
  return band * distinct_frequencies(width) / bands;
}

}  // namespace burnish::fourier
