#include "compile/emit/rows_functor.hpp"

#include <fmt/format.h>

#include <fmt/ranges.h>

#include <algorithm>

#include "compile/emit/kernel_writer.hpp"

namespace burnish {
namespace {

using Kind = Instruction::Kind;

VariableNames names() { return {{Domain::kRow, "row"}, {Domain::kColumn, "column"}}; }

std::vector<int> operands_of_pass(const Body& body, int pass) {
  std::vector<int> operands;
  for (const int id : body.all(Kind::Fold)) {
    if (body[id].pass == pass + 1) operands.push_back(body[id].operands[0]);
  }
  return operands;
}

/// Loads that wait for no fold can start early. Of those, only a row's own, which the first pass reads, are worth
/// keeping.
std::vector<int> loads_to_fetch(const RowsWork& work, bool keeps) {
  const Body& body = work.body;
  std::vector<int> loads = keeps ? body.closure(operands_of_pass(body, 0)) : body.all(Kind::Load);
  std::erase_if(loads, [&](int id) {
    const bool shared_by_rows = !body[id].depends_on(Domain::kRow) && work.rows() != 1;
    return body[id].kind != Kind::Load || body[id].pass > 0 || !body[id].depends_on(Domain::kColumn) ||
           (keeps && shared_by_rows);
  });
  return loads;
}

LaneModel lanes_of(const RowsWork& work, const RowsFunctor::Options& options, Assumptions& assume, const Expr& skew,
                   const std::shared_ptr<std::set<Expr>>& conditions) {
  LaneModel lanes(assume, options.across ? Domain::kRow : Domain::kColumn, options.lanes, skew);
  // A channel's weight, say, is then one load for all lanes but those that straddle two channels.
  const bool may_take_lanes_apart = !options.across && work.domain.kind != Domain::Kind::Scan;
  if (may_take_lanes_apart && options.lanes > 1 && work.body.all(Kind::Subscript).empty())
    lanes.allow_exceptions(conditions);
  return lanes;
}

/// For a skeleton that prefetches rows. Empty unless there are several passes, and the largest input's columns are
/// neighbours.
std::string address_member(const RowsWork& work) {
  if (!work.revisits_rows() || work.main_load < 0) return "";
  const Instruction& load = work.body[work.main_load];
  const Expr start = load.expr - work.domain.variable(Domain::kColumn);
  if (!load.mask.empty() || !load.needs.empty() || start.uses_variable(Domain::kColumn)) return "";
  return member_text("", "auto row_start(Index row)",
                     fmt::format("return in{} + ({});", load.input, index_text(start, names())));
}

}  // namespace

RowsWork::RowsWork(const Graph& region_graph, Domain loops)
    : graph(region_graph),
      domain(std::move(loops)),
      body(graph, graph.outputs()[0].node, domain, domain.index),
      store_offset(offset_of(domain.index, graph.outputs()[0].spec.strides)) {
  for (const int id : body.all(Kind::Fold)) passes = std::max(passes, body[id].pass);
  per_row = domain.kind == Domain::Kind::Reduce &&
            std::ranges::none_of(domain.index, [](const Expr& e) { return e.uses_variable(Domain::kColumn); });
  if (!per_row) element_bytes = size_of(body[body.result].dtype);

  const std::vector<int64_t> hints = hints_of(graph.symbols());
  int64_t most_bytes = -1;
  for (const int id : body.all(Kind::Load)) {
    if (!body[id].depends_on(Domain::kColumn)) continue;
    const int64_t elements = product(graph.inputs()[body[id].input].shape).evaluate(hints);
    const int size = size_of(body[id].dtype);
    if (2 * elements > product(domain.extents).evaluate(hints)) element_bytes = std::max(element_bytes, size);
    if (elements * size > most_bytes) main_load = id;
    most_bytes = std::max(most_bytes, elements * size);
  }
  if (per_row && main_load >= 0) element_bytes = std::max(element_bytes, size_of(body[main_load].dtype));
}

std::optional<RowsFunctor> RowsFunctor::make(const RowsWork& work, const Options& options, Assumptions& assume) {
  if (work.domain.kind == Domain::Kind::Map) {
    return RowsFunctor(work, options, assume, 0, work.columns() % options.lanes != 0);
  }
  if (options.across || work.domain.kind == Domain::Kind::Scan) {
    if (!assume.divisible(options.across ? work.rows() : work.columns(), options.lanes)) return std::nullopt;
    return RowsFunctor(work, options, assume, 0, false);
  }
  // Rows of an odd length start at every alignment. Each row's chunks are then shifted to where memory is aligned.
  Expr skew = work.main_load < 0 ? 0 : work.body[work.main_load].expr - work.domain.variable(Domain::kColumn);
  if (variables_in(skew) != std::vector{Domain::kRow} && skew.has_variables()) skew = 0;
  if (assume.divisible(skew, options.lanes)) skew = 0;
  return RowsFunctor(work, options, assume, skew, skew != 0 || !assume.divisible(work.columns(), options.lanes));
}

RowsFunctor::RowsFunctor(const RowsWork& work, const Options& options, Assumptions& assume, const Expr& skew,
                         bool ragged)
    : work_(work),
      lanes_(options.lanes),
      skew_(skew),
      ragged_(ragged),
      conditions_(std::make_shared<std::set<Expr>>()),
      printer_(work.body, lanes_of(work, options, assume, skew, conditions_), names(), options.device),
      fetched_(loads_to_fetch(work, options.keeps)) {}

std::string RowsFunctor::on_exception(std::string_view statements) const {
  if (conditions_->empty()) return "";
  std::vector<std::string> failures;
  for (const Expr& condition : *conditions_) failures.push_back(index_text(condition, names()) + " < 0");
  return fmt::format("if constexpr (N > 1) {{\n  if ({}) {{\n    {}\n  }}\n}}\n", fmt::join(failures, " || "),
                     statements);
}

/// `call` is the member's own name and first arguments.
std::string RowsFunctor::exception_text(std::string_view call) const {
  return on_exception(fmt::format(
      "for (Index end = column + N; column < end; ++column) {}, fetch<1>(row, column), row, column);\n    return;",
      call));
}

std::string RowsFunctor::folds_text() const {
  const Body& body = work_.body;
  std::string text;
  std::string state;
  std::string start;
  std::vector<std::string> updates(work_.passes);
  std::vector<std::string> merges(work_.passes);
  for (const int id : body.all(Kind::Fold)) {
    const Instruction& fold = body[id];
    const std::string_view op = info_of(fold.op).name;
    const std::string identity = literal_text(identity_of(fold.op, fold.dtype), fold.dtype);
    state += fmt::format("Lanes<{}, N> v{};\n", type_name(fold.dtype), id);
    start += fmt::format("{}splat<N>({})", start.empty() ? "" : ", ", identity);
    updates[fold.pass - 1] +=
        fmt::format("state.v{0}[lane] = op::{1}(state.v{0}[lane], v{2});\n", id, op, fold.operands[0]);
    merges[fold.pass - 1] +=
        fmt::format("team.template merge<{0}>(state.v{0}, [](auto a, auto b) {{ return op::{1}(a, b); }});\n", id, op);
    if (work_.domain.kind == Domain::Kind::Scan) {
      text += fmt::format("using Running = {};\n", type_name(fold.dtype)) +
              member_text("", "Running identity()", "return " + identity + ";");
    }
  }

  text += "\ntemplate <int N>\n" + struct_text("State", state) +
          member_text("int N", "State<N> start()", "return {" + start + "};");
  for (int pass = 0; pass < work_.passes; ++pass) {
    text += member_text(
        "int N", fmt::format("void fold(Pass<{}>, auto& state, const Chunk<N>& chunk, Index row, Index column)", pass),
        exception_text(fmt::format("fold<1>(Pass<{}>{{}}, state", pass)) +
            printer_.compute(operands_of_pass(body, pass), fetched_, updates[pass]));
    text += member_text("", fmt::format("void merge(Pass<{}>, auto& state, auto& team)", pass), merges[pass]);
  }
  return text;
}

std::string RowsFunctor::text() const {
  // Printing finds the conditions, so what may add to them is printed before what tests them.
  const std::string finish = printer_.compute_result(fetched_) + printer_.store_result(work_.store_offset);
  const std::string fetch = printer_.fetch(fetched_);
  folds_text();

  std::string members =
      fmt::format("static constexpr int kFolds = {};\nstatic constexpr bool kPerRow = {}, kRagged = {};\n",
                  work_.passes, work_.per_row, ragged_);
  members += member_text("", "Index rows()", fmt::format("return {};", index_text(work_.rows())));
  members += member_text("", "Index columns()", fmt::format("return {};", index_text(work_.columns())));
  if (ragged_)
    members +=
        member_text("", "Index head(Index row)", fmt::format("return {};", index_text(-skew_ % lanes_, names())));

  members += address_member(work_);
  members += "\ntemplate <int N>\n" + struct_text("Chunk", printer_.chunk_members(fetched_));
  // Past an exception a lane's own address is wrong, and may lie outside the tensor. That chunk is never used.
  const bool reads_by_lane = std::ranges::any_of(fetched_, [&](int id) { return printer_.is_per_lane(id); });
  members +=
      member_text("int N", "Chunk<N> fetch(Index row, Index column)",
                  (reads_by_lane ? on_exception("return {};") : "") + "Chunk<N> chunk;\n" + fetch + "return chunk;\n");
  members += folds_text();
  members +=
      member_text("int N",
                  work_.per_row ? "void finish(const auto& state, Index row)"
                                : "void finish(const auto& state, const Chunk<N>& chunk, Index row, Index column)",
                  (work_.per_row ? "" : exception_text("finish<1>(state")) + finish);
  return struct_text("Op : Arguments", members);
}

}  // namespace burnish
