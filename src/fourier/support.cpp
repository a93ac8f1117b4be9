#include "fourier/support.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "base/error.hpp"

namespace burnish::fourier {
namespace {

using Numbers = std::vector<int64_t>;

/// std::shuffle differs between standard libraries.
Numbers shuffled(Numbers numbers, std::mt19937_64& random) {
  for (size_t left = numbers.size(); left > 1; --left) std::swap(numbers[left - 1], numbers[random() % left]);
  return numbers;
}

Numbers counting(int64_t from, int64_t to) {
  Numbers numbers(to - from);
  std::iota(numbers.begin(), numbers.end(), from);
  return numbers;
}

Numbers first_sorted(Numbers numbers, int64_t count) {
  numbers.resize(std::min<int64_t>(count, std::ssize(numbers)));
  std::ranges::sort(numbers);
  return numbers;
}

Support draw_grid(const SupportRequest& request, int64_t frequencies, std::mt19937_64& random) {
  const int64_t distinct = distinct_frequencies(request.in_features);
  const int64_t per_band = std::max<int64_t>(std::min(frequencies, distinct) / request.experts, 1);
  const Numbers all = request.random_bands ? shuffled(counting(0, distinct), random) : counting(0, distinct);
  Support grid;
  for (int64_t band = 0; band < request.experts; ++band) {
    const auto start = [&](int64_t of) { return all.begin() + band_start(of, request.experts, request.in_features); };
    grid.in_frequencies.push_back(first_sorted(shuffled({start(band), start(band + 1)}, random), per_band));
  }
  // A negative frequency writes along the same two directions as its positive twin, so those come last.
  const int64_t positive = distinct_frequencies(request.out_features);
  Numbers outputs = shuffled(counting(0, positive), random);
  std::ranges::copy(shuffled(counting(positive, request.out_features), random), std::back_inserter(outputs));
  grid.out_frequencies = first_sorted(std::move(outputs), frequencies);
  return grid;
}

Numbers places_of_band(const SupportRequest& request, const Support& grid, int64_t band) {
  const Numbers& inputs = grid.in_frequencies[band];
  Numbers places;
  for (int64_t row = 0; row < std::ssize(grid.out_frequencies); ++row) {
    const bool is_negative = grid.out_frequencies[row] >= distinct_frequencies(request.out_features);
    for (int64_t column = 0; column < std::ssize(inputs); ++column) {
      if (!is_negative || !is_own_conjugate(inputs[column], request.in_features))
        places.push_back((row * request.experts + band) * std::ssize(inputs) + column);
    }
  }
  return places;
}

}  // namespace

Support draw_support(const SupportRequest& request) {
  constexpr int64_t kUsualCoefficients = 256;
  const int64_t wanted = request.coefficients.value_or(kUsualCoefficients);
  ensure(std::min({request.experts, wanted, request.frequencies}) > 0, "a count is not positive");
  if (request.experts > distinct_frequencies(request.in_features)) {
    throw InputError("its {} inputs have {} frequencies, too few for {} experts", request.in_features,
                     distinct_frequencies(request.in_features), request.experts);
  }
  for (int64_t frequencies = request.frequencies;; frequencies *= 2) {
    std::mt19937_64 random(request.seed);
    Support support = draw_grid(request, frequencies, random);
    int64_t room = wanted;
    for (int64_t band = 0; band < request.experts; ++band) {
      support.places.push_back(places_of_band(request, support, band));
      room = std::min<int64_t>(room, std::ssize(support.places.back()));
    }
    if (room < wanted && frequencies < std::max(request.in_features, request.out_features)) continue;
    if (room < wanted && request.coefficients) {
      throw InputError(
          "{} coefficients for each expert are too many: with {} inputs, {} outputs and {} experts, a band holds {}",
          wanted, request.in_features, request.out_features, request.experts, room);
    }
    for (Numbers& places : support.places) places = first_sorted(shuffled(std::move(places), random), room);
    return support;
  }
}

}  // namespace burnish::fourier
