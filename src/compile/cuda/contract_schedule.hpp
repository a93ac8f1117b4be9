#pragma once

#include "compile/lowering.hpp"
#include "cost/pipeline.hpp"

namespace burnish {

/// What limits the schedules of one product.
struct ContractTraits {
  PipelinedProduct sizes;               // at the hints
  int pieces = 1;                       // stages of a step. Several need a second set of sums
  bool threads_store = false;           // TMA cannot address the result
  std::array<bool, 2> in_place{};       // TMA can read that operand where it is
  std::array<bool, 2> best_gathered{};  // a repack of it would be far larger than its source
};

struct ContractSchedule {
  Tiling tiling;
  int band = 8;                   // rows of clusters that are walked together
  int staging = 2;                // lines that each warp's epilogue may have in flight
  std::array<bool, 2> gathers{};  // the producer computes that operand instead of copying it
  int stages = 0;
  int shared_bytes = 0;

  /// Derives the rest from the knobs. Empty if they are not legal.
  static std::optional<ContractSchedule> from(const Schedule& schedule, const ContractTraits& traits,
                                              const Target& target);
};

std::vector<Knob> contract_knobs(const ContractTraits& traits);
std::vector<Schedule> rank_contract(const ContractTraits& traits, const Target& target);

}  // namespace burnish
