// Folders of images: CLASS/, or train/CLASS/ with test/ or val/, or CycleGAN's trainA/ and testA/.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/for_each_index.hpp"
#include "base/progress.hpp"
#include "base/table.hpp"
#include "runtime/device.hpp"
#include "train/data/image.hpp"
#include "train/data/readers.hpp"

namespace burnish::train {
namespace {

namespace fs = std::filesystem;

using FilesByClass = std::map<std::string, std::vector<fs::path>>;

/// Formats that cannot be read count too, so that they are named and not silently left out.
bool is_named_as_image(const fs::path& path) {
  static const std::set<std::string> kSuffixes = {".png", ".jpg", ".jpeg", ".jfif", ".bmp",  ".gif",
                                                  ".ppm", ".pgm", ".tif",  ".tiff", ".webp", ".heic"};
  std::string suffix = path.extension();
  std::ranges::transform(suffix, suffix.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return kSuffixes.contains(suffix);
}

void find_images(const fs::path& folder, const std::string& name, FilesByClass& found) {
  for (const fs::path& path : entries_of(folder)) {
    if (fs::is_directory(path)) {
      find_images(path, name, found);
    } else if (is_named_as_image(path)) {
      found[name].push_back(path);
    }
  }
}

/// The folders whose names begin with `prefix`, under the rest of their names.
FilesByClass classes_in(const fs::path& folder, const std::string& prefix = "") {
  FilesByClass found;
  for (const fs::path& path : fs::is_directory(folder) ? entries_of(folder) : std::vector<fs::path>{}) {
    const std::string name = path.filename();
    if (fs::is_directory(path) && name.starts_with(prefix)) find_images(path, name.substr(prefix.size()), found);
  }
  return found;
}

std::pair<FilesByClass, FilesByClass> training_and_test(const fs::path& folder) {
  if (fs::is_directory(folder / "trainA")) return {classes_in(folder, "train"), classes_in(folder, "test")};
  FilesByClass training = classes_in(folder / "train");
  if (training.empty()) return {classes_in(folder), {}};
  const FilesByClass test = classes_in(folder / "test");
  return {std::move(training), test.empty() ? classes_in(folder / "val") : test};
}

Examples read_examples(const FilesByClass& files, const Dataset& data) {
  Examples examples;
  std::vector<fs::path> paths;
  for (const auto& [name, images] : files) {
    const auto label = std::ranges::find(data.classes, name);
    if (label == data.classes.end())
      throw InputError("{} is of a class with no images to train on", images[0].string());
    paths.insert(paths.end(), images.begin(), images.end());
    examples.labels.resize(paths.size(), label - data.classes.begin());
  }
  if (paths.empty()) return examples;
  const int64_t bytes = examples.count() * data.shape.bytes();
  if (bytes > Device::open(DeviceKind::Cpu).free_bytes()) {
    throw InputError("{} images of {} pixels a side need {}, which is more than is free: lower --image-size",
                     paths.size(), data.shape.width, bytes_text(static_cast<double>(bytes)));
  }
  examples.pixels.resize(bytes);
  Progress progress("reading images", paths.size());
  for_each_index(paths.size(), [&](size_t i) {
    const Image square = square_of(read_image(paths[i]), data.shape.width);
    std::ranges::copy(square.pixels, examples.pixels.begin() + i * square.pixels.size());
    progress.advance();
  });
  return examples;
}

}  // namespace

std::optional<Dataset> read_image_folders(const fs::path& folder, std::optional<int64_t> image_size) {
  constexpr int64_t kLargestUnasked = 256;
  const auto [training, test] = training_and_test(folder);
  if (training.empty()) return std::nullopt;
  if (!image_size) {
    const ImageShape first = read_image(training.begin()->second[0]).shape;
    image_size = std::min({first.height, first.width, kLargestUnasked});
  }
  Dataset data{{*image_size, *image_size, 3}};
  for (const auto& [name, images] : training) data.classes.push_back(name);
  data.training = read_examples(training, data);
  data.test = read_examples(test, data);
  return data;
}

}  // namespace burnish::train
