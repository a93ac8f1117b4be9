#include "runtime/cuda_tensor_map.hpp"

#include <fmt/ranges.h>

#include "runtime/cuda_driver.hpp"

namespace burnish {
namespace {

static_assert(sizeof(EncodedTensorMap) == sizeof(CUtensorMap) && alignof(EncodedTensorMap) >= alignof(CUtensorMap));

CUtensorMapDataType element_type(const TensorMapLayout& layout) {
  switch (layout.dtype) {
    case DType::F16: return CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
    case DType::BF16: return CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
    case DType::F32: return layout.rounds_to_tf32 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 : CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
    case DType::F64: return CU_TENSOR_MAP_DATA_TYPE_FLOAT64;
    case DType::I32: return CU_TENSOR_MAP_DATA_TYPE_INT32;
    case DType::U32: return CU_TENSOR_MAP_DATA_TYPE_UINT32;
    case DType::I64: return CU_TENSOR_MAP_DATA_TYPE_INT64;
    case DType::U64: return CU_TENSOR_MAP_DATA_TYPE_UINT64;
    default: return size_of(layout.dtype) == 1 ? CU_TENSOR_MAP_DATA_TYPE_UINT8 : CU_TENSOR_MAP_DATA_TYPE_UINT16;
  }
}

CUtensorMapSwizzle swizzle_of(int bytes) {
  switch (bytes) {
    case 32: return CU_TENSOR_MAP_SWIZZLE_32B;
    case 64: return CU_TENSOR_MAP_SWIZZLE_64B;
    case 128: return CU_TENSOR_MAP_SWIZZLE_128B;
    default: return CU_TENSOR_MAP_SWIZZLE_NONE;
  }
}

using Steps = std::array<cuuint32_t, TensorMapLayout::kMaxRank>;
constexpr Steps kUnitSteps = {1, 1, 1, 1, 1};

CUresult encode_tiles(CUtensorMap& map, const TensorMapLayout& layout, void* base) {
  return cuda().cuTensorMapEncodeTiled(&map, element_type(layout), layout.rank, base, layout.extents.data(),
                                       layout.byte_strides.data(), layout.box.data(), kUnitSteps.data(),
                                       CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle_of(layout.swizzle_bytes),
                                       CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

CUresult encode_windows(CUtensorMap& map, const TensorMapLayout& layout, void* base) {
  std::array<int, 3> firsts{};
  std::array<int, 3> lasts{};
  Steps steps = kUnitSteps;
  for (size_t axis = 0; const auto& [first, last, stride] : layout.windows) {
    firsts[axis] = first;
    lasts[axis] = last;
    steps[++axis] = stride;
  }
  const CUresult result = cuda().cuTensorMapEncodeIm2col(
      &map, element_type(layout), layout.rank, base, layout.extents.data(), layout.byte_strides.data(), firsts.data(),
      lasts.data(), layout.box[0], layout.box[1], steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
      swizzle_of(layout.swizzle_bytes), CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);

  // Up to CUDA 13.1 the driver sets a bit that tensors under 128 KB must not have. CUTLASS clears it too.
  int version = 0;
  cuda().cuDriverGetVersion(&version);
  uint64_t bytes = layout.extents[0] * size_of(layout.dtype);
  for (size_t axis = 1; axis < layout.rank; ++axis) bytes += (layout.extents[axis] - 1) * layout.byte_strides[axis - 1];
  if (version <= 13010 && bytes < (128 << 10)) map.opaque[1] &= ~(uint64_t{1} << 21);
  return result;
}

}  // namespace

void encode_tensor_map(EncodedTensorMap& map, const TensorMapLayout& layout, void* base) {
  const CUresult result =
      (layout.windows.empty() ? encode_tiles : encode_windows)(reinterpret_cast<CUtensorMap&>(map), layout, base);
  if (result == CUDA_SUCCESS) return;
  check(result, fmt::format("encode a tensor map of {} at {} with extents {}, byte strides {}, box {} and swizzle {}",
                            layout.dtype, base, std::span(layout.extents).first(layout.rank),
                            std::span(layout.byte_strides).first(layout.rank - 1),
                            std::span(layout.box).first(layout.rank - layout.windows.size()), layout.swizzle_bytes));
}

}  // namespace burnish
