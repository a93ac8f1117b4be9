#include "compile/cuda/attend/schedule.hpp"

#include <cmath>

#include "compile/cuda/tensor_map.hpp"

namespace burnish {
namespace {

int64_t tiles_over(int64_t extent, int64_t tile) { return (extent + tile - 1) / tile; }

/// The blocks of keys that a piece of work meets: on average if tiles go in pairs, and otherwise at most.
double blocks_of_piece(const AttendSchedule& s, const AttendTraits& traits) {
  const int64_t down = tiles_over(traits.queries, s.tile_m);
  if (!s.pairs_tiles)
    return static_cast<double>(tiles_over(std::min(traits.keys, traits.most_seen + s.tile_m - 1), s.tile_n));
  const int64_t last_end = s.ends_on_tile ? traits.queries : down * s.tile_m;
  int64_t blocks = 0;
  for (int64_t end = last_end; end > 0; end -= s.tile_m)
    blocks += tiles_over(std::clamp<int64_t>(traits.most_seen + end - traits.queries, 1, traits.keys), s.tile_n);
  return static_cast<double>(blocks) / static_cast<double>(tiles_over(down, 2));
}

/// Good for ranking schedules against each other, not as a prediction.
double attend_cycles(const AttendSchedule& s, const AttendTraits& traits, const Target& target) {
  constexpr double kBlockCycles = 100, kSecondLaunchCycles = 4000, kBytesFromMemory = 1700;
  // For each key: what a softmax takes of the multiprocessor, and how long one warpgroup is at it.
  constexpr double kSoftmaxCycles = 6.2, kSoftmaxLatency = 12.7, kHookCycles = 6;
  const int64_t down = tiles_over(traits.queries, s.tile_m);
  const int64_t pieces = traits.batches * s.splits * (s.pairs_tiles ? tiles_over(down, 2) : down);

  const double products = s.tile_n * (traits.features + traits.width) / 32.0;
  const double hook = traits.has_hook ? kHookCycles : 0;
  const auto sharers = static_cast<double>(down) / static_cast<double>(std::min<int64_t>(pieces, target.processors));
  const double loads = s.tile_n * (traits.features + traits.width) * 2 / std::min(56.0, kBytesFromMemory * sharers);
  const int groups = s.tile_m / 64;
  const double block = kBlockCycles + std::max({groups * std::max(1.25 * products, s.tile_n * (kSoftmaxCycles + hook)),
                                                products + s.tile_n * (kSoftmaxLatency + hook), loads});
  const double tile = (groups == 3 ? 3500 : 1400) + (traits.is_causal ? 900 : 0);  // to start and to finish
  const double blocks = blocks_of_piece(s, traits);
  const double piece = (s.splits > 1 ? std::ceil(blocks / s.splits) : blocks) * block + tile * (s.pairs_tiles ? 2 : 1);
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

  s.ends_on_tile = traits.is_causal && s.tile_m == 192;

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
