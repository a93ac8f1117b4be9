#include "train/data/image.hpp"

#include <png.h>
#include <turbojpeg.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/shared_library.hpp"

namespace burnish::train {
namespace {

/// The decoders are the system's, which get its security fixes, and are loaded only for a folder of images.
SharedLibrary open_decoder(const std::string& name, std::string_view format) {
  try {
    return SharedLibrary::open(name);
  } catch (const JobError& error) {
    throw JobError("{} images need {}: install your system's package of it ({})", format, name, error.what());
  }
}

struct PngLibrary {
  SharedLibrary library = open_decoder("libpng16.so.16", "PNG");
  BURNISH_IMPORT(png_image_begin_read_from_memory);
  BURNISH_IMPORT(png_image_finish_read);
  BURNISH_IMPORT(png_image_free);
};

struct JpegLibrary {
  SharedLibrary library = open_decoder("libturbojpeg.so.0", "JPEG");
  BURNISH_IMPORT(tjInitDecompress);
  BURNISH_IMPORT(tjDecompressHeader2);
  BURNISH_IMPORT(tjDecompress2);
  BURNISH_IMPORT(tjGetErrorStr2);
  BURNISH_IMPORT(tjDestroy);
};

Image black_image(int64_t height, int64_t width) {
  constexpr int64_t kMostPixels = int64_t{1} << 28;
  if (height * width < 1 || height * width > kMostPixels)
    throw InputError("it claims to be {} by {} pixels", width, height);
  return {{height, width, 3}, std::vector<uint8_t>(height * width * 3)};
}

Image decode_png(std::string_view bytes) {
  static const PngLibrary png;
  png_image reader{.version = PNG_IMAGE_VERSION};
  const std::unique_ptr<png_image, decltype(png.png_image_free)> owner(&reader, png.png_image_free);
  if (png.png_image_begin_read_from_memory(&reader, bytes.data(), bytes.size()) == 0)
    throw InputError("{}", reader.message);
  Image image = black_image(reader.height, reader.width);
  reader.format = PNG_FORMAT_RGB;
  reader.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;  // or 16 bits would be taken for linear light, and come out paler
  if (png.png_image_finish_read(&reader, nullptr, image.pixels.data(), 0, nullptr) == 0)
    throw InputError("{}", reader.message);
  return image;
}

Image decode_jpeg(std::span<uint8_t> bytes) {
  static const JpegLibrary jpeg;
  const std::unique_ptr<void, decltype(jpeg.tjDestroy)> reader(jpeg.tjInitDecompress(), jpeg.tjDestroy);
  const auto check = [&](int status) {
    if (status != 0) throw InputError("{}", jpeg.tjGetErrorStr2(reader.get()));
  };
  int width = 0, height = 0, sampling = 0;
  check(jpeg.tjDecompressHeader2(reader.get(), bytes.data(), bytes.size(), &width, &height, &sampling));
  Image image = black_image(height, width);
  check(
      jpeg.tjDecompress2(reader.get(), bytes.data(), bytes.size(), image.pixels.data(), width, 0, height, TJPF_RGB, 0));
  return image;
}

}  // namespace

Image read_image(const std::filesystem::path& path) {
  std::string bytes = read_file(path);
  try {
    if (bytes.starts_with("\x89PNG")) return decode_png(bytes);
    if (bytes.starts_with("\xff\xd8")) return decode_jpeg({reinterpret_cast<uint8_t*>(bytes.data()), bytes.size()});
    throw InputError("it is neither PNG nor JPEG");
  } catch (const InputError& error) {
    throw InputError("cannot read the image {}: {}. Convert it or remove it", path.string(), error.what());
  }
}

Image square_of(const Image& image, int64_t size) {
  const int64_t side = std::min(image.shape.height, image.shape.width);
  const auto covered = [&](int64_t position, int64_t extent) {
    const int64_t margin = (extent - side) / 2, first = position * side / size;
    return std::pair(margin + first, margin + std::max(first + 1, (position + 1) * side / size));
  };
  Image square = black_image(size, size);
  for (int64_t pixel = 0; pixel < size * size; ++pixel) {
    const auto [top, bottom] = covered(pixel / size, image.shape.height);
    const auto [left, right] = covered(pixel % size, image.shape.width);
    std::array<int64_t, 3> sums{};
    for (int64_t row = top; row < bottom; ++row) {
      for (int64_t at = left * 3; at < right * 3; ++at) sums[at % 3] += image.pixels[row * image.shape.width * 3 + at];
    }
    const int64_t count = (bottom - top) * (right - left);
    for (int colour = 0; colour < 3; ++colour) square.pixels[pixel * 3 + colour] = (sums[colour] + count / 2) / count;
  }
  return square;
}

}  // namespace burnish::train
