#include "compile/cuda/attend/attend.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "compile/assembly.hpp"
#include "compile/cuda/attend/schedule.hpp"
#include "compile/cuda/attend/score_form.hpp"
#include "compile/cuda/pipeline_hooks.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/reductions.hpp"

namespace burnish {
namespace {

/// With one query, the heads that share keys and values can be the rows of one tile. Returns how many those are.
int heads_to_join(const Graph& region, const AttentionForm& form) {
  constexpr int kMostHeads = 64;
  for (int heads = kMostHeads; heads > 1 && form.queries == 1; --heads) {
    if (form.batches % heads != 0) continue;
    const auto is_shared = [&](NodeId contraction) {
      Graph graph = region;
      const Value operand = {&graph, region[contraction].operands[1]};
      const bool is_keys = contraction == form.scores;
      const Shape shape = {form.batches / heads, heads, is_keys ? form.keys : form.width,
                           is_keys ? form.features : form.keys};
      const Body body(graph, reshape(operand, shape).id, {Domain::Kind::Product, shape}, axis_variables(shape));
      return !body[body.result].depends_on(1);
    };
    if (is_shared(form.scores) && is_shared(form.output)) return heads;
  }
  return 1;
}

/// An attention over the loops (batch, query, key) and (batch, query, feature of a value).
struct AttendWork {
  AttendWork(const Region& source, AttentionForm found)
      : region(source),
        form(std::move(found)),
        graph(source.graph),
        joined(heads_to_join(graph, form)),
        batches(form.batches / joined),
        queries(form.queries * joined),
        q(graph, reshape(operand(form.scores, 0), {batches, queries, form.features}).id),
        k(graph, shared(operand(form.scores, 1), form.keys, form.features)),
        v(graph, shared(operand(form.output, 1), form.width, form.keys)),
        scores(score_body()),
        score_form(scores),
        domain(result_domain()) {}

  const Region& region;
  AttentionForm form;
  Graph graph;  // the region's, and the operands
  int joined;
  Expr batches, queries;
  ProductOperand q, k, v;
  Body scores;
  ScoreForm score_form;
  Domain domain;

 private:
  Value operand(NodeId contraction, int side) { return {&graph, graph[contraction].operands[side]}; }

  NodeId shared(Value x, const Expr& rows, const Expr& depth) const {
    return reshape(slice(reshape(x, {batches, joined, rows, depth}), 1, 0, 1), {batches, rows, depth}).id;
  }

  Body score_body() {
    const Shape shape = {batches, queries, form.keys};
    return {graph, reshape({&graph, form.logits}, shape).id, {Domain::Kind::Product, shape}, axis_variables(shape)};
  }

  Domain result_domain() const {
    if (joined == 1) return region.domain;
    const Shape extents = {batches, queries, form.width};
    const Index at = axis_variables(extents);
    return {Domain::Kind::Product, extents, substitute(region.domain.index, Index{at[0] * joined + at[1], 0, at[2]})};
  }
};

/// Writes the plan for one schedule: repacks, the kernel, and the launch that weighs the parts of split keys.
class AttendEmitter {
 public:
  AttendEmitter(const AttendWork& work, const AttendTraits& traits, const AttendSchedule& schedule,
                const Target& target)
      : work_(work),
        traits_(traits),
        s_(schedule),
        graph_(work.region.graph),
        assume_(graph_.symbols()),
        plan_(empty_plan(graph_, target)),
        pitch_(round_up(work.form.width, 4) + 4) {}

