// CycleGAN (Zhu, Park, Isola and Efros, 2017).
#include <fmt/format.h>

#include "base/error.hpp"
#include "graph/ops/ops.hpp"
#include "train/networks/layers.hpp"

namespace burnish::train {
namespace {

constexpr double kGanDeviation = 0.02;
constexpr double kCycleWeight = 10, kIdentityWeight = 5;

Value per_image_norm(Value x) { return ops::instance_norm(x, {}, 1e-5).output; }

Value generate(Layers& layers, const std::string& name, Value x) {
  const Model& model = layers.model();
  const auto same_size = [&](const std::string& layer, Value input, int64_t count, int64_t taps, bool has_bias) {
    const Shape margins = {0, 0, taps / 2, taps / 2};
    return layers.convolution(name + layer, ops::pad_border(input, margins, margins, ops::Border::Reflect),
                              {count, taps, 1, 0, has_bias, kGanDeviation});
  };
  const auto halving = [](int64_t count) { return Filters{count, 3, 2, 1, false, kGanDeviation}; };
  const auto activated = [](Value sums) { return ops::relu(per_image_norm(sums)); };

  x = activated(same_size(".first", x, model.width, 7, false));
  x = activated(layers.convolution(name + ".down.0", x, halving(2 * model.width)));
  x = activated(layers.convolution(name + ".down.1", x, halving(4 * model.width)));
  for (int block = 0; block < (model.image.width >= 256 ? 9 : 6); ++block) {
    const Value inner = activated(same_size(fmt::format(".blocks.{}.0", block), x, 4 * model.width, 3, false));
    x = x + per_image_norm(same_size(fmt::format(".blocks.{}.1", block), inner, 4 * model.width, 3, false));
  }
  x = activated(layers.transposed_convolution(name + ".up.0", x, halving(2 * model.width)));
  x = activated(layers.transposed_convolution(name + ".up.1", x, halving(model.width)));
  return ops::tanh(same_size(".last", x, model.image.channels, 7, true));
}

/// The mean squared distance from `verdict` of what a discriminator says of each patch of 70 by 70 pixels.
Value disagreement(Layers& layers, const std::string& name, Value x, double verdict) {
  for (int layer = 0; layer < 4; ++layer) {
    const Filters filters{layers.model().width << layer, 4, layer < 3 ? 2 : 1, 1, layer == 0, kGanDeviation};
    x = layers.convolution(fmt::format("{}.layers.{}", name, layer), x, filters);
    x = ops::leaky_relu(layer == 0 ? x : per_image_norm(x), 0.2);
  }
  const Value scores = ops::widen(layers.convolution(name + ".last", x, {1, 4, 1, 1, true, kGanDeviation}));
  return ops::mse_loss(scores, ops::full_like(scores, verdict), ops::Reduction::Mean);
}

Value distance(Value x, Value target) { return ops::l1_loss(ops::widen(x), target, ops::Reduction::Mean); }

}  // namespace

void build_cycle_gan(Layers& layers) {
  const auto [height, width, channels] = layers.model().image;
  if (std::min(height, width) < 24 || height % 4 != 0 || width % 4 != 0)
    throw InputError("CycleGAN needs sides that are multiples of 4 and at least 24, but has {} by {}", width, height);
  const std::array<std::string, 2> generators = {"generator_ab", "generator_ba"};
  const std::array<std::string, 2> discriminators = {"discriminator_a", "discriminator_b"};
  const std::array real = {layers.images(kDomainImages[0]), layers.images(kDomainImages[1])};

  std::array<Value, 2> adversarial, cycle, identity, judging;
  for (const int from : {0, 1}) {
    const int to = 1 - from;
    const Value fake = generate(layers, generators[from], real[from]);
    const Value again = generate(layers, generators[to], fake);
    if (!layers.is_training()) {
      layers.show_images(kTranslated[from], fake);
      layers.show_images(kCycled[from], again);
      continue;
    }
    adversarial[from] = disagreement(layers, discriminators[to], fake, 1);
    cycle[from] = distance(again, real[from]);
    identity[from] = distance(generate(layers, generators[from], real[to]), real[to]);
    judging[from] =
        (disagreement(layers, discriminators[to], real[to], 1) + disagreement(layers, discriminators[to], fake, 0)) *
        0.5;
  }
  if (!layers.is_training()) return;

  const auto both = [](const std::array<Value, 2>& losses) { return losses[0] + losses[1]; };
  layers.show_losses({{"adversarial", both(adversarial)},
                      {"cycle", both(cycle)},
                      {"identity", both(identity)},
                      {"discriminators", both(judging)}});
  layers.minimize(both(adversarial) + both(cycle) * kCycleWeight + both(identity) * kIdentityWeight, "generator");
  layers.minimize(both(judging), "discriminator");
}

}  // namespace burnish::train
