#pragma once

#include "runtime/device.hpp"

namespace burnish {

/// Needs a current context. Throws JobError if the driver refuses the layout.
void encode_tensor_map(EncodedTensorMap& map, const TensorMapLayout& layout, void* base);

}  // namespace burnish
