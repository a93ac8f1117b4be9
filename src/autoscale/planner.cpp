#include "autoscale/planner.hpp"

namespace burnish::autoscale {
namespace {

/// Caution above this buys nothing. It is a debt, which keeps the price high for longer.
constexpr double kMostCaution = 4.5;
constexpr double kMostDebt = 2;

/// In replica-seconds.
double queued_work(const policy::Pool& pool, const Service& service) {
  return (static_cast<double>(pool.waiting) + pool.held) / service.replica_rate;
}

/// Quantiles that cost nearly the same are blended, or the pool would jump between them.
double cheapest_quantile(const Forecast& forecast, double price) {
  constexpr double kNearlySame = 0.02;
  std::array<double, kOutputs> costs{INFINITY};
  for (size_t output = 1; output < kOutputs; ++output)
    costs[output] = forecast.loads[output] / (forecast.present + 1) + price * (1 - kQuantiles[output]);
  const double least = std::ranges::min(costs);
  double load = 0, weights = 0;
  for (size_t output = 1; output < kOutputs; ++output) {
    const double weight = std::exp((least - costs[output]) / kNearlySame);
    load += weight * forecast.loads[output];
    weights += weight;
  }
  return load / weights;
}

/// Slightly too small a reserve makes nearly as many requests late as a lean one, and saves far less. So it is whole,
/// with a margin that follows the forecast's spread, or lean while the allowance goes unused.
double burst_reserve(const Forecast& forecast, double caution) {
  constexpr size_t kHigh = std::ranges::find(kQuantiles, 0.93) - kQuantiles.begin();
  constexpr double kLeanBelow = 1, kLean = 0.85;
  const double before_burst = std::lerp(forecast.loads[0], forecast.loads[kHigh], 0.4) * (0.99 + 0.003 * caution);
  return forecast.reserve * before_burst * (caution < kLeanBelow ? kLean : 1);
}

}  // namespace

double RecentPeak::after(double now, double advice, double seconds) {
  while (!falling_.empty() && falling_.back().second <= advice) falling_.pop_back();
  falling_.emplace_back(now, advice);
  while (falling_.front().first < now - seconds) falling_.pop_front();
  return falling_.front().second;
}

/// It aims at three quarters of the late requests that are allowed, since they come in lumps.
void ForecastPath::update_caution(const policy::Pool& pool, const Forecast& forecast) {
  constexpr double kAim = 0.75;
  constexpr double kGain = 0.01;  // for a horizon of the usual load, and a share of the allowance
  // The bursts that raised it are now met by the reserve.
  if (had_reserve_ == false && forecast.reserve > 1) caution_ = {};
  had_reserve_ = forecast.reserve > 1;
  if (forecast.usual == 0) return;
  const double requests = pool.requests_per_second / service_.replica_rate / forecast.usual / service_.horizon();
  const bool is_late = queued_work(pool, service_) > service_.objective * pool.ready;
  const double allowance = 1 - service_.attainment;
  const double spent = is_late ? 1 / allowance : 0;
  // The whole allowance is worth at least 1% of the pool. Sold for less on calm days, it is gone when rough ones come.
  const double least = std::min(std::log(0.01 / allowance), kMostCaution);
  caution_.value = std::clamp(caution_.value + kGain * requests * (spent - kAim), least, kMostCaution + kMostDebt);
}

double ForecastPath::replicas(const policy::Pool& pool, const std::optional<Forecast>& forecast) {
  const int32_t current = pool.ready + pool.starting;
  if (!forecast) return current;
  if (!caution_.is_fixed) update_caution(pool, *forecast);
  const double caution = caution_.is_fixed ? caution_.value : std::min(caution_.value, kMostCaution);
  const double price = std::exp(caution);
  // The margin lets a high price buy more than the highest quantile.
  const double for_peak = cheapest_quantile(*forecast, price) * (1 + price / 1000) * forecast->burst;
  // A replica that goes and comes back is billed for a cold start, so the pool follows a fall only so closely.
  const auto keeping = [&](double wanted, double kept) { return std::max(wanted, std::min<double>(current, kept)); };
  if (forecast->reserve <= 1) return keeping(for_peak, held_.after(pool.now, for_peak, service_.cold_start / 5));
  const double wanted = std::max(for_peak, burst_reserve(*forecast, caution));
  return keeping(wanted, 1.015 * wanted);
}

double ReactivePath::replicas(const policy::Pool& pool) {
  const double load = pool.requests_per_second / service_.replica_rate;
  if (ordered_.empty()) ordered_.assign(service_.horizon() - 1, pool.ready);
  ordered_.push_back(pool.ready + pool.starting);
  ordered_.pop_front();
  double work = queued_work(pool, service_);
  const bool is_pressed = work > service_.objective / 2 * pool.ready;
  for (const int32_t ordered : ordered_) {
    const int32_t ready = std::clamp(ordered, pool.ready, pool.ready + pool.starting);
    work = std::max(0.0, work + (load - ready) * service_.interval);
  }
  const double advice = is_pressed ? load + std::min(load, work / (service_.cold_start / 10)) : 0;
  // Once they are ordered the queue looks dealt with, but they must stay until they have started and cleared it.
  return held_.after(pool.now, advice, is_pressed ? 2 * service_.cold_start : 0);
}

}  // namespace burnish::autoscale
