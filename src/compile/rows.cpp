#include "compile/rows.hpp"

#include <fmt/format.h>

#include "compile/assembly.hpp"
#include "compile/emit/kernel_writer.hpp"
#include "compile/rows_schedule.hpp"

namespace burnish {
namespace {

using Kind = Domain::Kind;

/// The longest run of about a sector or more into which an axis divides, or 1.
int64_t transposing_tile(const Expr& extent) {
  if (extent.constant() && extent.offset() < 64 && extent.offset() % 32 != 0) return extent.offset();
  int64_t tile = 32;
  while (tile >= 4 && extent % tile != 0) tile /= 2;
  return tile >= 4 ? tile : 1;
}

/// A map that reads along one axis and writes along another walks both in small tiles, so that a block uses whole
/// sectors on both sides.
Domain tile_if_transposing(const Region& region) {
  if (region.domain.kind != Kind::Map) return region.domain;
  const TensorSpec& result = region.graph.outputs()[0].spec;
  const Assumptions assume(region.graph.symbols());
  std::vector<int> order = memory_order(result.strides, assume.hints());
  std::erase_if(order, [&](int axis) { return result.shape[axis] == 1; });
  const RowsWork flat(region.graph, region.domain);
  if (order.size() < 2 || flat.main_load < 0) return region.domain;

  const int written = order.back();
  const Expr offset = flat.body[flat.main_load].expr;
  if (assume.typical_stride(offset, Domain::kColumn) <= 1 || variables_in(offset).size() > 1) return region.domain;
  Shape walked;
  for (const int axis : order) walked.push_back(result.shape[axis]);
  const Expr by_axis = offset.substitute(Index{0, flatten(axis_variables(walked), walked)});
  for (size_t place = 0; place + 1 < order.size(); ++place) {
    if (assume.typical_stride(by_axis, static_cast<int>(place)) != 1) continue;
    const int64_t down = transposing_tile(walked[place]);
    const int64_t across = transposing_tile(walked.back());
    if (down == 1 || across % 8 != 0) break;
    walked[place] = walked[place] / down;
    walked.back() = walked.back() / across;
    walked.insert(walked.end(), {down, across});
    Domain tiled = region.domain;
    const Index digits = unflatten(tiled.variable(Domain::kColumn), walked);
    for (size_t i = 0; i < order.size(); ++i) tiled.index[order[i]] = digits[i];
    tiled.index[order[place]] = digits[place] * down + digits[order.size()];
    tiled.index[written] = tiled.index[written] * across + digits.back();
    return tiled;
  }
  return region.domain;
}

class RowsLowering final : public Lowering {
 public:
  RowsLowering(const Region& region, Target target)
      : name_(region.name()),
        target_(std::move(target)),
        work_(region.graph, target_.kind == DeviceKind::Cuda ? tile_if_transposing(region) : region.domain) {}

  Workload workload() const override {
    return work_.domain.kind == Kind::Map ? Workload::Elementwise : Workload::Reduction;
  }
  std::vector<Knob> knobs() const override { return rows_knobs(work_, target_); }

  std::vector<Schedule> ranked() const override {
    std::vector<Schedule> schedules;
    for (const RowsSchedule& choice : rank_rows(work_, target_)) {
      Schedule schedule = choice.with_knobs(knobs());
      if (std::ranges::find(schedules, schedule) == schedules.end() && lower(schedule))
        schedules.push_back(std::move(schedule));
    }
    return schedules;
  }

  std::optional<Plan> lower(const Schedule& schedule) const override {
    if (!sets_knobs(schedule)) return std::nullopt;
    RowsSchedule s = RowsSchedule::from(schedule);
    Assumptions assume(work_.graph.symbols());
    const auto functor =
        RowsFunctor::make(work_, {s.across != 0, s.lanes, s.keep != RowsSchedule::Nowhere, target_.kind}, assume);
    if (!functor) return std::nullopt;
    const bool on_gpu = target_.kind == DeviceKind::Cuda;
    if (!on_gpu && work_.domain.kind == Kind::Scan && s.across == 0) return std::nullopt;
    std::optional<Launch> launch = on_gpu ? geometry(s, functor->chunk_bytes(), assume) : Launch{};
    if (!launch) return std::nullopt;

    KernelWriter::Source source{.name = name_, .headers = {on_gpu ? "burnish/rows.cuh" : "burnish/rows_host.hpp"}};
    if (s.cluster > 1) source.headers.emplace_back("burnish/rows/cluster.cuh");
    source.definitions = struct_text("Schedule", schedule_members(s, *launch)) + "\n" + functor->text();
    source.call = fmt::format("rows::{}<Schedule>(Op{{arguments}});\n", skeleton(s));
    source.bounds = std::to_string(s.threads);
    const KernelWriter writer(work_.graph, std::array{&work_.body}, {work_.rows(), work_.columns(), work_.store_offset},
                              {{BufferRef::Kind::Output, 0}}, work_.graph.outputs()[0].spec.dtype, assume);
    launch->arguments = writer.arguments();

    Plan plan = empty_plan(work_.graph, target_);
    add_launch(plan, writer.finish(target_.kind, source), std::move(*launch));
    add_guards(plan, assume.guards());
    return plan;
  }

