#include "train/step_plans.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "compile/build.hpp"
#include "compile/cuda/windows.hpp"
#include "compile/fusion.hpp"
#include "compile/lowering.hpp"
#include "compile/product.hpp"
#include "graph/convolution_form.hpp"
#include "support/devices.hpp"

namespace burnish::train {
namespace {

Model model_of(const Network& network, DType dtype) {
  const int64_t side = network.translates ? 128 : 32;
  return {&network, {side, side, 3}, 10, network.batch, 64, 0.5, dtype};
}

class EachNetwork : public testing::TestWithParam<Network> {};

TEST_P(EachNetwork, StoresNoWindowsOnHopper) {
  const Layers layers(model_of(GetParam(), DType::BF16), /*is_training=*/true);
  int filter_gradients = 0;
  for (const Region& region : fuse(layers.graph(), kH100).regions) {
    if (region.domain.kind != Domain::Kind::Product) continue;
    const NodeId contraction = ProductWork::contraction_of(region.graph);
    auto form = match_filter_gradient(region.graph, contraction);
    filter_gradients += form ? 1 : 0;
    if (!form) form = match_convolution(region.graph, contraction);
    if (!form || form->axes[0].taps == 1 || copied_windows(region.graph, contraction)) continue;
    const Schedule schedule = make_lowering(region, kH100)->ranked().front();
    EXPECT_TRUE(!schedule.contains("tile_m") || schedule.at("gather_b") == 1) << region.graph.text();
  }
  EXPECT_GE(filter_gradients, 6);
}

// It takes NVRTC minutes. Run it with --gtest_also_run_disabled_tests.
TEST_P(EachNetwork, DISABLED_CompilesForHopper) {
  StepPlans plans(model_of(GetParam(), DType::BF16), {}, kH100);
  plans.updates.insert(plans.updates.end(), {plans.gradients, plans.inference});
  for (const BuildResult& result : build(plans.updates)) EXPECT_EQ(result.error, "");
}

INSTANTIATE_TEST_SUITE_P(, EachNetwork, testing::ValuesIn(networks().begin(), networks().end()),
                         [](const auto& test) { return std::string(test.param.name); });

TEST(StepPlans, GiveOnednnEveryPassOfEveryConvolution) {
  const Network& resnet = *std::ranges::find(networks(), "resnet18", &Network::name);
  const StepPlans plans(model_of(resnet, DType::F32), {}, Device::open(DeviceKind::Cpu).target());
  const auto convolves = [](const Step& step) {
    const auto* product = std::get_if<HostContraction>(&step.action);
    return product && !product->slides.empty();
  };
  EXPECT_EQ(std::ranges::count_if(plans.gradients.steps, convolves), 3 * 20 - 1);  // the images need no gradient
  for (const Plan& update : plans.updates) EXPECT_EQ(update.steps.size(), 1);
}

}  // namespace
}  // namespace burnish::train
