#pragma once

#include "compile/emit/rows_functor.hpp"
#include "compile/lowering.hpp"

namespace burnish {

/// A Schedule for Rows, with the settings that a kind of domain or device has no knob for at their defaults.
struct RowsSchedule {
  enum Keep : uint8_t { Nowhere, Registers, Shared };  // as in kernels/burnish/rows/passes.hpp

  int across = 0;  // whether a thread's lanes are rows instead of columns
  int lanes = 1;
  int team = 1;     // threads of a block that share a row
  int cluster = 1;  // blocks that share a row
  int keep = Nowhere;
  int threads = 256;  // at least; a larger team has a larger block
  int unroll = 1;
  int ahead = 0;  // how far a cluster prefetches, in quarters of the rows that are in flight

  static RowsSchedule from(const Schedule& schedule);
  Schedule with_knobs(std::span<const Knob> knobs) const;
};

std::vector<Knob> rows_knobs(const RowsWork& work, const Target& target);

/// The best first. Some may not be legal; the last always is.
std::vector<RowsSchedule> rank_rows(const RowsWork& work, const Target& target);

}  // namespace burnish
