#pragma once

#include <array>

#include "graph/ops/optimizers.hpp"
#include "train/data/dataset.hpp"

namespace burnish::train {

class Layers;

/// One of the built-in networks, with the settings by which it is usually trained.
struct Network {
  std::string_view name;
  /// Adds its losses and their gradients when the layers are training, and else its predictions.
  void (*build)(Layers& layers);
  bool translates = false;  // between two domains of images; the others classify
  int64_t batch = 128;
  double rate = 1e-3;
  double momentum = 0.9;
};

std::span<const Network> networks();

/// All that shapes a network's graphs.
struct Model {
  const Network* network = nullptr;
  ImageShape image;
  int64_t classes = 0;
  int64_t batch = 1;
  int64_t width = 64;  // channels of the first convolution, to which all others are in proportion
  double dropout = 0.5;
  DType dtype = DType::F32;  // of activations and products. Weights, statistics and losses stay float32
  bool allows_tf32 = false;
};

// Inputs and outputs, other than parameters. Images are [batch, height, width, channel] bytes.
inline constexpr const char* kSeed = "seed";
inline constexpr const char* kLosses = "losses";
inline constexpr const char* kImages = "images";
inline constexpr const char* kLabels = "labels";
inline constexpr const char* kPredictions = "predictions";
inline constexpr std::array kDomainImages = {"images_a", "images_b"};
inline constexpr std::array kTranslated = {"a_as_b", "b_as_a"};
inline constexpr std::array kCycled = {"a_again", "b_again"};

void build_conv6(Layers& layers);
void build_vgg16(Layers& layers);
void build_resnet18(Layers& layers);
void build_cycle_gan(Layers& layers);

}  // namespace burnish::train
