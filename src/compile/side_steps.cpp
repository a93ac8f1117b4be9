#include "compile/side_steps.hpp"

#include <algorithm>
#include <utility>

#include "compile/assembly.hpp"

namespace burnish {
namespace {

// A join costs about as much as a launch, so steps go in batches. These bound the memory that waits for its use.
constexpr size_t kLongestBatch = 16;
constexpr int64_t kMostBatchBytes = 8 << 20;

/// The steps that could run first, in batches that double in length.
std::vector<std::vector<size_t>> batches_of_ready_steps(Plan& plan) {
  const std::vector<int64_t> hints = hints_of(plan.symbols);
  std::vector<bool> is_used(plan.scratch.size());
  std::vector<std::vector<size_t>> batches;
  int64_t batch_bytes = 0;
  for (size_t position = 0; position < plan.steps.size(); ++position) {
    bool is_ready = true;
    std::vector<int> buffers;
    for_each_address(plan.steps[position], [&](const Address& address) {
      const auto [kind, index] = address.buffer;
      if (kind == BufferRef::Kind::Scratch) buffers.push_back(index);
      if (kind == BufferRef::Kind::Output || (kind == BufferRef::Kind::Scratch && is_used[index])) is_ready = false;
    });
    int64_t bytes = 0;
    for (const int index : buffers)
      bytes += is_used[index] ? 0 : plan.scratch[index].evaluate(hints), is_used[index] = true;
    if (!is_ready || bytes > kMostBatchBytes) continue;

    const size_t longest = std::min(size_t{1} << std::min<size_t>(batches.size(), 8) >> 1, kLongestBatch);
    if (batches.empty() || batches.back().size() >= longest || batch_bytes + bytes > kMostBatchBytes) {
      batches.emplace_back();
      batch_bytes = 0;
    }
    batches.back().push_back(position);
    batch_bytes += bytes;
  }
  return batches;
}

}  // namespace

void run_ahead_on_side(Plan& plan) {
  constexpr size_t kFewestBatches = 3;
  if (plan.target.kind != DeviceKind::Cuda) return;
  const auto batches = batches_of_ready_steps(plan);
  if (batches.size() < kFewestBatches) return;

  // Where one batch is first needed, it is joined and the next one starts. The first batch stays where it is.
  std::vector<Step> steps;
  bool must_join = false;
  const auto append = [&](const Step& step) { steps.emplace_back(step).joins = std::exchange(must_join, false); };
  for (size_t position = 0, reached = 0; position < plan.steps.size(); ++position) {
    if (reached < batches.size() && position == batches[reached].front()) {
      must_join = reached++ > 0;
      for (const size_t next : reached < batches.size() ? batches[reached] : std::vector<size_t>()) {
        plan.steps[next].on_side = true;
        append(plan.steps[next]);
      }
    }
    if (!plan.steps[position].on_side) append(plan.steps[position]);
  }
  plan.steps = std::move(steps);
}

}  // namespace burnish
