#include "compile/cuda/contract.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "compile/assembly.hpp"
#include "compile/cuda/contract_schedule.hpp"
#include "compile/cuda/pipeline_hooks.hpp"
#include "compile/cuda/split_operands.hpp"
#include "compile/cuda/windows.hpp"

namespace burnish {
namespace {

constexpr int kThreads = 384;

bool needs_split_operands(const Region& region) {
  const Node& node = region.graph[ProductWork::contraction_of(region.graph)];
  return region.graph[node.operands[0]].dtype == DType::F32 && !std::get<node::Contract>(node.kind).allows_tf32;
}

/// A product turned so that the result is contiguous along n.
struct OrientedProduct {
  OrientedProduct(const Region& region, const Target& target)
      : splits_operands(needs_split_operands(region)),
        windows(copied_windows(region.graph, ProductWork::contraction_of(region.graph))),
        work(region,
             [&](Value operand) {
               return splits_operands ? split_operand(operand) : windows ? by_tap(operand, *windows) : operand;
             }),
        store_offset(offset_of(region.domain.index, region.graph.outputs()[0].spec.strides)) {
    const Assumptions assume(region.graph.symbols());
    if (assume.typical_stride(store_offset, Domain::kM) < assume.typical_stride(store_offset, Domain::kN))
      std::swap(m_variable, n_variable);
    // One tap of every position is a plain matrix, and cp.async reads windows as it does any masked operand.
    if (Assumptions trial = assume; !target.is_hopper() || is_copied_in_place(work.operands[1], target, trial))
      windows.reset();
  }

  const ProductOperand& operand(int side) const {
    return work.operands[(side == 0 ? m_variable : n_variable) - Domain::kM];
  }
  bool copies_windows(int side) const { return windows && &operand(side) == &work.operands[1]; }
  Expr batches() const { return work.region.domain.extents[Domain::kBatch]; }
  Expr m() const { return work.region.domain.extents[m_variable]; }
  Expr n() const { return work.region.domain.extents[n_variable]; }
  Expr k() const { return operand(0).shape()[ProductOperand::kDepth]; }
  DType element() const { return operand(0).dtype(); }
  int pieces() const { return splits_operands ? kSplitPieces : 1; }
  Expr steps() const { return ceil_div(k(), kLineBytes / size_of(element()) * pieces()); }
  ResultPlace place(BufferRef out, const Expr& offset) const { return {out, offset, m_variable, n_variable, m(), n()}; }

  bool splits_operands;
  std::optional<ConvolutionForm> windows;
  ProductWork work;
  Expr store_offset;
  int m_variable = Domain::kM;
  int n_variable = Domain::kN;
};

/// Writes the plan for one schedule: repacks, the kernel, and the launch that adds up a split k.
class ContractEmitter {
 public:
  ContractEmitter(const OrientedProduct& product, const ContractSchedule& schedule, const Target& target)
      : product_(product),
        s_(schedule),
        graph_(product.work.region.graph),
        assume_(graph_.symbols()),
        plan_(empty_plan(graph_, target)) {}

  Plan emit() && {
    const Region& region = product_.work.region;
    const Tiling& t = s_.tiling;
    const bool whole = t.splits == 1;
    // Each part of a split k is one more batch of float32 sums, with rows that TMA can address.
    const Expr pitch = round_up(product_.n(), 4);
    const Expr parts = product_.batches() * t.splits;
    const BufferRef out =
        whole ? BufferRef{BufferRef::Kind::Output, 0} : add_scratch(plan_, parts * product_.m() * pitch * 4);
    const Expr offset =
        whole ? product_.store_offset
              : (Expr::variable(Domain::kBatch, parts) * product_.m() + region.domain.variable(product_.m_variable)) *
                        pitch +
                    region.domain.variable(product_.n_variable);
    const Body epilogue(graph_, whole ? graph_.outputs()[0].node : product_.work.contraction, region.domain,
                        region.domain.index);

    std::vector<const Body*> bodies = {&epilogue};
    for (int side = 0; side < 2; ++side) {
      if (s_.gathers[side]) bodies.push_back(&product_.operand(side).body());
    }
    // The skeleton's own coordinates are 32 bits wide.
    std::vector<Expr> sizes = {parts, product_.m(), product_.n(), product_.k(), tiles()};
    if (!assume_.fit_32_bits(sizes))
      throw UnsupportedError("a product of {} is too large: each size must be under 2^31", shape_text(sizes));
    for (const Expr& size : sizes) assume_.at_least(size, 1);
    assume_.at_least(product_.steps(), t.splits);
    // Not for correctness: with more tiles than multiprocessors, splitting k would only be slow.
    if (!whole) assume_.at_least(max(assume_.hint(tiles()), plan_.target.processors) * 2, tiles());
    sizes.push_back(offset);
    for (int side = 0; side < 2; ++side)
      std::ranges::copy(coordinates_of(product_.operand(side), plan_.target), std::back_inserter(sizes));
    KernelWriter writer(graph_, bodies, sizes, {out}, epilogue[epilogue.result].dtype, assume_);

    PipelineHooks hooks(plan_, writer, assume_);
    hooks.define("Sizes", size_member("batches", product_.batches()) + size_member("m", product_.m()) +
                              size_member("n", product_.n()) + size_member("k", product_.k()));
    const auto loader = [&](int side, std::string_view name, int lines, int sharers) {
      if (product_.copies_windows(side)) return hooks.window_copier(name, graph_, *product_.windows, lines, sharers);
      const ProductOperand& operand = product_.operand(side);
      return s_.gathers[side] ? hooks.gatherer(name, operand, lines) : hooks.copier(name, operand, lines, sharers);
    };
    const std::string a = loader(0, "A", t.tile_m, t.cluster_n);
    const std::string b = loader(1, "B", t.tile_n, t.cluster_m);
    const bool is_even = product_.m() % (t.tile_m * t.cluster_m) == 0 && product_.n() % (t.tile_n * t.cluster_n) == 0;
    const std::string finisher = hooks.epilogue(epilogue, product_.place(out, offset), is_even);
    const std::string call = fmt::format(
        "const Sizes sizes{{arguments}};\ncontract::run<Schedule>(\n"
        "    contract::BandedOrder<Schedule>(sizes.batches(), sizes.m(), sizes.n(), sizes.k()),\n    {},\n    {},\n    "
        "{});\n",
        a, b, finisher);

    const int cluster = t.cluster_m * t.cluster_n;
    add_launch(plan_,
               writer.finish(DeviceKind::Cuda, {region.name(),
                                                {"burnish/contract.cuh"},
                                                schedule_struct() + hooks.definitions(),
                                                call,
                                                fmt::format("{}, 1", kThreads)}),
               {.grid = {min(tiles(), plan_.target.processors / cluster * cluster), 1, 1},
                .block = {kThreads, 1, 1},
                .cluster = cluster,
                .shared_bytes = s_.shared_bytes,
                .arguments = writer.arguments()});
    if (!whole) {
      Shape strides = {product_.batches() * product_.m() * pitch, product_.m() * pitch, 0, 0};
      strides[1 + product_.m_variable] = pitch;
      strides[1 + product_.n_variable] = 1;
      product_.work.finish(plan_, out, t.splits, strides);
    }
    add_guards(plan_, assume_.guards());
    return std::move(plan_);
  }

