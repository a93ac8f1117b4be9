#pragma once

// Building large plans out of small ones.

#include "graph/graph.hpp"

namespace burnish {

void for_each_address(Step& step, const std::function<void(Address&)>& visit);

/// A plan with the graph's symbols, requirements, inputs, outputs and weights, and no steps.
Plan empty_plan(const Graph& graph, const Target& target);

BufferRef add_scratch(Plan& plan, const Expr& bytes);
void add_guards(Plan& plan, std::span<const Guard> guards);
/// Appends a launch of `kernel`, which is kept once however often it is launched.
void add_launch(Plan& plan, const Kernel& kernel, Launch launch);

/// Appends the steps of `part`, a plan with one output and no weights, run on this memory of `plan`.
void splice(Plan& plan, const Plan& part, std::span<const Address> inputs, const Address& output);

/// Makes the scratch buffers one, so that they lie in any larger plan as they do when this one runs alone.
void join_scratch(Plan& plan);

/// Lets scratch buffers whose lives do not overlap share memory.
void share_scratch(Plan& plan);

}  // namespace burnish
