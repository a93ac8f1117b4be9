#pragma once

// One reader for each layout of a data folder. Each gives nothing if the folder has another, and may leave the
// classes to be named by their numbers.

#include "train/data/dataset.hpp"

namespace burnish::train {

std::optional<Dataset> read_idx_files(const std::filesystem::path& folder);
std::optional<Dataset> read_cifar_files(const std::filesystem::path& folder);
std::optional<Dataset> read_image_folders(const std::filesystem::path& folder, std::optional<int64_t> image_size);

/// In the order of their names, and without the hidden ones.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder);

}  // namespace burnish::train
