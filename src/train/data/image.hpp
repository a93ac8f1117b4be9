#pragma once

#include "train/data/dataset.hpp"

namespace burnish::train {

/// In red, green and blue.
struct Image {
  ImageShape shape;
  std::vector<uint8_t> pixels;
};

/// A PNG or JPEG file, whatever its name. Throws InputError, naming it, and JobError if its library is missing.
Image read_image(const std::filesystem::path& path);

/// The largest square at its centre, with each of `size` by `size` pixels the mean of those that it covers.
Image square_of(const Image& image, int64_t size);

}  // namespace burnish::train
