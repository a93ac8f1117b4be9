#include "autoscale/forecast/forecaster.hpp"

#include <gtest/gtest.h>

#include <random>

namespace burnish::autoscale {
namespace {

constexpr Service kQuick = {.replica_rate = 1, .cold_start = 3, .interval = 1};
constexpr size_t kHorizon = 4;
constexpr double kNoise = 0.01;

/// A wave of 60 steps, each value multiplied by independent log-normal noise.
std::vector<float> wave(size_t first, size_t count) {
  std::mt19937_64 random(first);
  std::normal_distribution<double> noise(0, kNoise);
  std::vector<float> loads;
  for (size_t at = first; at < first + count; ++at)
    loads.push_back(static_cast<float>(100 * std::exp(0.3 * std::sin(at * M_PI / 30) + noise(random))));
  return loads;
}

Forecaster trained_on_wave() {
  static const Forecaster kTrained = [] {
    Forecaster forecaster(kQuick);
    std::vector<float> loads = wave(0, 1200);
    std::fill_n(loads.begin() + 500, 50, NAN);
    EXPECT_TRUE(forecaster.train(loads));
    return forecaster;
  }();
  return kTrained;
}

double share_from_lstm(std::span<const std::optional<Forecast>> forecasts) {
  return std::ranges::count_if(forecasts, [](const auto& each) { return each->is_from_lstm; }) / 1.0 / forecasts.size();
}

TEST(Forecaster, LearnsAWaveAlmostDownToItsNoiseAndItsQuantilesHold) {
  const std::vector<float> loads = wave(1200, 1000);
  const auto forecasts = trained_on_wave().observe(loads);
  double error = 0, last_value_error = 0, count = 0;
  std::array<double, kOutputs> covered{};
  for (size_t at = 100; at + kHorizon < loads.size(); ++at, ++count) {
    error += std::abs(std::log(forecasts[at]->loads[0] / loads[at + kHorizon]));
    last_value_error += std::abs(std::log(loads[at] / loads[at + kHorizon]));
    const float peak = std::ranges::max(std::span(loads).subspan(at + 1, kHorizon));
    for (size_t output = 1; output < kOutputs; ++output) covered[output] += peak <= forecasts[at]->loads[output];
  }
  EXPECT_LT(error / count, 2 * kNoise * std::sqrt(2 / M_PI));  // twice the least possible
  EXPECT_LT(error, last_value_error / 4);
  for (size_t output = 1; output < kOutputs; ++output) EXPECT_NEAR(covered[output] / count, kQuantiles[output], 0.1);
}

TEST(Forecaster, GivesWayToTheLastValueWhileThatDoesBetter) {
  Forecaster forecaster = trained_on_wave();
  EXPECT_GT(share_from_lstm(forecaster.observe(wave(1200, 300))), 0.95);
  const auto steady = forecaster.observe(std::vector<float>(2500, 100));
  EXPECT_EQ(share_from_lstm(std::span(steady).last(100)), 0);
  EXPECT_NEAR(steady.back()->loads[0], 100, 0.01);
  const auto resumed = forecaster.observe(wave(0, 300));
  EXPECT_EQ(share_from_lstm(std::span(resumed).last(100)), 1);
}

TEST(Forecaster, QuantilesLearnedOnCalmDaysHoldOnRoughOnes) {
  const auto wandering = [](size_t count, double step) {
    std::mt19937_64 random(count);
    std::normal_distribution<double> change(0, step);
    std::vector<float> loads;
    for (double level = 0; loads.size() < count; level = 0.99 * level + change(random))
      loads.push_back(static_cast<float>(100 * std::exp(level)));
    return loads;
  };
  Forecaster forecaster(kQuick);
  ASSERT_TRUE(forecaster.train(wandering(1200, 0.003)));
  const std::vector<float> loads = wandering(1000, 0.03);
  const auto forecasts = forecaster.observe(loads);
  constexpr size_t kOutput = 5;
  double covered = 0, count = 0;
  for (size_t at = 100; at + kHorizon < loads.size(); ++at) {
    if (!forecasts[at]->is_from_lstm) continue;
    covered += std::ranges::max(std::span(loads).subspan(at + 1, kHorizon)) <= forecasts[at]->loads[kOutput];
    ++count;
  }
  ASSERT_GT(count, 50);
  EXPECT_NEAR(covered / count, kQuantiles[kOutput], 0.06);
}

TEST(Forecaster, SeesNothingOfLaterLoads) {
  std::vector<float> loads = wave(1200, 60);
  loads[20] = NAN;
  const auto together = trained_on_wave().observe(loads);
  Forecaster forecaster = trained_on_wave();
  for (size_t at = 0; at < loads.size(); ++at) {
    const std::optional<Forecast> alone = forecaster.observe({&loads[at], 1})[0];
    ASSERT_EQ(alone.has_value(), at != 20);
    EXPECT_EQ(alone.value_or(Forecast()).loads, together[at].value_or(Forecast()).loads) << at;
  }
}

TEST(Forecaster, NeedsEnoughMeasuredHistoryToTrain) {
  std::vector<float> loads = wave(0, 2000);
  std::fill(loads.begin() + 200, loads.end(), NAN);
  EXPECT_FALSE(Forecaster(kQuick).train(loads));
}

TEST(BurstWatch, HoldsAReserveOnlyWhileBurstsExceedTheSpareShare) {
  BurstWatch watch(kHorizon, 0.01);  // of 4,608 usual loads, so 46
  const auto pass = [&](size_t steps, double load) {
    std::optional<double> burst;
    while (steps-- > 0) burst = watch.observe(load);
    return burst;
  };
  for (const double reserve : {1, 1, 3}) {
    EXPECT_FALSE(pass(500, 10));
    EXPECT_EQ(pass(6, 30), 3);
    EXPECT_FALSE(pass(1, 10));
    EXPECT_EQ(watch.reserve(), reserve);
  }
  pass(4000, 10);
  EXPECT_EQ(watch.reserve(), 1);
  EXPECT_FALSE(pass(5 * kHorizon, 30)) << "a lasting step becomes the usual load";
}

TEST(BurstWatch, IsNotMisledByChanceAtLowRates) {
  BurstWatch watch(21, 0.005);
  std::mt19937_64 random(0);
  std::poisson_distribution<int> requests(6);
  for (int step = 0; step < 30'000; ++step) watch.observe(requests(random));
  EXPECT_EQ(watch.reserve(), 1);
}

}  // namespace
}  // namespace burnish::autoscale
