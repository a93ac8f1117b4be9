#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "plan/host_tensor.hpp"

namespace burnish::train {

using Tensors = std::map<std::string, HostTensor>;

/// A file in Hugging Face's safetensors format, of float32 tensors.
struct Safetensors {
  std::map<std::string, std::string> metadata;
  Tensors tensors;

  /// The tensors share the file's memory. Throws InputError, naming the file.
  static Safetensors read(const std::filesystem::path& path);
  /// The file appears whole or not at all.
  void write(const std::filesystem::path& path) const;
};

}  // namespace burnish::train
