// Conv6 (Frankle and Carbin, 2019), VGG16 (Simonyan and Zisserman, 2015) and ResNet-18 (He et al., 2016).
#include <fmt/format.h>

#include "graph/ops/ops.hpp"
#include "train/networks/layers.hpp"

namespace burnish::train {
namespace {

void classify(Layers& layers, Value scores) {
  if (!layers.is_training()) return layers.show_predictions(scores);
  const Value loss = ops::cross_entropy(ops::widen(scores), layers.labels(), {}).loss;
  layers.show_losses({{"loss", loss}});
  layers.minimize(loss);
}

struct PlainStage {
  int convolutions;
  int widths;  // its channels, in units of the model's width
};

/// Layers are numbered as in an nn.Sequential, where each ReLU and pool counts.
Value plain_features(Layers& layers, std::initializer_list<PlainStage> stages, bool rounds_up) {
  Value x = layers.images(kImages);
  for (int number = 0; const auto [convolutions, widths] : stages) {
    for (int i = 0; i < convolutions; ++i, number += 2) {
      const Filters filters{.count = widths * layers.model().width, .has_bias = true};
      x = ops::relu(layers.convolution(fmt::format("features.{}", number), x, filters));
    }
    x = ops::max_pool(x, {{2, 2}, {{2}, {2}}, rounds_up}).values;
    ++number;
  }
  return ops::merge_axes(x, 1, 4);
}

Value basic_block(Layers& layers, const std::string& name, Value x, int64_t channels, int64_t stride) {
  const auto normalized = [&](const char* convolution, const char* norm, Value input, const Filters& filters) {
    return layers.batch_norm(name + norm, layers.convolution(name + convolution, input, filters));
  };
  const Value inner = ops::relu(normalized(".conv1", ".bn1", x, {channels, 3, stride}));
  const Value change = normalized(".conv2", ".bn2", inner, {channels});
  return ops::relu(change +
                   (stride == 1 ? x : normalized(".downsample.0", ".downsample.1", x, {channels, 1, stride, 0})));
}

}  // namespace

void build_conv6(Layers& layers) {
  Value x = plain_features(layers, {{2, 1}, {2, 2}, {2, 4}}, /*rounds_up=*/false);
  for (const char* name : {"classifier.0", "classifier.2"})
    x = ops::relu(layers.linear(name, x, 4 * layers.model().width));
  classify(layers, layers.linear("classifier.4", x, layers.model().classes));
}

void build_vgg16(Layers& layers) {
  // Five pools would leave nothing of an image under 32 pixels, if they rounded down.
  Value x = plain_features(layers, {{2, 1}, {2, 2}, {3, 4}, {3, 8}, {3, 8}}, /*rounds_up=*/true);
  for (const char* name : {"classifier.0", "classifier.3"})
    x = layers.dropout(ops::relu(layers.linear(name, x, 64 * layers.model().width)));
  classify(layers, layers.linear("classifier.6", x, layers.model().classes));
}

void build_resnet18(Layers& layers) {
  const Model& model = layers.model();
  // ImageNet's stem shrinks an image four times, which small ones cannot spare.
  const bool is_large = std::min(model.image.height, model.image.width) > 64;
  const Filters stem = is_large ? Filters{model.width, 7, 2, 3} : Filters{model.width};
  Value x = ops::relu(layers.batch_norm("bn1", layers.convolution("conv1", layers.images(kImages), stem)));
  if (is_large) x = ops::max_pool(x, {{3, 3}, {{2, 1, 1, 1}, {2, 1, 1, 1}}}).values;
  for (int stage = 0; stage < 4; ++stage) {
    x = basic_block(layers, fmt::format("layer{}.0", stage + 1), x, model.width << stage, stage == 0 ? 1 : 2);
    x = basic_block(layers, fmt::format("layer{}.1", stage + 1), x, model.width << stage, 1);
  }
  classify(layers, layers.linear("fc", ops::squeeze(ops::mean(x, {2, 3}), {2, 3}), model.classes));
}

}  // namespace burnish::train
