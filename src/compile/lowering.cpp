#include "compile/lowering.hpp"

namespace burnish {

std::vector<Schedule> cheapest_schedules(std::span<const Knob> knobs, const Schedule& fixed,
                                         const std::function<std::optional<double>(const Schedule&)>& cost) {
  constexpr size_t kKept = 8;
  std::vector<std::pair<double, Schedule>> costed;
  Schedule schedule = fixed;
  const auto turn_from = [&](const auto& self, size_t knob) -> void {
    if (knob == knobs.size()) {
      if (const auto cycles = cost(schedule)) costed.emplace_back(*cycles, schedule);
    } else if (fixed.contains(knobs[knob].name)) {
      self(self, knob + 1);
    } else {
      for (const int value : knobs[knob].values) schedule[knobs[knob].name] = value, self(self, knob + 1);
    }
  };
  turn_from(turn_from, 0);
  std::ranges::sort(costed);
  std::vector<Schedule> ranked;
  for (auto& [cycles, each] : std::span(costed).first(std::min(kKept, costed.size())))
    ranked.push_back(std::move(each));
  return ranked;
}

}  // namespace burnish
