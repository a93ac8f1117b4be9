#include "compile/cuda/attend/schedule.hpp"

#include <cmath>

#include "compile/cuda/tensor_map.hpp"

namespace burnish {
namespace {

int64_t tiles_over(int64_t extent, int64_t tile) { return (extent + tile - 1) / tile; }

/// Good for ranking schedules against each other, not as a prediction.
double attend_cycles(const AttendSchedule& s, const AttendTraits& traits, const Target& target) {
  constexpr double kBlockCycles = 150, kTileCycles = 2500, kSecondLaunchCycles = 4000, kBytesFromMemory = 1700;
  const int64_t down = tiles_over(traits.queries, s.tile_m);
  const int64_t pieces = traits.batches * s.splits * (s.pairs_tiles ? tiles_over(down, 2) : down);
  const auto seen = static_cast<double>(std::min(traits.keys, traits.most_seen + s.tile_m - 1));
  // The diagonal crosses both tiles of a pair.
  const double blocks = std::ceil(std::ceil((seen + (s.pairs_tiles ? s.tile_m : 0)) / s.tile_n) / s.splits);

  const double products = s.tile_n * (traits.features + traits.width) / 32.0;
  const double softmax = s.tile_n * (traits.has_hook ? 8 : 4.5);
  const auto sharers = static_cast<double>(down) / static_cast<double>(std::min<int64_t>(pieces, target.processors));
  const double loads = s.tile_n * (traits.features + traits.width) * 2 / std::min(56.0, kBytesFromMemory * sharers);
  const int groups = s.tile_m / 64;
  const double block = std::max({groups * std::max(products, softmax), products + softmax, loads}) + kBlockCycles;
  const double piece = blocks * block + kTileCycles * (s.pairs_tiles ? 2 : 1);
  const auto parts = static_cast<double>(s.splits * traits.batches * traits.queries * traits.width);
  return static_cast<double>(tiles_over(pieces, target.processors)) * piece +
         (s.splits > 1 ? kSecondLaunchCycles + 8 * parts / kBytesFromMemory : 0);
}

}  // namespace

std::optional<AttendSchedule> AttendSchedule::from(const Schedule& schedule, const AttendTraits& traits,
                                                   const Target& target) {
  AttendSchedule s{schedule.at("tile_m"), schedule.at("tile_n"), schedule.at("splits"), schedule.at("take_turns") != 0};
  // Scores, weights and sums must leave registers for the rest. On Hopper a consumer has 232, or 160 if there are
  // three. Elsewhere it has no more than the producer, and needs some for operands.
  const int spare = (target.is_hopper() ? std::array{208, 208, 128} : std::array{176, 112, 0})[s.tile_m / 64 - 1];
  const int held = s.tile_n / 2 + s.tile_n / 4 + traits.width / 2 + (traits.has_hook ? s.tile_n / 4 : 0);
  if (held > spare || (s.takes_turns && s.tile_m == 64)) return std::nullopt;
  s.pairs_tiles =
      traits.is_causal && traits.batches * tiles_over(traits.queries, s.tile_m) * s.splits > target.processors;

  constexpr int kBarrierBytes = 256;
  const auto feature_steps = static_cast<int>(tiles_over(traits.features, 64));
  s.stages = schedule.at("stages");
  s.shared_bytes = kBarrierBytes + kLineBytes * (feature_steps * (s.tile_m + s.stages * s.tile_n) +
                                                 s.stages * s.tile_n / 64 * traits.width);
  s.staging = std::min<int>(2, static_cast<int>(target.shared_bytes - s.shared_bytes) / (s.tile_m * kLineBytes));
  s.shared_bytes += s.staging * s.tile_m * kLineBytes;
  return s.staging > 0 ? std::optional(s) : std::nullopt;
}

std::vector<Knob> attend_knobs() {
  return {
      {"tile_m", Knob::Stage::Structure, {64, 128, 192}},
      {"tile_n", Knob::Stage::Structure, {64, 128, 192}},
      {"splits", Knob::Stage::Structure, {1, 2, 4, 8, 16, 32, 64}},
      {"stages", Knob::Stage::DataMovement, {2, 3, 4}},
      {"take_turns", Knob::Stage::Fine, {0, 1}},
  };
}

std::vector<Schedule> rank_attend(const AttendTraits& traits, const Target& target) {
  return cheapest_schedules(attend_knobs(), {}, [&](const Schedule& schedule) -> std::optional<double> {
    const auto s = AttendSchedule::from(schedule, traits, target);
    if (!s || s->takes_turns != (s->tile_m > 64 && target.is_hopper()) || s->stages > (s->tile_m > 64 ? 2 : 3))
      return std::nullopt;
    return attend_cycles(*s, traits, target) - s->stages;
  });
}

}  // namespace burnish
