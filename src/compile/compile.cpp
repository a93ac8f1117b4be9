#include "compile/compile.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "compile/assembly.hpp"
#include "compile/cpu/convolution.hpp"
#include "compile/cpu/product.hpp"
#include "compile/cuda/attend/attend.hpp"
#include "compile/cuda/contract.hpp"
#include "compile/cuda/convolve/convolve.hpp"
#include "compile/cuda/stencil.hpp"
#include "compile/fusion.hpp"
#include "compile/rows.hpp"
#include "compile/scatter.hpp"
#include "compile/side_steps.hpp"

namespace burnish {
namespace {

Plan lower(const Region& region, const Target& target, const ScheduleSource& known) {
  std::optional<Choice> stored = known ? known(region, target) : std::nullopt;
  if (stored && std::holds_alternative<Plan>(*stored)) return std::get<Plan>(std::move(*stored));
  const auto lowering = make_lowering(region, target);
  // A stored schedule may name knobs that have since changed; it is then no longer legal, and is passed over.
  std::optional<Plan> plan = stored ? lowering->lower(std::get<Schedule>(*stored)) : std::nullopt;
  if (!plan) plan = lowering->lower(lowering->ranked().front());
  if (!plan) unreachable("the first choice of schedule is not legal");
  return std::move(*plan);
}

Plan assemble(const Graph& graph, const Target& target, const ScheduleSource& known) {
  const Partition partition = fuse(graph, target);
  std::vector<Plan> parts;
  for (const Region& region : partition.regions) parts.push_back(lower(region, target, known));

  Plan plan = empty_plan(graph, target);
  for (int id = 0; const auto& [name, hint] : graph.symbols()) {
    const Expr size = Expr::symbol(id++);
    plan.guards.push_back(
        {hint == 0 ? -size : size - 1, fmt::format("the size '{}' to be {}", name, hint == 0 ? "zero" : "positive")});
  }
  add_guards(plan, partition.requirements);
  plan.scratch = partition.temporaries;
  for (const Partition::Call& call : partition.calls) splice(plan, parts[call.region], call.inputs, call.output);
  return plan;
}

}  // namespace

std::unique_ptr<Lowering> make_lowering(const Region& region, const Target& target) {
  if (target.kind == DeviceKind::Cuda && target.capability() < 80) {
    throw UnsupportedError("Burnish's kernels need a GPU of sm_80 or later, but {} is {}; use the CPU instead",
                           target.name, target.architecture);
  }
  if (region.domain.kind == Domain::Kind::Scatter) return make_scatter_lowering(region, target);
  const bool is_product = region.domain.kind == Domain::Kind::Product;
  if (target.kind == DeviceKind::Cpu) {
    if (auto convolution = is_product ? make_host_convolution_lowering(region, target) : nullptr) return convolution;
    return is_product ? make_host_product(region, target) : make_rows_lowering(region, target);
  }
  if (auto attend = is_product ? make_attend_lowering(region, target) : nullptr) return attend;
  if (auto special = is_product ? make_convolve_lowering(region, target) : make_stencil_lowering(region, target))
    return special;
  return is_product ? make_contract_lowering(region, target) : make_rows_lowering(region, target);
}

Plan compile(const Graph& graph, const Target& target, const ScheduleSource& known) {
  Plan plan = assemble(graph, target, known);
  run_ahead_on_side(plan);
  share_scratch(plan);
  return plan;
}

void add_helper(Plan& plan, Value value, BufferRef output, Shape strides, std::span<const BufferRef> more_inputs) {
  std::vector<std::pair<NodeId, Shape>> inputs;
  for (NodeId id = 0; id < value.graph->size(); ++id) {
    if (const auto* input = (*value.graph)[id].as<node::Input>())
      inputs.emplace_back(id, value.graph->inputs()[input->position].strides);
  }
  std::vector<Address> buffers;
  while (buffers.size() + more_inputs.size() < inputs.size())
    buffers.push_back({{BufferRef::Kind::Input, static_cast<int>(buffers.size())}});
  for (const BufferRef buffer : more_inputs) buffers.push_back({buffer});
  splice(plan, assemble(extract(*value.graph, value.id, std::move(strides), inputs), plan.target, nullptr), buffers,
         {output});
}

}  // namespace burnish
