#include "train/checkpoint.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/hash.hpp"

namespace burnish::train {
namespace {

constexpr const char* kVersionKey = "burnish.checkpoint";
constexpr const char* kCheckpointVersion = "1";
constexpr const char* kDigestKey = "digest";
constexpr const char* kLossHistory = "history.losses";
constexpr const char* kAccuracyHistory = "history.accuracies";

HostTensor tensor_from(std::span<const float> values, std::vector<int64_t> shape) {
  HostTensor tensor = HostTensor::zeros(DType::F32, std::move(shape));
  std::ranges::copy(std::as_bytes(values), tensor.data.get());
  return tensor;
}

std::vector<float> floats_from(const HostTensor& tensor) {
  std::vector<float> values(tensor.count());
  std::ranges::copy(tensor.bytes(), std::as_writable_bytes(std::span(values)).begin());
  return values;
}

std::string digest_text(const Tensors& tensors) {
  Hasher hasher;
  for (const auto& [name, tensor] : tensors) hasher.add(name).add(as_text(tensor.bytes()));
  return hasher.digest().hex();
}

}  // namespace

double History::mean_loss(size_t which, int64_t first, int64_t end) const {
  double sum = 0;
  for (int64_t step = first; step < end; ++step) sum += losses[step * loss_names.size() + which];
  return sum / (end - first);
}

void write_checkpoint(const std::filesystem::path& path, Trainer& trainer, const History& history) {
  Safetensors file{{{kVersionKey, kCheckpointVersion}}, trainer.state()};
  file.tensors[kLossHistory] = tensor_from(history.losses, {history.steps(), std::ssize(history.loss_names)});
  file.tensors[kAccuracyHistory] = tensor_from(history.accuracies, {std::ssize(history.accuracies)});
  file.metadata[kDigestKey] = digest_text(file.tensors);
  file.write(path);
}

History read_checkpoint(const std::filesystem::path& path, Trainer& trainer) {
  Safetensors file = Safetensors::read(path);
  try {
    if (file.metadata[kVersionKey] != kCheckpointVersion)
      throw InputError("it is not version {} of Burnish's checkpoints", kCheckpointVersion);
    if (file.metadata[kDigestKey] != digest_text(file.tensors)) throw InputError("it has been changed or damaged");
    trainer.restore(file.tensors);
  } catch (const InputError& error) {
    throw InputError("cannot resume from {}: {}. Add --force to start again", path.string(), error.what());
  }
  return {trainer.loss_names(), floats_from(file.tensors.at(kLossHistory)),
          floats_from(file.tensors.at(kAccuracyHistory))};
}

}  // namespace burnish::train
