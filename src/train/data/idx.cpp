// MNIST's format: two zeros, a type, a rank, big-endian extents, and then the elements.
#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/error.hpp"
#include "train/data/readers.hpp"

namespace burnish::train {
namespace {

struct IdxArray {
  std::vector<int64_t> shape;
  std::vector<uint8_t> elements;
};

std::vector<uint8_t> read_unzipped(const std::filesystem::path& path) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw InputError("cannot open {}", path.string());
  std::vector<uint8_t> bytes;
  std::array<uint8_t, 1 << 16> block{};
  for (int count = 0; (count = gzread(file.get(), block.data(), block.size())) > 0;)
    bytes.insert(bytes.end(), block.begin(), block.begin() + count);
  int status = Z_OK;
  const char* cause = gzerror(file.get(), &status);  // begins with the path
  if (status != Z_OK) throw InputError("cannot read {}", cause);
  return bytes;
}

IdxArray read_idx(const std::filesystem::path& path, uint8_t rank) {
  constexpr uint8_t kUnsignedByte = 8;
  IdxArray array{{}, read_unzipped(path)};
  std::vector<uint8_t>& bytes = array.elements;
  const int header = 4 + 4 * rank;
  if (std::ssize(bytes) < header ||
      !std::ranges::equal(std::span(bytes).first(4), std::array<uint8_t, 4>{0, 0, kUnsignedByte, rank}))
    throw InputError("{} is not an IDX file of bytes with {} axes", path.string(), rank);
  double count = 1;  // which cannot overflow
  for (int at = 4; at < header; at += 4)
    count *=
        array.shape.emplace_back(int64_t{bytes[at]} << 24 | bytes[at + 1] << 16 | bytes[at + 2] << 8 | bytes[at + 3]);
  bytes.erase(bytes.begin(), bytes.begin() + header);
  if (count == 0 || count != static_cast<double>(bytes.size()))
    throw InputError("{} has {} bytes of data, but its header promises {:.0f}", path.string(), bytes.size(), count);
  return array;
}

/// Names vary by collection and by what unpacked them: emnist-digits-test-images-idx3-ubyte.gz, t10k-images.idx3-ubyte.
std::optional<std::filesystem::path> find_idx(const std::filesystem::path& folder,
                                              std::initializer_list<std::string> words) {
  std::optional<std::filesystem::path> found;
  for (const std::filesystem::path& path : entries_of(folder)) {
    const std::string name = path.filename();
    const auto is_in_name = [&](const std::string& word) { return name.find(word) != std::string::npos; };
    if (!is_in_name("ubyte") || !std::ranges::any_of(words, is_in_name) || is_directory(path)) continue;
    if (found && path != found->string() + ".gz")
      throw InputError("{} has both {} and {}: keep one", folder.string(), found->filename().string(), name);
    if (!found) found = path;
  }
  return found;
}

}  // namespace

std::optional<Dataset> read_idx_files(const std::filesystem::path& folder) {
  Dataset data;
  const auto read_split = [&](const std::string& name, const std::string& other_name, Examples& examples) {
    const auto images_path = find_idx(folder, {name + "-images", other_name + "-images"});
    const auto labels_path = find_idx(folder, {name + "-labels", other_name + "-labels"});
    if (!images_path) return false;
    if (!labels_path) throw InputError("{} has no file of labels beside it", images_path->string());
    IdxArray images = read_idx(*images_path, 3);
    const IdxArray labels = read_idx(*labels_path, 1);
    if (images.shape[0] != labels.shape[0]) {
      throw InputError("{} has {} images, but {} has {} labels", images_path->string(), images.shape[0],
                       labels_path->string(), labels.shape[0]);
    }
    const ImageShape shape{images.shape[1], images.shape[2], 1};
    if (data.shape.bytes() != 0 && shape != data.shape)
      throw InputError("the images in {} differ in size from those for training", images_path->string());
    data.shape = shape;
    examples = {std::move(images.elements), {labels.elements.begin(), labels.elements.end()}};
    return true;
  };
  if (!read_split("train", "training", data.training)) return std::nullopt;
  read_split("t10k", "test", data.test);
  return data;
}

}  // namespace burnish::train
