#include "train/step_plans.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "compile/build.hpp"
#include "support/devices.hpp"

namespace burnish::train {
namespace {

constexpr int64_t kBatch = 64, kSide = 32, kWidth = 64;

StepPlans plans_for(const Network& network, const Target& target, DType dtype) {
  return {{&network, {kSide, kSide, 3}, 10, kBatch, kWidth, 0.5, dtype}, {}, target};
}

class EachNetwork : public testing::TestWithParam<Network> {};

TEST_P(EachNetwork, StoresNoWindowsOnHopper) {
  // The windows of one 3 by 3 convolution at full size would take nine bfloat16 activations.
  constexpr int64_t kActivationBytes = kBatch * kWidth * kSide * kSide * 2;
  const StepPlans plans = plans_for(GetParam(), kH100, DType::BF16);
  for (const Expr& bytes : plans.gradients.scratch) EXPECT_LT(bytes.evaluate({}), 5 * kActivationBytes);
  for (const Plan& update : plans.updates) EXPECT_EQ(update.steps.size(), 1);
}

// It takes NVRTC minutes. Run it with --gtest_also_run_disabled_tests.
TEST_P(EachNetwork, DISABLED_CompilesForHopper) {
  StepPlans plans = plans_for(GetParam(), kH100, DType::BF16);
  plans.updates.insert(plans.updates.end(), {plans.gradients, plans.inference});
  for (const BuildResult& result : build(plans.updates)) EXPECT_EQ(result.error, "");
}

INSTANTIATE_TEST_SUITE_P(, EachNetwork, testing::ValuesIn(networks().begin(), networks().end()),
                         [](const auto& test) { return std::string(test.param.name); });

TEST(StepPlans, GiveOnednnEveryPassOfEveryConvolution) {
  const Network& resnet = *std::ranges::find(networks(), "resnet18", &Network::name);
  const Plan plan = plans_for(resnet, Device::open(DeviceKind::Cpu).target(), DType::F32).gradients;
  const auto convolves = [](const Step& step) {
    const auto* product = std::get_if<HostContraction>(&step.action);
    return product && !product->slides.empty();
  };
  EXPECT_EQ(std::ranges::count_if(plan.steps, convolves), 3 * 20 - 1);  // the images need no gradient
}

}  // namespace
}  // namespace burnish::train
