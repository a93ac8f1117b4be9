#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace burnish::train {

/// An image is [height, width, channel] bytes, with one channel or three.
struct ImageShape {
  int64_t height = 0, width = 0, channels = 0;

  int64_t bytes() const { return height * width * channels; }
  bool operator==(const ImageShape&) const = default;
};

struct Examples {
  std::vector<uint8_t> pixels;  // one image after another
  std::vector<int64_t> labels;

  int64_t count() const { return std::ssize(labels); }
  std::span<const uint8_t> image(int64_t position) const {
    const size_t bytes = pixels.size() / labels.size();
    return std::span(pixels).subspan(position * bytes, bytes);
  }
  void add(std::span<const uint8_t> image, int64_t label) {
    pixels.insert(pixels.end(), image.begin(), image.end());
    labels.push_back(label);
  }
};

/// Labelled images of one shape, all in memory.
struct Dataset {
  ImageShape shape;
  std::vector<std::string> classes;
  Examples training, test;

  /// Text that differs if any image or label does.
  std::string identity() const;
};

/// Reads a folder of IDX files, of CIFAR's binary files, or of folders of images, which are scaled to `image_size`.
/// If nothing in it is set aside for testing, every tenth image of each class is. Throws InputError, naming the file.
Dataset read_dataset(const std::filesystem::path& folder, std::optional<int64_t> image_size);

}  // namespace burnish::train
