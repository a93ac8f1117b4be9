#pragma once

#include <map>
#include <set>

#include "graph/graph.hpp"

namespace burnish {

/// Where a stored node lives.
struct Home {
  Address address;
  Shape strides;
};

/// Contiguous, but for one axis that is moved innermost.
Shape strides_with_innermost(const Shape& shape, int axis);

/// The strides that make `offset` of the variables `at`, if there are any. That of an axis of one element is zero.
std::optional<Shape> strides_in(const Expr& offset, const Index& at);

/// Gives stored nodes their memory. Slices and the parts of a concatenation lie inside the whole, and move no data.
class Homes {
 public:
  /// What comes of the nodes in `channels_last`, up to the next product, keeps its axis 1 innermost.
  Homes(const Graph& graph, std::span<const NodeId> channels_last);

  bool has(NodeId id) const { return homes_.contains(id); }
  /// A node that has none yet gets scratch memory.
  const Home& of(NodeId id);
  /// Also of a node that has no home yet.
  Shape strides_of(NodeId id) const;
  /// The nodes that have a home from the start.
  std::vector<NodeId> settled() const;

  /// Whether it is a concatenation whose parts are computed where they belong, so that it needs no kernel.
  bool is_joined_in_place(NodeId id) const { return joined_.contains(id); }
  /// If the node is a slice of a stored one, and starts where a buffer may, gives it that place.
  bool place_slice(NodeId id);

  /// The bytes of each Scratch buffer.
  const std::vector<Expr>& temporaries() const { return temporaries_; }

 private:
  void join_in_place(NodeId id);
  bool find_already_joined(NodeId id);

  const Graph& graph_;
  std::vector<int> channel_axes_;  // -1 for a node that is to be contiguous
  std::map<NodeId, Home> homes_;
  std::set<NodeId> joined_;
  std::vector<Expr> temporaries_;
};

}  // namespace burnish
