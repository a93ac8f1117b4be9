// CIFAR's binary files: records of labels, and then a red, a green and a blue plane.
#include <array>
#include <sstream>

#include "base/error.hpp"
#include "base/file.hpp"
#include "train/data/readers.hpp"

namespace burnish::train {
namespace {

constexpr ImageShape kCifarShape{32, 32, 3};

struct CifarEdition {
  const char *training, *test, *names;  // `training` may only begin the names of several files
  int label_bytes;                      // the last is the finest
  int classes;
};

constexpr std::array kCifarEditions = {CifarEdition{"data_batch_", "test_batch.bin", "batches.meta.txt", 1, 10},
                                       CifarEdition{"train.bin", "test.bin", "fine_label_names.txt", 2, 100}};

void read_records(const std::filesystem::path& path, const CifarEdition& edition, Examples& examples) {
  const MappedFile file = map_file(path);
  const size_t record_bytes = edition.label_bytes + kCifarShape.bytes();
  if (file.size == 0 || file.size % record_bytes != 0)
    throw InputError("{} has {} bytes, but a CIFAR-{} file has {} for each image", path.string(), file.size,
                     edition.classes, record_bytes);
  std::vector<uint8_t> image(kCifarShape.bytes());
  for (size_t record = 0; record < file.size / record_bytes; ++record) {
    const auto* planes =
        reinterpret_cast<const uint8_t*>(file.data.get()) + record * record_bytes + edition.label_bytes;
    if (planes[-1] >= edition.classes)
      throw InputError("image {} of {} has the label {}, which CIFAR-{} lacks", record + 1, path.string(), planes[-1],
                       edition.classes);
    for (size_t i = 0; i < image.size(); ++i) image[i] = planes[i % 3 * (image.size() / 3) + i / 3];
    examples.add(image, planes[-1]);
  }
}

}  // namespace

std::optional<Dataset> read_cifar_files(const std::filesystem::path& folder) {
  for (const CifarEdition& edition : kCifarEditions) {
    Dataset data{kCifarShape};
    for (const std::filesystem::path& path : entries_of(folder)) {
      if (path.filename().string().starts_with(edition.training) && path.extension() == ".bin")
        read_records(path, edition, data.training);
    }
    if (data.training.count() == 0) continue;
    if (exists(folder / edition.test)) read_records(folder / edition.test, edition, data.test);
    std::istringstream names(exists(folder / edition.names) ? read_file(folder / edition.names) : "");
    for (std::string name; names >> name;) data.classes.push_back(name);
    if (!data.classes.empty() && std::ssize(data.classes) != edition.classes) {
      throw InputError("{} has {} words, but needs one for each of {} classes", (folder / edition.names).string(),
                       data.classes.size(), edition.classes);
    }
    return data;
  }
  return std::nullopt;
}

}  // namespace burnish::train
