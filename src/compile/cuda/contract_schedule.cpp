#include "compile/cuda/contract_schedule.hpp"

#include "compile/cuda/tensor_map.hpp"

namespace burnish {
namespace {

using Stage = Knob::Stage;

constexpr std::array kGatherKnobs = {"gather_a", "gather_b"};
constexpr int kMostStages = 8;

/// The `cluster` knob. A pair is the largest cluster that leaves no multiprocessor idle.
enum Pairing : uint8_t { Unpaired, AlongM, AlongN };

std::vector<int> split_counts() { return {1, 2, 3, 4, 6, 8, 11, 16, 22, 33, 44, 66, 132}; }  // many divide 132

}  // namespace

std::optional<ContractSchedule> ContractSchedule::from(const Schedule& schedule, const ContractTraits& traits,
                                                       const Target& target) {
  const int cluster = schedule.at("cluster");
  ContractSchedule s{.tiling = {schedule.at("tile_m"), schedule.at("tile_n"), cluster == AlongM ? 2 : 1,
                                cluster == AlongN ? 2 : 1, schedule.at("splits"), schedule.at("take_turns") != 0},
                     .band = schedule.at("band"),
                     .staging = schedule.at("staging")};
  for (int side = 0; side < 2; ++side) s.gathers[side] = !traits.in_place[side] && schedule.at(kGatherKnobs[side]) != 0;
  const Tiling& t = s.tiling;

  const int consumer_rows = t.takes_turns ? t.tile_m : t.tile_m / 2;
  // A consumer has 232 registers a thread, or 192 beside a producer that gathers. Storing its own results takes
  // some 40, and so does what the epilogue loads once for two blocks of rows.
  const bool is_short_of_registers =
      s.gathers[0] || s.gathers[1] ||
      (t.splits == 1 && (traits.threads_store || (traits.sizes.epilogue_loads && consumer_rows > 64)));
  const int sums = consumer_rows * t.tile_n / 128 * std::min(traits.pieces, 2);
  if (consumer_rows % 64 != 0 || sums > (is_short_of_registers ? 128 : 192)) return std::nullopt;
  // Blocks that differ in m share b, and only a copy can be multicast.
  if ((cluster == AlongM && s.gathers[1]) || (cluster == AlongN && s.gathers[0])) return std::nullopt;
  // Elsewhere registers cannot be handed from the producer to the consumers.
  if (!target.is_hopper() && (cluster != Unpaired || sums > 96 || t.takes_turns)) return std::nullopt;
  if (t.splits > traits.sizes.steps) return std::nullopt;

  constexpr int kBarrierBytes = 256;
  const int fixed_bytes = 8 * s.staging * 16 * kLineBytes + kBarrierBytes;
  const int stage_bytes = (t.tile_m + t.tile_n) * kLineBytes;
  s.stages = std::min(kMostStages, static_cast<int>(target.shared_bytes - fixed_bytes) / stage_bytes);
  s.shared_bytes = s.stages * stage_bytes + fixed_bytes;
  return s.stages >= (target.is_hopper() ? 2 * traits.pieces : std::max(2, traits.pieces)) ? std::optional(s)
                                                                                           : std::nullopt;
}

std::vector<Knob> contract_knobs(const ContractTraits& traits) {
  std::vector<Knob> knobs = {
      {"tile_m", Stage::Structure, {64, 128, 256}},
      {"tile_n", Stage::Structure, {64, 128, 192, 256}},
      {"take_turns", Stage::Structure, {0, 1}},
      {"splits", Stage::Structure, split_counts()},
      {"cluster", Stage::DataMovement, {Unpaired, AlongM, AlongN}},
      {"staging", Stage::Fine, {1, 2, 4}},
      {"band", Stage::Fine, {1, 2, 4, 8, 16, 32}},
  };
  for (int side = 0; side < 2; ++side) {
    if (!traits.in_place[side]) knobs.push_back({kGatherKnobs[side], Stage::DataMovement, {0, 1}});
  }
  return knobs;
}

std::vector<Schedule> rank_contract(const ContractTraits& traits, const Target& target) {
  Schedule fixed = {{"staging", target.is_hopper() ? 2 : 1}, {"band", 1}};
  for (int side = 0; side < 2; ++side) {
    if (!traits.in_place[side]) fixed[kGatherKnobs[side]] = traits.best_gathered[side] ? 1 : 0;
  }
  PipelinedProduct sizes = traits.sizes;
  sizes.steps *= traits.pieces * (traits.pieces + 1) / 2;  // the products of pieces that are kept
  std::vector<Schedule> ranked = cheapest_schedules(contract_knobs(traits), fixed, [&](const Schedule& candidate) {
    const auto schedule = ContractSchedule::from(candidate, traits, target);
    return schedule ? std::optional(estimate_cycles(sizes, schedule->tiling, target)) : std::nullopt;
  });

  // If all of b stays in L2 there is nothing to share, and whole rows are the quickest to write. Otherwise a band of
  // about 2048 rows makes the tiles in flight a square.
  if (sizes.n * traits.sizes.steps * traits.pieces * kLineBytes <= target.cache_bytes / 8) return ranked;
  for (Schedule& schedule : ranked)
    schedule["band"] = 2048 / schedule["tile_m"] / (schedule["cluster"] == AlongM ? 2 : 1);
  return ranked;
}

}  // namespace burnish