  Plan emit() && {
    const AttentionForm& form = work_.form;
    const Expr tiles = ceil_div(work_.queries, s_.tile_m);
    const Expr pieces = work_.batches * s_.splits * (s_.pairs_tiles ? ceil_div(tiles, 2) : tiles);
    std::vector<Expr> sizes = {work_.batches, work_.queries, form.keys, form.features, form.width, pieces};
    if (!assume_.fit_32_bits(sizes))
      throw UnsupportedError("an attention of {} is too large: each size must be under 2^31", shape_text(sizes));
    for (const Expr& size : sizes) assume_.at_least(size, 1);
    assume_.at_least(traits_.features, form.features);
    assume_.at_least(traits_.width, form.width);
    // Not for correctness: with more work than multiprocessors, splitting the keys would only be slow.
    if (s_.splits > 1) assume_.at_least(max(assume_.hint(pieces), plan_.target.processors) * 2, pieces);

    const ResultPlace place = result_place();
    const Body epilogue(graph_, s_.splits == 1 ? graph_.outputs()[0].node : form.output, work_.domain,
                        work_.domain.index);
    sizes.insert(sizes.end(), {place.offset, first_key(), last_key()});
    for (const ProductOperand* operand : {&work_.q, &work_.k, &work_.v})
      std::ranges::copy(coordinates_of(*operand, plan_.target), std::back_inserter(sizes));
    KernelWriter writer(graph_, std::array{&epilogue, &work_.scores}, sizes, {place.buffer},
                        epilogue[epilogue.result].dtype, assume_);

    PipelineHooks hooks(plan_, writer, assume_);
    hooks.define("Score", score_members());
    std::string call = "attend::run<Schedule>(\n    Score{arguments},\n    " + hooks.copier("Q", work_.q, s_.tile_m);
    call += ",\n    " + hooks.copier("K", work_.k, s_.tile_n);
    call += ",\n    " + hooks.copier("V", work_.v, traits_.width);
    call += ",\n    " + hooks.epilogue(epilogue, place, work_.queries % s_.tile_m == 0 && form.width == traits_.width) +
            ");\n";

    const int threads = s_.tile_m * 2 + 128;
    add_launch(plan_,
               writer.finish(DeviceKind::Cuda, {work_.region.name(),
                                                {"burnish/attend.cuh"},
                                                schedule_struct() + hooks.definitions(),
                                                call,
                                                fmt::format("{}, 1", threads)}),
               {.grid = {min(pieces, plan_.target.processors), 1, 1},
                .block = {threads, 1, 1},
                .shared_bytes = s_.shared_bytes,
                .arguments = writer.arguments()});
    if (s_.splits > 1) weigh_parts(place.buffer);
    add_guards(plan_, assume_.guards());
    return std::move(plan_);
  }

 private:
  /// Each part of split keys is one more batch of float32 results. A row ends with its peak and its total.
  ResultPlace result_place() {
    ResultPlace place{.buffer = {BufferRef::Kind::Output, 0},
                      .offset = offset_of(work_.domain.index, graph_.outputs()[0].spec.strides),
                      .rows = work_.queries,
                      .columns = work_.form.width};
    if (s_.splits == 1) return place;
    const Shape parts = {work_.batches * s_.splits, work_.queries, work_.form.width};
    place.buffer = add_scratch(plan_, parts[0] * parts[1] * pitch_ * 4);
    place.offset = offset_of(axis_variables(parts), Shape{parts[1] * pitch_, pitch_, 1});
    return place;
  }

  void weigh_parts(BufferRef parts) {
    const TensorSpec spec = {"parts", DType::F32, {s_.splits, work_.batches * work_.queries, pitch_}};
    add_finisher(plan_, graph_, work_.form.output, parts, spec, [&](Value rows) {
      const Value results = slice(rows, 2, 0, work_.form.width);
      const auto from_end = [&](int place) { return broadcast_to(slice(rows, 2, pitch_ - place, 1), results.shape()); };
      const Value weights =
          (work_.form.zeroes_blind_rows ? ops::masked_softmax : ops::softmax)(from_end(2), 0) * from_end(1);
      const Value total = reduce(ScalarOp::Add, weights, {0});
      return reduce(ScalarOp::Add, results * weights, {0}) / ops::where(ops::equal(total, 0), 1.0, total);
    });
  }

  Expr first_key() const { return work_.score_form.first_key.value_or(0); }
  Expr last_key() const { return work_.score_form.last_key.value_or(work_.form.keys - 1); }

  std::string score_members() {
    const auto& [first, last, scale] = work_.score_form;
    const ResultPlace place{.columns = work_.form.keys};
    const auto edge = [&](std::string_view name, const Expr& key) {
      // Kept near the keys, so that it fits 32 bits whatever constants the model has.
      const Expr near = max(min(key, work_.form.keys), -1);
      return member_text("", fmt::format("int {}(Index m)", name),
                         fmt::format("return {};", index_text(near, place.names())));
    };
    std::string members = fmt::format(
        "static constexpr bool kHasWindow = {}, kIsScaling = {}, kZeroesBlindRows = {};\nstatic constexpr f32 kScale = "
        "{:.9e}f;\n",
        first.has_value(), scale.has_value(), work_.form.zeroes_blind_rows, scale.value_or(1));
    members += size_member("batches", work_.batches) + size_member("queries", work_.queries) +
               size_member("keys", work_.form.keys) + edge("first_key", first_key()) + edge("last_key", last_key());
    if (s_.splits > 1) {
      members += member_text("", "f32* weight(Index batch, Index m)",
                             fmt::format("return out + (batch * queries() + m + 1) * ({}) - 2;", index_text(pitch_)));
    }
    return scale ? members : members + apply_members(work_.scores, place, assume_);
  }

