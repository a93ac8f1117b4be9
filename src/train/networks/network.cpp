#include "train/networks/network.hpp"

namespace burnish::train {

std::span<const Network> networks() {
  static constexpr std::array kNetworks = {
      Network{"conv6", build_conv6},
      Network{.name = "vgg16", .build = build_vgg16, .rate = 1e-4},
      Network{"resnet18", build_resnet18},
      Network{"cyclegan", build_cycle_gan, /*translates=*/true, /*batch=*/1, /*rate=*/2e-4, /*momentum=*/0.5},
  };
  return kNetworks;
}

}  // namespace burnish::train
