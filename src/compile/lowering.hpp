#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "compile/region.hpp"
#include "compile/schedule.hpp"

namespace burnish {

/// What bounds a region's speed, which decides the order in which its knobs are worth turning.
enum class Workload : uint8_t { Elementwise, Reduction, Product };

struct Knob {
  enum class Stage : uint8_t { Structure, DataMovement, Fine };
  std::string name;
  Stage stage = Stage::Structure;
  std::vector<int> values;  // ascending
};

/// The ways in which one skeleton can run one region on one target.
class Lowering {
 public:
  virtual ~Lowering() = default;

  virtual Workload workload() const = 0;
  virtual std::vector<Knob> knobs() const = 0;
  /// Legal schedules, the cost model's best first. Never empty.
  virtual std::vector<Schedule> ranked() const = 0;
  /// A plan, not yet built, with the region's own inputs, output and symbols. Empty if the schedule is not legal.
  virtual std::optional<Plan> lower(const Schedule& schedule) const = 0;

 protected:
  /// Whether the schedule sets every knob, and nothing else, to one of its values.
  bool sets_knobs(const Schedule& schedule) const {
    const std::vector<Knob> all = knobs();
    return schedule.size() == all.size() && std::ranges::all_of(all, [&](const Knob& knob) {
             const auto setting = schedule.find(knob.name);
             return setting != schedule.end() && std::ranges::binary_search(knob.values, setting->second);
           });
  }
};

/// Of all settings of the knobs that `fixed` leaves open, the few that cost least, in order. `cost` is empty for one
/// that is not legal.
std::vector<Schedule> cheapest_schedules(std::span<const Knob> knobs, const Schedule& fixed,
                                         const std::function<std::optional<double>(const Schedule&)>& cost);

/// `region` must outlive the result.
std::unique_ptr<Lowering> make_lowering(const Region& region, const Target& target);

}  // namespace burnish
