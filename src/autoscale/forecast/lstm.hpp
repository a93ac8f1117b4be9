#pragma once

#include <optional>
#include <vector>

#include "autoscale/forecast/levels.hpp"
#include "graph/graph.hpp"

namespace burnish::autoscale {

/// A small LSTM that gives quantiles of the coming Rise. It is a Graph, trained with the graph's own derivatives, and
/// the host interpreter runs it, so it needs no compiler.
class Lstm {
 public:
  /// Nothing if too few of the levels were measured. The same levels give the same network.
  static std::optional<Lstm> train(std::span<const float> levels, size_t horizon);

  /// For each of `positions`, from the levels up to it. The level there must have been measured.
  std::vector<Outputs> foresee(std::span<const float> levels, std::span<const size_t> positions) const;

 private:
  struct Reading {
    size_t at;
    float swing;
  };

  Lstm(std::span<const float> levels, size_t horizon, std::span<const size_t> positions, std::vector<Rise> rises);
  /// How much the level has lately moved in a horizon. The network reads and writes in multiples of it, so what it
  /// learned on calm days holds on rough ones.
  float swing_at(std::span<const float> levels, size_t at) const;
  /// The parameters, and then what the network reads.
  std::vector<HostTensor> inputs(std::span<const float> levels, std::span<const Reading> readings) const;

  size_t horizon_;
  float usual_swing_ = 0;
  float unit_;  // of swings, as the network writes them
  std::vector<float> feature_units_;
  std::vector<HostTensor> parameters_;
  Graph forward_;
};

}  // namespace burnish::autoscale
