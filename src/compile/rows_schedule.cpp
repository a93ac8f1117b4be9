#include "compile/rows_schedule.hpp"

#include <bit>

namespace burnish {
namespace {

using Kind = Domain::Kind;
using Stage = Knob::Stage;

constexpr std::array<std::pair<std::string_view, int RowsSchedule::*>, 8> kFields = {{
    {"across", &RowsSchedule::across},
    {"lanes", &RowsSchedule::lanes},
    {"team", &RowsSchedule::team},
    {"cluster", &RowsSchedule::cluster},
    {"keep", &RowsSchedule::keep},
    {"ahead", &RowsSchedule::ahead},
    {"threads", &RowsSchedule::threads},
    {"unroll", &RowsSchedule::unroll},
}};

constexpr int kThreadsToFillProcessor = 1024;
constexpr int kLargestCluster = 16;

/// The power of two at or above `value`, within limits that are powers of two.
int power_of_two(int64_t value, int least, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(std::clamp<int64_t>(value, least, most))));
}

class Ranker {
 public:
  Ranker(const RowsWork& work, const Target& target)
      : work_(work),
        target_(target),
        assume_(work.graph.symbols()),
        rows_(std::max<int64_t>(assume_.hint(work.rows()), 1)),
        columns_(assume_.hint(work.columns())),
        threads_to_fill_(int64_t{target.processors} * kThreadsToFillProcessor) {}

  std::vector<RowsSchedule> rank() {
    const bool on_cpu = target_.kind == DeviceKind::Cpu;
    if (work_.domain.kind == Kind::Map) return {on_cpu ? RowsSchedule{.lanes = widest()} : for_map()};
    const bool across = prefers_across() || (on_cpu && work_.domain.kind == Kind::Scan);
    std::vector<RowsSchedule> ranked;
    if (on_cpu) {
      ranked.push_back({.across = across, .lanes = lanes_for(across)});
    } else if (across) {
      if (const auto kept = for_across_in_registers()) ranked.push_back(*kept);
      ranked.push_back(for_across());
    } else {
      ranked = for_along();
    }
    ranked.push_back({.across = 1});
    return ranked;
  }

 private:
  int largest_cluster() const { return target_.is_hopper() ? kLargestCluster : 1; }
  int widest() const { return target_.kind == DeviceKind::Cpu ? 16 : 16 / work_.element_bytes; }

  /// Whether neighbouring rows start close together, as a pool's windows do.
  bool is_window() const {
    const int64_t stride =
        work_.main_load < 0 ? 0 : assume_.typical_stride(work_.body[work_.main_load].expr, Domain::kRow);
    return stride > 0 && stride <= (rows_ >= threads_to_fill_ ? 16 : 4);
  }

  /// Threads should walk the way in which the data is contiguous. A short row is one thread's work.
  bool prefers_across() const {
    if (work_.main_load < 0 || rows_ == 1) return columns_ < 32;
    const Expr& offset = work_.body[work_.main_load].expr;
    const int64_t row_stride = assume_.typical_stride(offset, Domain::kRow);
    const int64_t column_stride = assume_.typical_stride(offset, Domain::kColumn);
    if (row_stride == columns_ && column_stride == 1) return columns_ < widest();
    return columns_ < 32 || (row_stride > 0 && (row_stride < column_stride || (is_window() && columns_ <= 512)));
  }

  /// The most lanes that are read as one vector. Scattered loads coalesce best with one.
  int lanes_for(bool across) {
    for (int lanes = widest(); lanes > 1; lanes /= 2) {
      if (!across && columns_ < 8 * lanes && columns_ % lanes != 0) continue;  // it would be mostly edge
      const auto functor = RowsFunctor::make(work_, {across, lanes}, assume_);
      // A scan pays for its shuffles once for all its lanes, however they are read.
      if (functor && (functor->reads_vectors() || (!across && work_.domain.kind == Kind::Scan))) return lanes;
    }
    return 1;
  }

  RowsSchedule for_map() {
    // DRAM is quickest when few pages are open at once, so no more loads are kept in flight than hide its latency.
    const bool scattered =
        work_.main_load >= 0 && !RowsFunctor::make(work_, {false, widest()}, assume_)->reads_vectors();
    const bool large = columns_ / widest() >= 8 * threads_to_fill_;
    return {.lanes = widest(), .threads = scattered ? 256 : 128, .unroll = !large ? 1 : scattered ? 4 : 2};
  }

  RowsSchedule for_across() {
    RowsSchedule schedule{.across = 1, .lanes = lanes_for(true)};
    schedule.unroll = schedule.lanes == 1 ? 8 : 4;
    if (schedule.lanes == 1 && is_window() && columns_ <= 512 && rows_ >= 4 * threads_to_fill_ && rows_ % 2 == 0)
      schedule.lanes = 2;
    if (work_.domain.kind == Kind::Scan) return {.across = 1, .lanes = schedule.lanes, .threads = 64, .unroll = 8};
    // A warp's threads should cover at least 64 neighbouring bytes between them.
    const int narrowest = std::max(4, 64 / (schedule.lanes * work_.element_bytes));
    const int64_t wanted = std::min(threads_to_fill_ * schedule.lanes / rows_, columns_ / 8);
    schedule.team = power_of_two(wanted, 1, 512 / std::min(narrowest, 32));
    // Scattered rows of a long fold are quicker with more threads than with more loads in each.
    if (schedule.lanes == 1 && columns_ >= 1024) schedule.team = std::max(schedule.team, 4);
    schedule.threads = std::max(256, schedule.team * std::min(narrowest, 32));
    return schedule;
  }

