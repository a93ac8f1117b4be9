#include "compile/cuda/stencil.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "compile/assembly.hpp"
#include "compile/emit/kernel_writer.hpp"
#include "compile/emit/patch.hpp"
#include "compile/emit/rows_functor.hpp"

namespace burnish {
namespace {

constexpr int kMostTaps = 256;
constexpr int kMostRegisters = 160;  // for the loads in flight

class StencilLowering final : public Lowering {
 public:
  StencilLowering(const Region& region, Target target)
      : region_(region),
        target_(std::move(target)),
        result_(region.graph.outputs()[0].spec),
        body_(region.graph, region.graph.outputs()[0].node, patch_domain(result_.shape), axis_variables(result_.shape)),
        order_(memory_order(result_.strides, hints_of(region.graph.symbols()))) {
    std::erase_if(order_, [&](int axis) { return result_.shape[axis] == 1; });
  }

  Workload workload() const override { return Workload::Elementwise; }

  std::vector<Knob> knobs() const override {
    return {{"lanes", Knob::Stage::Structure, {1, 2, 4, 8, 16}},
            {"unroll", Knob::Stage::DataMovement, {1, 2, 4}},
            {"threads", Knob::Stage::Fine, {64, 128, 256, 512}}};
  }

  std::vector<Schedule> ranked() const override {
    constexpr int kThreads = 128;
    constexpr int kComfortableRegisters = 72;
    Assumptions assume(region_.graph.symbols());
    const int64_t results = assume.hint(product(result_.shape));
    const int64_t width = order_.empty() ? 1 : assume.hint(result_.shape[order_.back()]);
    const auto single = lay_out(1, assume);
    // Large windows that lie apart share nothing, and all their loads at once would flood L1.
    if (!single || (single->patch.registers() > kComfortableRegisters && input_step(assume) > 16)) return {};
    // A large window fills the registers as it is, and gains the most from neighbours that share it.
    const int most_registers = std::clamp(single->patch.registers() * 3 / 2, kComfortableRegisters, kMostRegisters);
    const int vector = 16 / size_of(result_.dtype);
    for (int lanes = std::min(2 * vector, 16); lanes >= 1; lanes /= 2) {
      const bool fills = results / lanes >= int64_t{target_.processors} * 256 && lanes <= width;
      const auto layout = lanes == 1 || fills ? lay_out(lanes, assume) : std::nullopt;
      if (!layout) continue;
      const Patch& patch = layout->patch;
      // Two vectors are worth their scattered stores only where they share much arithmetic. A warp's loads are
      // scattered once its threads lie more than a sector apart.
      const bool is_scattered = lanes * input_step(assume) > 32;
      const bool too_wide = (lanes > vector && patch.instructions() < 32 * lanes) || (lanes > 2 && is_scattered);
      if (lanes > 1 && (too_wide || patch.registers() > most_registers)) continue;
      const bool repeats =
          patch.registers() <= 24 && !is_scattered && results / lanes >= int64_t{target_.processors} * 8192;
      return {{{"lanes", lanes}, {"unroll", !repeats ? 1 : patch.registers() <= 16 ? 4 : 2}, {"threads", kThreads}}};
    }
    return {};
  }

  std::optional<Plan> lower(const Schedule& schedule) const override {
    if (!sets_knobs(schedule)) return std::nullopt;
    const int lanes = schedule.at("lanes");
    const int unroll = schedule.at("unroll");
    const int threads = schedule.at("threads");
    Assumptions assume(region_.graph.symbols());
    const auto layout = lay_out(lanes, assume);
    constexpr int kMostStagedBytes = 40 << 10;
    if (!layout || threads * unroll * lanes * size_of(result_.dtype) > kMostStagedBytes) return std::nullopt;
    const int registers = layout->patch.registers() * unroll;
    if ((lanes * unroll > 1 || threads > 256) && registers > std::min(kMostRegisters, (1 << 15) / threads))
      return std::nullopt;

    const auto& [coordinates, start, patch] = *layout;
    const bool in_runs =
        target_.is_hopper() && lanes > 1 && is_dense() && !assume.divisible(result_.shape[order_.back()], lanes);
    const std::string settings = fmt::format(
        "static constexpr int kLanes = {}, kUnroll = {}, kThreads = {};\nstatic constexpr bool kInRuns = {};\n", lanes,
        unroll, threads, in_runs);
    const std::string members =
        fmt::format("using Result = {};\n", type_name(result_.dtype)) +
        member_text("", "Index patches()", fmt::format("return {};", index_text(coordinates.patches()))) +
        member_text("", "Index start(Index patch)",
                    fmt::format("{}return {};\n", coordinates.prelude(), index_text(start, coordinates.names()))) +
        patch.members(coordinates, {.origin = start});
    std::vector<Expr> exprs = patch.expressions();
    exprs.insert(exprs.end(), {coordinates.patches(), result_.span_bytes() / size_of(result_.dtype)});
    const KernelWriter writer(region_.graph, std::array{&patch.body()}, exprs, {{BufferRef::Kind::Output, 0}},
                              result_.dtype, assume);

    Plan plan = empty_plan(region_.graph, target_);
    add_launch(plan,
               writer.finish(DeviceKind::Cuda,
                             {region_.name(),
                              {"burnish/rows/stencil.cuh"},
                              struct_text("Schedule", settings) + "\n" + struct_text("Op : Arguments", members),
                              "rows::stencil<Schedule>(Op{arguments});\n",
                              std::to_string(threads)}),
               {.grid = {ceil_div(coordinates.patches(), threads * unroll), 1, 1},
                .block = {threads, 1, 1},
                .arguments = writer.arguments()});
    add_guards(plan, assume.guards());
    return plan;
  }