 private:
  Expr tiles() const {
    const Tiling& t = s_.tiling;
    return product_.batches() * t.splits * ceil_div(product_.m(), t.tile_m * t.cluster_m) *
           ceil_div(product_.n(), t.tile_n * t.cluster_n) * (t.cluster_m * t.cluster_n);
  }

  std::string schedule_struct() const {
    const Tiling& t = s_.tiling;
    return struct_text(
        "Schedule",
        fmt::format(
            "using Element = {};\nstatic constexpr int kTileM = {}, kTileN = {}, kClusterM = {}, kClusterN = {};\n"
            "static constexpr int kSplits = {}, kBand = {}, kPieces = {};\n"
            "static constexpr int kStages = {}, kStagingDepth = {}, kSharedBytes = {};\n"
            "static constexpr bool kTakeTurns = {};\n",
            type_name(product_.element()), t.tile_m, t.tile_n, t.cluster_m, t.cluster_n, t.splits, s_.band,
            product_.pieces(), s_.stages, s_.staging, s_.shared_bytes, t.takes_turns));
  }

  const OrientedProduct& product_;
  const ContractSchedule& s_;
  const Graph& graph_;
  Assumptions assume_;
  Plan plan_;
};

class ContractLowering final : public Lowering {
 public:
  ContractLowering(const Region& region, Target target) : target_(std::move(target)), product_(region, target_) {
    Assumptions assume(region.graph.symbols());
    const DType result = region.graph.outputs()[0].spec.dtype;
    traits_.sizes = {assume.hint(product_.batches()), assume.hint(product_.m()), assume.hint(product_.n()),
                     assume.hint(product_.steps()), size_of(result)};
    traits_.threads_store =
        !product_.place({BufferRef::Kind::Output, 0}, product_.store_offset).map(result, target_, assume);
    const Body epilogue(region.graph, region.graph.outputs()[0].node, region.domain, region.domain.index);
    traits_.sizes.epilogue_loads = !epilogue.all(Instruction::Kind::Load).empty();
    traits_.pieces = product_.pieces();
    for (int side = 0; side < 2; ++side) {
      traits_.in_place[side] =
          product_.copies_windows(side) || is_copied_in_place(product_.operand(side), target_, assume);
      // A few terms are padded to a whole step of pieces, which is no reason to gather them.
      traits_.best_gathered[side] =
          product_.operand(side).repeats_its_input(assume, product_.splits_operands ? 4 * kSplitPieces : 2);
    }
  }

  Workload workload() const override { return Workload::Product; }
  std::vector<Knob> knobs() const override { return contract_knobs(traits_); }
  std::vector<Schedule> ranked() const override { return rank_contract(traits_, target_); }

  std::optional<Plan> lower(const Schedule& schedule) const override {
    const auto settled = sets_knobs(schedule) ? ContractSchedule::from(schedule, traits_, target_) : std::nullopt;
    if (!settled) return std::nullopt;
    return ContractEmitter(product_, *settled, target_).emit();
  }

 private:
  Target target_;
  OrientedProduct product_;
  ContractTraits traits_;
};

}  // namespace

std::unique_ptr<Lowering> make_contract_lowering(const Region& region, const Target& target) {
  return std::make_unique<ContractLowering>(region, target);
}

}  // namespace burnish
