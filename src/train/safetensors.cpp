// The length of a JSON header in 8 bytes, the header, and then the tensors' bytes at the offsets that it gives.
#include "train/safetensors.hpp"

#include <cstring>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/json_text.hpp"

namespace burnish::train {
namespace {

constexpr const char* kMetadataKey = "__metadata__";

Safetensors parse_safetensors(const MappedFile& file) {
  uint64_t header_bytes = 0;
  if (file.size >= sizeof(header_bytes)) std::memcpy(&header_bytes, file.data.get(), sizeof(header_bytes));
  if (header_bytes == 0 || header_bytes > file.size - sizeof(header_bytes)) throw InputError("it has no whole header");
  const auto header = nlohmann::json::parse(file.text().substr(sizeof(header_bytes), header_bytes));
  const size_t start = sizeof(header_bytes) + header_bytes;

  Safetensors contents;
  for (const auto& [name, entry] : header.items()) {
    if (name == kMetadataKey) {
      entry.get_to(contents.metadata);
      continue;
    }
    if (entry.at("dtype") != "F32") throw InputError("tensor '{}' is not float32", name);
    HostTensor tensor{DType::F32, entry.at("shape").get<std::vector<int64_t>>()};
    const auto [first, end] = entry.at("data_offsets").get<std::pair<size_t, size_t>>();
    if (first > end || end > file.size - start || end - first != tensor.bytes().size())
      throw InputError("tensor '{}' is cut short", name);
    tensor.data = {file.data, file.data.get() + start + first};
    contents.tensors[name] = std::move(tensor);
  }
  return contents;
}

}  // namespace

Safetensors Safetensors::read(const std::filesystem::path& path) {
  const MappedFile file = map_file(path);
  try {
    return parse_safetensors(file);
  } catch (const InputError& error) {
    throw InputError("cannot read {}: {}", path.string(), error.what());
  } catch (const nlohmann::json::exception&) {
    throw InputError("cannot read {}: its header is not that of a safetensors file", path.string());
  }
}

void Safetensors::write(const std::filesystem::path& path) const {
  nlohmann::json header = {{kMetadataKey, metadata}};
  for (size_t offset = 0; const auto& [name, tensor] : tensors) {
    ensure(tensor.dtype == DType::F32, "a checkpoint has a tensor that is not float32");
    header[name] = {
        {"dtype", "F32"}, {"shape", tensor.shape}, {"data_offsets", {offset, offset + tensor.bytes().size()}}};
    offset += tensor.bytes().size();
  }
  std::string text = json_text(header);
  const uint64_t header_bytes = (text.size() + 7) / 8 * 8;  // so that the tensors are aligned
  text.resize(header_bytes, ' ');

  AtomicFile file(path);
  file.write(as_text(std::as_bytes(std::span(&header_bytes, 1))));
  file.write(text);
  for (const auto& [name, tensor] : tensors) file.write(as_text(tensor.bytes()));
  file.commit();
}

}  // namespace burnish::train
