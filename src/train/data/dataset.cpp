#include "train/data/dataset.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/hash.hpp"
#include "train/data/readers.hpp"

namespace burnish::train {
namespace {

void hold_out_a_tenth(Dataset& data) {
  const Examples all = std::exchange(data.training, {});
  std::map<int64_t, int64_t> seen;
  for (int64_t i = 0; i < all.count(); ++i)
    (++seen[all.labels[i]] % 10 == 0 ? data.test : data.training).add(all.image(i), all.labels[i]);
}

}  // namespace

std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder) {
  std::error_code error;
  std::vector<std::filesystem::path> entries;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    if (!entry.path().filename().string().starts_with('.')) entries.push_back(entry.path());
  }
  if (error) throw InputError("cannot read the folder {}: {}", folder.string(), error.message());
  std::ranges::sort(entries);
  return entries;
}

std::string Dataset::identity() const {
  Hasher hasher;
  for (const Examples* examples : {&training, &test})
    hasher.add(as_text(std::as_bytes(std::span(examples->pixels))))
        .add(as_text(std::as_bytes(std::span(examples->labels))));
  return fmt::format("{}x{}x{} {} {}", shape.height, shape.width, shape.channels, classes, hasher.digest().hex());
}

Dataset read_dataset(const std::filesystem::path& folder, std::optional<int64_t> image_size) {
  std::optional<Dataset> data = read_idx_files(folder);
  if (!data) data = read_cifar_files(folder);
  if (data && image_size) throw InputError("--image-size applies to folders of images, not to {}", folder.string());
  if (!data) data = read_image_folders(folder, image_size);
  if (!data) {
    throw InputError(
        "{} holds no data: it needs train-images-idx3-ubyte, data_batch_1.bin, train.bin, or a folder of PNG or JPEG "
        "images for each class",
        folder.string());
  }
  if (data->training.count() == 0) throw InputError("{} has no images to train on", folder.string());
  if (data->test.count() == 0) hold_out_a_tenth(*data);
  for (const Examples* examples : {&data->training, &data->test}) {
    for (const int64_t label : examples->labels) {
      while (label >= std::ssize(data->classes)) data->classes.push_back(std::to_string(data->classes.size()));
    }
  }
  return *std::move(data);
}

}  // namespace burnish::train
