#pragma once

#include "compile/lowering.hpp"
#include "graph/attention_form.hpp"

namespace burnish {

/// The attentions that run as one kernel each: on a GPU, in halves, with heads of at most 256 features on
/// Hopper and 128 elsewhere.
std::vector<AttentionForm> fused_attentions(const Graph& graph, const Target& target);

/// Null unless the region holds one of those.
std::unique_ptr<Lowering> make_attend_lowering(const Region& region, const Target& target);

}  // namespace burnish
