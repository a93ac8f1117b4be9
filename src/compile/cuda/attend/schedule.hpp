#pragma once

#include "compile/lowering.hpp"

namespace burnish {

/// What decides the schedules of one attention, at the hints.
struct AttendTraits {
  int64_t batches = 1, queries = 1, keys = 1;
  int64_t most_seen = 1;  // keys, by one query
  int features = 64;
  int width = 64;          // of the values, in whole lines
  bool is_causal = false;  // later queries see more keys
  bool has_hook = false;   // scores are more than scaled products
};

struct AttendSchedule {
  int tile_m = 128, tile_n = 128;
  int splits = 1;
  bool takes_turns = true;
  bool pairs_tiles = false;
  bool ends_on_tile = false;
  int stages = 2, staging = 1;
  int shared_bytes = 0;

  /// Derives the rest from the knobs. Empty if they are not legal.
  static std::optional<AttendSchedule> from(const Schedule& schedule, const AttendTraits& traits, const Target& target);
};

std::vector<Knob> attend_knobs();
std::vector<Schedule> rank_attend(const AttendTraits& traits, const Target& target);

}  // namespace burnish
