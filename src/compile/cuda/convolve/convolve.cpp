#include "compile/cuda/convolve/convolve.hpp"

#include <limits>
#include <utility>

#include "compile/cuda/convolve/emit.hpp"
#include "compile/cuda/convolve/schedule.hpp"
#include "compile/cuda/windows.hpp"

namespace burnish {
namespace {

class ConvolveLowering final : public Lowering {
 public:
  ConvolveLowering(std::string name, std::unique_ptr<ConvolutionWork> work, Target target)
      : name_(std::move(name)),
        work_(std::move(work)),
        target_(std::move(target)),
        ranked_(rank_convolve(*work_, target_)) {}

  Workload workload() const override { return Workload::Product; }
  std::vector<Knob> knobs() const override { return convolve_knobs(*work_); }

  std::vector<Schedule> ranked() const override {
    std::vector<Schedule> schedules;
    schedules.reserve(ranked_.size());
    for (const ConvolveSchedule& schedule : ranked_) schedules.push_back(schedule.knobs());
    return schedules;
  }

  std::optional<Plan> lower(const Schedule& schedule) const override {
    if (!sets_knobs(schedule)) return std::nullopt;
    const ConvolveSchedule s = ConvolveSchedule::from(schedule);
    const auto blocking = Blocking::of(*work_, s.blocking);
    const auto geometry = blocking ? Geometry::of(*work_, *blocking, s.tile, target_) : std::nullopt;
    return geometry ? emit_convolution(name_, *work_, *blocking, *geometry, target_) : std::nullopt;
  }

  /// Null unless its first choice can be lowered.
  static std::unique_ptr<ConvolveLowering> make(std::string name, const Graph& graph, const Target& target) {
    auto work = target.is_hopper() ? ConvolutionWork::of(graph) : nullptr;
    if (!work || suits_copied_windows(graph)) return nullptr;
    auto lowering = std::make_unique<ConvolveLowering>(std::move(name), std::move(work), target);
    return !lowering->ranked_.empty() && lowering->lower(lowering->ranked_[0].knobs()) ? std::move(lowering) : nullptr;
  }

  double cycles() const { return ranked_[0].cycles; }
  const ConvolutionWork& work() const { return *work_; }

 private:
  std::string name_;
  std::unique_ptr<ConvolutionWork> work_;
  Target target_;
  std::vector<ConvolveSchedule> ranked_;
};

}  // namespace

std::unique_ptr<Lowering> make_convolve_lowering(const Region& region, const Target& target) {
  return ConvolveLowering::make(region.name(), region.graph, target);
}

size_t best_to_absorb(std::span<const Graph> chain, const Target& target) {
  constexpr double kLaunchCycles = 6000, kBytesPerCycle = 1400, kInstructionsPerCycle = 60;
  const auto bytes_of = [](const Graph& graph) {
    return static_cast<double>(graph.outputs()[0].spec.span_bytes().evaluate(hints_of(graph.symbols())));
  };
  const double sums = bytes_of(chain[0]) / size_of(chain[0].outputs()[0].spec.dtype);
  size_t best = 0;
  double best_cycles = std::numeric_limits<double>::infinity();  // with every later link so far as a kernel of its own
  double instructions = 0;
  for (size_t i = 0; i < chain.size(); ++i) {
    const auto together = ConvolveLowering::make("", chain[i], target);
    if (!together) break;
    const auto& tail = together->work().tail;
    const double before =
        std::exchange(instructions, tail ? sums / static_cast<double>(tail->box_elements) * tail->instructions : 0);
    if (i > 0) {
      best_cycles += kLaunchCycles + std::max((bytes_of(chain[i - 1]) + bytes_of(chain[i])) / kBytesPerCycle,
                                              (instructions - before) / kInstructionsPerCycle / target.processors);
    }
    if (together->cycles() < best_cycles) std::tie(best, best_cycles) = std::pair(i, together->cycles());
  }
  return best;
}

}  // namespace burnish