 private:
  std::string skeleton(const RowsSchedule& s) const {
    if (work_.domain.kind == Kind::Map) return "map";
    return fmt::format("{}{}", work_.domain.kind == Kind::Scan ? "scan_" : "", s.across != 0 ? "across" : "along");
  }

  std::string schedule_members(const RowsSchedule& s, const Launch& launch) const {
    if (target_.kind == DeviceKind::Cpu) return fmt::format("static constexpr int kLanes = {};\n", s.lanes);
    std::string members = fmt::format("static constexpr int kLanes = {}, kUnroll = {}, kThreads = {}, kTeam = {};\n",
                                      s.lanes, s.unroll, s.threads, s.team);
    if (work_.domain.kind != Kind::Reduce) return members;
    constexpr std::array kKeepNames = {"Nowhere", "Registers", "Shared"};
    if (s.cluster > 1) members += fmt::format("static constexpr int kRowsAhead = {};\n", rows_ahead(s, launch));
    return members + fmt::format("static constexpr auto kKeep = rows::Keep::{};\nusing Blocks = rows::{};\n",
                                 kKeepNames[s.keep],
                                 s.cluster > 1 ? fmt::format("Cluster<{}>", s.cluster) : "OneBlock");
  }

  /// A share of the rows that are in flight. Too long a lead is far worse than none, since L2 then drops them unread.
  int64_t rows_ahead(const RowsSchedule& s, const Launch& launch) const {
    constexpr int kThreadsAtUsualRegisters = 1280;
    const int64_t block_bytes = std::max<int64_t>(launch.shared_bytes.evaluate(hints_of(work_.graph.symbols())), 1);
    const int64_t blocks = std::min<int64_t>(target_.shared_bytes / block_bytes, kThreadsAtUsualRegisters / s.threads);
    return std::min(blocks * target_.processors * s.ahead / 4, target_.cache_bytes * 5 / 16 / block_bytes) / s.cluster;
  }

  /// Settles what follows from the schedule, or finds that it is not legal.
  std::optional<Launch> geometry(RowsSchedule& s, int chunk_bytes, Assumptions& assume) const {
    constexpr int kRegisterBytes = 192;  // of a thread's chunks; more would spill
    constexpr int kStaticSharedBytes = 4096;
    const bool folds_along = skeleton(s) == "along";
    if (!folds_along && (s.cluster > 1 || s.keep == RowsSchedule::Shared)) return std::nullopt;
    if (skeleton(s) == "scan_across" && s.team > 1) return std::nullopt;
    if (s.cluster > 1 && s.team < 32) return std::nullopt;
    s.threads = s.cluster > 1 ? s.team : std::max(s.threads, s.team);

    Launch launch{.block = {s.threads, 1, 1}, .cluster = s.cluster};
    const Expr chunks_per_thread = ceil_div(work_.columns() / (s.across != 0 ? 1 : s.lanes), s.team * s.cluster);
    if (work_.domain.kind == Kind::Map) {
      launch.grid[0] = ceil_div(work_.columns(), s.threads * s.unroll * s.lanes);
    } else {
      launch.grid[0] = ceil_div(work_.rows(), s.threads / s.team * (s.across != 0 ? s.lanes : 1)) * s.cluster;
    }
    if (s.across != 0 && s.team > 1) {
      const bool wide = std::ranges::any_of(work_.body.all(Instruction::Kind::Fold),
                                            [&](int id) { return size_of(work_.body[id].dtype) > 4; });
      launch.shared_bytes = s.threads * s.lanes * (wide ? 8 : 4);
    }
    if (s.keep == RowsSchedule::Shared) launch.shared_bytes = chunks_per_thread * s.threads * chunk_bytes;
    if (s.keep == RowsSchedule::Registers) {
      const int64_t held = std::max<int64_t>(assume.hint(chunks_per_thread), 1);
      if (held * std::max(chunk_bytes, s.across != 0 ? 4 : 16) > kRegisterBytes ||
          !assume.at_least(held, chunks_per_thread))
        return std::nullopt;
      s.unroll = static_cast<int>(held);
    }
    if (!assume.at_least(target_.shared_bytes - kStaticSharedBytes, launch.shared_bytes)) return std::nullopt;
    return launch;
  }

  std::string name_;
  Target target_;
  RowsWork work_;
};

}  // namespace

std::unique_ptr<Lowering> make_rows_lowering(const Region& region, const Target& target) {
  return std::make_unique<RowsLowering>(region, target);
}

}  // namespace burnish