  /// A short row that is read more than once, such as the channels of a pixel.
  std::optional<RowsSchedule> for_across_in_registers() {
    constexpr int kHeldElements = 64, kHeldChunks = 32, kLargestTeam = 8;
    const int lanes = std::clamp(lanes_for(true), rows_ % 2 == 0 ? 2 : 1, 4);
    const int held = std::min(kHeldElements / lanes, kHeldChunks);
    if (!work_.revisits_rows() || columns_ > int64_t{held} * kLargestTeam) return std::nullopt;
    return RowsSchedule{.across = 1,
                        .lanes = lanes,
                        .team = power_of_two((columns_ + held - 1) / held, 1, kLargestTeam),
                        .keep = RowsSchedule::Registers};
  }

  std::vector<RowsSchedule> for_along() {
    const int lanes = lanes_for(false);
    const int64_t chunks = std::max<int64_t>(columns_ / lanes, 1);
    const int64_t team_to_fill = std::min(threads_to_fill_ / rows_, chunks);
    const int64_t smallest_team = std::min<int64_t>(chunks, 8);  // a 128-byte line
    if (work_.domain.kind == Kind::Scan) {
      return {{.lanes = lanes,
               .team = power_of_two(std::min(std::max<int64_t>(team_to_fill, 32), chunks), 1, 1024),
               .unroll = 4}};
    }

    const bool reads_several = RowsFunctor::make(work_, {false, lanes}, assume_)->chunk_bytes() >= 32;
    RowsSchedule streamed{.lanes = lanes, .unroll = reads_several ? 2 : 4};
    const int64_t threads =
        std::max({std::min<int64_t>(chunks / 8, 256), smallest_team, std::min(team_to_fill, chunks / 2)});
    streamed.team = power_of_two(threads, 1, 512);
    if (streamed.team == 512)
      streamed.cluster = power_of_two(std::min(threads, chunks / 8) / 512, 1, largest_cluster());
    if (!work_.revisits_rows()) return {streamed};

    const int64_t row_bytes = chunks * RowsFunctor::make(work_, {false, lanes, true}, assume_)->chunk_bytes();
    RowsSchedule in_registers{.lanes = lanes, .keep = RowsSchedule::Registers, .threads = 128, .unroll = 4};
    in_registers.team = power_of_two(std::max({(chunks + 3) / 4, smallest_team, team_to_fill}), 1, 512);
    // Four blocks to a multiprocessor let one's loads overlap another's barriers.
    RowsSchedule in_shared{.lanes = lanes, .team = 256, .keep = RowsSchedule::Shared, .unroll = 4};
    const int64_t block_bytes = target_.shared_bytes / 4 - 2048;
    in_shared.cluster = power_of_two(std::max<int64_t>((row_bytes + block_bytes - 1) / block_bytes, streamed.cluster),
                                     1, largest_cluster());
    if (row_bytes / in_shared.cluster > block_bytes) in_shared.team = 512;
    if (row_bytes / in_shared.cluster < block_bytes * 2 / 3)
      in_shared.unroll = 2;  // six blocks fit, given fewer registers
    if (in_shared.cluster > 1) in_shared.ahead = 3;
    if (chunks <= 4 * 512) return {in_registers, in_shared, streamed};
    return {in_shared, streamed};
  }

  const RowsWork& work_;
  const Target& target_;
  Assumptions assume_;
  int64_t rows_;
  int64_t columns_;
  int64_t threads_to_fill_;
};

}  // namespace

RowsSchedule RowsSchedule::from(const Schedule& schedule) {
  RowsSchedule result;
  for (const auto& [name, field] : kFields) {
    if (const auto setting = schedule.find(name); setting != schedule.end()) result.*field = setting->second;
  }
  return result;
}

Schedule RowsSchedule::with_knobs(std::span<const Knob> knobs) const {
  Schedule schedule;
  for (const auto& [name, field] : kFields) {
    if (std::ranges::find(knobs, name, &Knob::name) != knobs.end()) schedule.emplace(name, this->*field);
  }
  return schedule;
}

std::vector<Knob> rows_knobs(const RowsWork& work, const Target& target) {
  const Kind kind = work.domain.kind;
  std::vector<Knob> knobs = {{"lanes", Stage::DataMovement, {1, 2, 4, 8, 16}}};
  if (kind != Kind::Map) knobs.push_back({"across", Stage::Structure, {0, 1}});
  if (target.kind == DeviceKind::Cpu) return knobs;
  if (kind != Kind::Map) knobs.push_back({"team", Stage::Structure, {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024}});
  if (kind == Kind::Reduce && target.is_hopper())
    knobs.push_back({"cluster", Stage::Structure, {1, 2, 4, 8, kLargestCluster}});
  if (work.revisits_rows()) knobs.push_back({"keep", Stage::DataMovement, {0, 1, 2}});
  if (work.revisits_rows() && target.is_hopper()) knobs.push_back({"ahead", Stage::DataMovement, {0, 1, 2, 3, 4}});
  knobs.push_back({"unroll", Stage::DataMovement, {1, 2, 4, 8}});
  knobs.push_back({"threads", Stage::Fine, {64, 128, 256, 512, 1024}});
  return knobs;
}

std::vector<RowsSchedule> rank_rows(const RowsWork& work, const Target& target) { return Ranker(work, target).rank(); }

}  // namespace burnish
