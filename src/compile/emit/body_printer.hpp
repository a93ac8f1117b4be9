#pragma once

#include "compile/emit/body.hpp"
#include "compile/emit/spelling.hpp"

namespace burnish {

/// Whether a half, which is computed as a float, may have more bits than it can keep.
bool needs_rounding(const Instruction& step);

/// Prints statements of a functor's member that has a lane count N. What the lanes share is computed once, loads that
/// are aligned take all lanes at once, and the rest goes into a loop over `lane`. Instruction i is named vi.
class BodyPrinter {
 public:
  BodyPrinter(const Body& body, LaneModel lanes, VariableNames names, DeviceKind device);

  /// The members of a struct that holds `loads`, its size for so many lanes, and statements that fill `chunk`.
  std::string chunk_members(std::span<const int> loads) const;
  int chunk_bytes(std::span<const int> loads, int lanes) const;
  std::string fetch(std::span<const int> loads) const;

  /// Computes `targets`, taking `fetched` from `chunk`, and then runs `per_lane` in the loop.
  std::string compute(std::span<const int> targets, std::span<const int> fetched, std::string_view per_lane) const;
  /// Computes the result into `Lanes<T, N> results`, not yet rounded if it is a half.
  std::string compute_result(std::span<const int> fetched) const;
  /// Stores `results` to `out` at `offset`.
  std::string store_result(const Expr& offset) const;

  /// The expression for one instruction.
  std::string value(int id) const;
  bool is_vector_load(int id) const { return shapes_[id] == LaneShape::Vector; }
  bool is_per_lane(int id) const { return shapes_[id] == LaneShape::PerLane; }

 private:
  enum class LaneShape : uint8_t { Uniform, Vector, PerLane };

  LaneShape shape_of(const Instruction& instruction) const;
  std::string condition(const Instruction& instruction, bool in_loop) const;
  bool runs_backwards(int id) const { return is_vector_load(id) && lanes_.step(body_[id].expr) == -1; }
  std::string_view own_lane(int id) const { return runs_backwards(id) ? "[N - 1 - lane]" : "[lane]"; }
  std::string raw_load(int id) const;
  std::string apply(int id) const;

  const Body& body_;
  LaneModel lanes_;
  VariableNames names_;
  DeviceKind device_;
  std::vector<LaneShape> shapes_;
};

}  // namespace burnish