  std::string schedule_struct() const {
    return struct_text(
        "Schedule",
        fmt::format("using Element = {};\nstatic constexpr int kTileM = {}, kTileN = {}, kFeatures = {}, kWidth = {};\n"
                    "static constexpr int kSplits = {}, kStages = {}, kStagingDepth = {}, kSharedBytes = {};\n"
                    "static constexpr bool kTakeTurns = {}, kPairsTiles = {}, kEndsOnTile = {};\n",
                    type_name(work_.q.dtype()), s_.tile_m, s_.tile_n, traits_.features, traits_.width, s_.splits,
                    s_.stages, s_.staging, s_.shared_bytes, s_.takes_turns, s_.pairs_tiles, s_.ends_on_tile));
  }

  const AttendWork& work_;
  const AttendTraits& traits_;
  const AttendSchedule& s_;
  const Graph& graph_;
  Assumptions assume_;
  Plan plan_;
  Expr pitch_;
};

class AttendLowering final : public Lowering {
 public:
  AttendLowering(const Region& region, AttentionForm form, Target target)
      : target_(std::move(target)), work_(region, std::move(form)) {
    const Assumptions assume(region.graph.symbols());
    const auto& [first, last, scale] = work_.score_form;
    traits_ = {.batches = assume.hint(work_.batches),
               .queries = assume.hint(work_.queries),
               .keys = assume.hint(work_.form.keys),
               .features = static_cast<int>(assume.hint(work_.form.features)),
               .width = static_cast<int>(assume.hint(round_up(work_.form.width, 64))),
               .is_causal = !first && last && last->uses_variable(Domain::kM),
               .has_hook = !scale};
    const Expr seen = last.value_or(work_.form.keys - 1) - first.value_or(0) + 1;
    traits_.most_seen =
        std::max<int64_t>(1, seen.evaluate(assume.hints(), std::array<int64_t, 2>{0, traits_.queries - 1}));
  }

  Workload workload() const override { return Workload::Product; }
  std::vector<Knob> knobs() const override { return attend_knobs(); }
  std::vector<Schedule> ranked() const override { return rank_attend(traits_, target_); }

  std::optional<Plan> lower(const Schedule& schedule) const override {
    const auto settled = sets_knobs(schedule) ? AttendSchedule::from(schedule, traits_, target_) : std::nullopt;
    if (!settled) return std::nullopt;
    return AttendEmitter(work_, traits_, *settled, target_).emit();
  }

 private:
  Target target_;
  AttendWork work_;
  AttendTraits traits_;
};

}  // namespace

std::vector<AttentionForm> fused_attentions(const Graph& graph, const Target& target) {
  if (target.kind != DeviceKind::Cuda) return {};
  std::vector<AttentionForm> forms = match_attentions(graph);
  std::erase_if(forms, [&](const AttentionForm& form) {
    const int widest = target.is_hopper() ? 256 : 128;
    const auto fits = [&](const Expr& size) { return size != 0 && size.evaluate(hints_of(graph.symbols())) <= widest; };
    const DType dtype = graph[graph[form.scores].operands[0]].dtype;
    if (match_convolution(graph, form.scores) || match_convolution(graph, form.output)) return true;
    return !is_half(dtype) || graph[graph[form.output].operands[0]].dtype != dtype || !fits(form.features) ||
           !fits(form.width) || form.batches * form.queries * form.keys == 0;
  });
  return forms;
}

std::unique_ptr<Lowering> make_attend_lowering(const Region& region, const Target& target) {
  std::vector<AttentionForm> forms = fused_attentions(region.graph, target);
  return forms.empty() ? nullptr : std::make_unique<AttendLowering>(region, std::move(forms[0]), target);
}

}  // namespace burnish
