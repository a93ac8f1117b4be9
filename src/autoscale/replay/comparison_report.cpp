#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "autoscale/replay/comparison.hpp"

namespace burnish::autoscale {
namespace {

/// Means over `width` intervals, against hours. A stretch with a gap has no point.
report::Plot::Series over_time(std::string name, const auto& values, size_t width, double interval) {
  report::Plot::Series series = {std::move(name)};
  for (size_t at = 0; at + width <= values.size(); at += width) {
    const double mean = std::accumulate(values.begin() + at, values.begin() + at + width, 0.0) / width;
    if (!std::isnan(mean)) series.points.emplace_back(at * interval / 3600, mean);
  }
  return series;
}

/// Rounded down, so that a near miss never reads as the objective.
std::string attainment_text(const Score& score) {
  return fmt::format("{:.2f}%", std::floor(1e4 * score.attainment()) / 100);
}

double gap_hours(const Comparison& comparison) {
  return std::ranges::count_if(comparison.loads, [](float load) { return std::isnan(load); }) *
         comparison.service.interval / 3600;
}

}  // namespace

nlohmann::json Comparison::json(int64_t gpus_per_replica) const {
  nlohmann::json scalers;
  for (const Trial& each : trials) {
    const Score& score = each.score;
    scalers[each.key] = {{"setting", each.setting},
                         {"gpu_hours", score.replica_hours * gpus_per_replica},
                         {"saving", saving(each)},
                         {"attainment", score.attainment()},
                         {"starts", score.starts},
                         {"mean_wait", score.waits.mean()},
                         {"p99_wait", score.waits.quantile(0.99)}};
    if (score.spike_waits.requests() > 0) scalers[each.key]["mean_spike_wait"] = score.spike_waits.mean();
  }
  return {{"scalers", scalers},
          {"days", loads.size() * service.interval / kDay},
          {"gap_hours", gap_hours(*this)},
          {"requests", std::round(trials.front().score.waits.requests())},
          {"forecast",
           {{"error", accuracy.error},
            {"last_value_error", accuracy.last_value_error},
            {"lstm_share", accuracy.lstm_share}}}};
}

Table Comparison::table(int64_t gpus_per_replica) const {
  const bool has_spikes = trials.front().score.spike_waits.requests() > 0;
  Table result = {{"Scaler", "Setting", "GPU-hours", "Saving", "In time", "Starts", "p99 wait"}};
  if (has_spikes) result.heading.emplace_back("Mean wait in spikes");
  for (const Trial& each : trials) {
    const Score& score = each.score;
    result.rows.push_back({each.title, each.setting, fmt::format("{:.1f}", score.replica_hours * gpus_per_replica),
                           fmt::format("{:.1f}%", 100 * saving(each)), attainment_text(score),
                           std::to_string(score.starts), fmt::format("{:.2f} s", score.waits.quantile(0.99))});
    if (has_spikes) result.rows.back().push_back(fmt::format("{:.2f} s", score.spike_waits.mean()));
  }
  return result;
}

std::string Comparison::remarks() const {
  const bool hpa_misses = trial("best_hpa").score.attainment() < service.attainment;
  return fmt::format(
      "One cold start ahead the forecast is off by {:.2f}%, and the last value by {:.2f}%. "
      "The LSTM made {:.0f}% of the forecasts. {:.1f} hours of gaps were not scored.{}",
      100 * accuracy.error, 100 * accuracy.last_value_error, 100 * accuracy.lstm_share, gap_hours(*this),
      hpa_misses ? " HPA meets the objective at no target, so the savings mean little: is --max too low?" : "");
}

Report Comparison::report(const std::string& subject, int64_t gpus_per_replica) const {
  const auto saved = [&](std::string_view key) -> report::Figures::Figure {
    const Trial& each = trial(key);
    return {each.title + " saves", fmt::format("{:.1f}%", 100 * saving(each)),
            fmt::format("{} {} in time", each.score.attainment() >= service.attainment ? "with" : "but has only",
                        attainment_text(each.score))};
  };
  report::Bars hours = {"GPU-hours. Grey: too many late requests"};
  for (const Trial& each : trials) {
    const double value = each.score.replica_hours * gpus_per_replica;
    hours.bars.push_back(
        {each.title, value, fmt::format("{:.0f}", value), each.score.attainment() >= service.attainment ? 0 : 2});
  }
  const size_t width = loads.size() / 600 + 1;
  report::Plot pools = {"Hours", "Replicas"};
  for (const Trial* each : {&trial("hybrid"), &trial("best_hpa")})
    pools.series.push_back(over_time(each->title, each->score.replicas, width, service.interval));
  pools.series.push_back(over_time("Load", loads, width, service.interval));

  const Table rows = table(gpus_per_replica);
  return {
      "Autoscaling replay",
      fmt::format("The last {:.3g} days of {}", loads.size() * service.interval / kDay, subject),
      {report::Figures{{saved("hybrid"), saved("best_hybrid"), saved("oracle")}},
       report::Paragraph{fmt::format(
           "{:g}% of requests should queue for at most {:g} s. A replica serves {:g} requests a second, and is billed "
           "for the {:g} s that it takes to start. Savings are against HPA in hindsight, at the cheapest target "
           "that meets the objective on these very days. The first four scalers learned only from earlier days.",
           100 * service.attainment, service.objective, service.replica_rate, service.cold_start)},
       report::Table{rows.heading, rows.rows}, hours, report::Heading{"Over time"}, pools,
       report::Paragraph{remarks()}}};
}

}  // namespace burnish::autoscale
