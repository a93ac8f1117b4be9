#pragma once

#include "graph/graph.hpp"

namespace burnish {

/// Attention in a graph, however it was written: a product of a softmax of maps of a product, where nothing else uses
/// what lies between the two.
struct AttentionForm {
  NodeId scores = 0;               // the Contract of queries with keys
  NodeId logits = 0;               // what the softmax takes
  NodeId output = 0;               // the Contract of weights with values
  bool zeroes_blind_rows = false;  // whether a query that sees no key gives zeros, not NaN
  std::vector<NodeId> inner;       // all that comes of `scores` before `output`, ascending

  Expr batches, queries, keys;
  Expr features, width;  // of a key, and of a value
};

std::vector<AttentionForm> match_attentions(const Graph& graph);

}  // namespace burnish