 private:
  struct Layout {
    PatchCoordinates coordinates;
    Expr start;
    Patch patch;
  };

  /// In bytes, between the windows of neighbouring results.
  int64_t input_step(const Assumptions& assume) const {
    int64_t step = 0;
    for (const int id : body_.all(Instruction::Kind::Load)) {
      const bool is_filter =
          assume.hint(product(region_.graph.inputs()[body_[id].input].shape)) < assume.hint(product(result_.shape));
      if (is_filter) continue;
      step = std::max(step, assume.typical_stride(body_[id].expr, order_.back()) * size_of(body_[id].dtype));
    }
    return step;
  }

  /// A block's results are then one run, which ends where the first digit of the next patch's number says.
  bool is_dense() const {
    Expr stride = 1;
    for (size_t i = order_.size(); i-- > 0; stride = stride * result_.shape[order_[i]]) {
      if (result_.strides[order_[i]] != stride) return false;
    }
    return order_.size() > 1;
  }

  std::optional<Layout> lay_out(int lanes, Assumptions& assume) const {
    if (order_.empty()) return std::nullopt;
    const int inner = order_.back();
    PatchCoordinates coordinates;
    Index first(result_.shape.size());
    for (const int axis : order_) {
      const int step = axis == inner ? lanes : 1;
      first[axis] = coordinates.digit(fmt::format("i{}", axis), ceil_div(result_.shape[axis], step)) * step;
    }
    const bool is_even = assume.divisible(result_.shape[inner], lanes);
    std::vector<Patch::Element> elements;
    for (Index at = first; std::ssize(elements) < lanes; at[inner] = at[inner] + 1) {
      elements.push_back({at, offset_of(at, result_.strides), {is_even ? 0 : result_.shape[inner] - 1 - at[inner]}});
    }
    auto patch = Patch::make(region_.graph, body_, elements, assume);
    if (!patch) return std::nullopt;
    return Layout{std::move(coordinates), offset_of(first, result_.strides), std::move(*patch)};
  }

  const Region& region_;
  Target target_;
  const TensorSpec& result_;
  Body body_;
  std::vector<int> order_;
};

}  // namespace

std::unique_ptr<Lowering> make_stencil_lowering(const Region& region, const Target& target) {
  const auto taps = region.domain.extents[Domain::kColumn].constant();
  if (region.domain.kind != Domain::Kind::Reduce || !taps || *taps > kMostTaps || !can_unroll(region.graph))
    return nullptr;
  const RowsWork work(region.graph, region.domain);
  if (!work.per_row || work.main_load < 0) return nullptr;
  Assumptions assume(region.graph.symbols());
  // Rows would load the filters of neighbouring channels one by one.
  const bool has_filters = std::ranges::any_of(work.body.all(Instruction::Kind::Load), [&](int id) {
    const Instruction& load = work.body[id];
    return load.depends_on(Domain::kColumn) && assume.typical_stride(load.expr, Domain::kRow) > 1;
  });
  for (const bool across : {false, true}) {
    const auto functor = RowsFunctor::make(work, {across, std::max((across ? 8 : 16) / work.element_bytes, 1)}, assume);
    if (functor && functor->reads_vectors() && (across ? !has_filters : *taps >= 32)) return nullptr;
  }
  auto lowering = std::make_unique<StencilLowering>(region, target);
  return lowering->ranked().empty() ? nullptr : std::move(lowering);
}

}  // namespace burnish
