#include "autoscale/replay/queue_model.hpp"

#include <gtest/gtest.h>

#include "autoscale/hybrid.hpp"

namespace burnish::autoscale {
namespace {

constexpr Service kService = {.replica_rate = 10};

/// So many requests a second, and twice as many for ten minutes after the first hour, of two.
Demand doubling(double rate) {
  const History history = {
      {{0, rate}, {3600, rate}, {3600.001, 2 * rate}, {4200, 2 * rate}, {4200.001, rate}, {7200, rate}}};
  return {history, kService, {}, Arrivals::Even, 0};
}

Score run_whole(const Demand& demand, const Decide& decide) {
  return run_queue_model(demand, kService, {0, 0, demand.intervals.size()}, decide);
}

TEST(QueueModel, AnOverloadFollowsTheFluidSolution) {
  // The queue grows by 50 a second to 30,000, and falls by 50 a second. It holds over a second's work, 150, from 3 s in
  // until 3 s before its end.
  const Score score = run_whole(doubling(100), [](size_t, const policy::Pool&) { return 15; });
  const double requests = 100 * 7200 + 100 * 600;
  EXPECT_NEAR(score.waits.requests(), requests, 1);
  EXPECT_NEAR(score.replica_hours, 30, 1e-9);
  EXPECT_NEAR(score.waits.mean(), 30'000 * 1200 / 2.0 / requests, 0.01);
  EXPECT_NEAR(score.waits.quantile(0.99999), 200, 2);
  EXPECT_NEAR(score.late, 200 * 597 + 100 * 597, 200);
}

TEST(QueueModel, BillsStartingAndDrainingReplicas) {
  const Score score = run_whole(doubling(100), [](size_t at, const policy::Pool& pool) {
    EXPECT_EQ(pool.ready, at > 30 && at <= 50 ? 17 : 15) << at;
    return at >= 10 && at < 50 ? 17 : at >= 60 && at < 65 ? 16 : 15;
  });
  EXPECT_EQ(score.starts, 3);
  EXPECT_NEAR(score.replica_hours, 30 + (2 * (600 + kService.request_seconds) + 75) / 3600, 1e-9);
}

TEST(Hybrid, ClearsAQueueSoonerThanItsForecastAlone) {
  const Demand demand = doubling(100);
  Hybrid hybrid(kService);
  const Score both = run_whole(demand, [&](size_t, const policy::Pool& pool) { return hybrid.replicas(pool); });
  const auto forecasts = Forecaster(kService).observe(demand.loads(0, demand.intervals.size(), true));
  ForecastPath slow(kService, {});
  const Score alone = run_whole(demand, [&](size_t at, const policy::Pool& pool) {
    return kService.within_limits(slow.replicas(pool, forecasts[at]));
  });
  EXPECT_LT(both.late, 200 * (kService.cold_start + 180));
  EXPECT_LT(both.late, alone.late / 2);
  EXPECT_LE(both.replicas.back(), 13);
}

TEST(Hybrid, StaleMetricsOnlyMakeThePoolGrow) {
  Hybrid hybrid(kService);
  for (int step = 0; step < 240; ++step)
    EXPECT_EQ(hybrid.replicas({.now = 15.0 * step, .metrics_age = 61, .ready = 30}), 30);
  EXPECT_GT(
      hybrid.replicas({.now = 3600, .metrics_age = INFINITY, .requests_per_second = 400, .ready = 30, .waiting = 500}),
      40);
  EXPECT_LT(hybrid.replicas({.now = 3615, .requests_per_second = 100, .ready = 30}), 20);
}

TEST(Hybrid, TakesItsReserveFromTheHistoryThatItRehearsed) {
  const auto wanted_after = [](int bursts) {
    History history;
    for (int at = 0; at < 1900; ++at)
      history.samples.push_back({at * 15.0, at % 400 >= 360 && at / 400 < bursts ? 200.0 : 100});
    Hybrid hybrid(kService);
    hybrid.rehearse(history);
    return hybrid.replicas({.now = 1900 * 15, .requests_per_second = 100, .ready = 10});
  };
  EXPECT_LE(wanted_after(0), 11);
  EXPECT_NEAR(wanted_after(4), 20, 1);
}

TEST(Hybrid, ItsReserveIsLeanOnlyWhileTheAllowanceGoesUnused) {
  Forecast forecast{.present = 100, .reserve = 2, .usual = 100};
  forecast.loads.fill(100);
  const auto wanted_after = [&](ForecastPath& slow, int steps, int32_t waiting) {
    double wanted = 0;
    while (steps-- > 0) wanted = slow.replicas({.requests_per_second = 1000, .ready = 1, .waiting = waiting}, forecast);
    return wanted;
  };
  ForecastPath slow(kService, {});
  EXPECT_NEAR(wanted_after(slow, 1, 0), 200, 2);
  EXPECT_LT(wanted_after(slow, 5760, 0), 180);
  EXPECT_NEAR(wanted_after(slow, 40, 5000), 200, 2);
  ForecastPath strict({.replica_rate = 10, .attainment = 0.999}, {});
  EXPECT_NEAR(wanted_after(strict, 5760, 0), 200, 2);
}

TEST(Hybrid, TrainsOnWhatItHasSeenAfter288Horizons) {
  Hybrid hybrid({.replica_rate = 1, .cold_start = 1, .interval = 1});
  for (int step = 1; step <= 600; ++step) {
    hybrid.replicas({.now = 1.0 * step, .requests_per_second = 100 + 20 * std::sin(step / 5.0), .ready = 130});
    ASSERT_EQ(hybrid.forecast()->is_from_lstm, step >= 288 * 2) << step;
  }
}

TEST(Demand, HasItsNumberOfSpikesEachDay) {
  const Demand demand({{{0, 100}, {3 * kDay, 100}}}, kService, {.per_day = 48, .from = kDay}, Arrivals::Poisson, 3);
  std::array<double, 3> loads{};
  for (size_t at = 0; at < demand.intervals.size(); ++at) loads.at(at / 5760) += demand.intervals[at].load / 5760;
  EXPECT_NEAR(loads[0], 10, 0.02);
  for (const int day : {1, 2}) EXPECT_NEAR(loads[day], 10 * (1 + 48 * 600 / kDay), 0.02);
}

}  // namespace
}  // namespace burnish::autoscale
