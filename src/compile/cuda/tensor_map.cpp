#include "compile/cuda/tensor_map.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "compile/emit/kernel_writer.hpp"
#include "compile/emit/spelling.hpp"

namespace burnish {

std::optional<TensorMap> tensor_map_of(const Strided& tensor, DType dtype, const Expr& rows, const Expr& columns,
                                       int box_lines, Assumptions& assume) {
  constexpr size_t kMostOuterAxes = 3;
  constexpr int kAlignment = 16;
  const int size = size_of(dtype);
  if (tensor.column_stride != 1 || tensor.outer.size() > kMostOuterAxes) return std::nullopt;

  TensorMap map{.base = {tensor.buffer, tensor.base * size},
                .dtype = dtype,
                .extents = {columns, rows},
                .byte_strides = {tensor.row_stride * size},
                .box = {kLineBytes / size, box_lines},
                .swizzle_bytes = kLineBytes};
  for (const Strided::Outer& axis : tensor.outer) {
    map.extents.push_back(axis.extent);
    map.byte_strides.push_back(axis.stride * size);
    map.box.push_back(1);
  }
  const auto is_legal = [&](const Expr& stride) {
    return assume.at_least(stride, 1) && assume.divisible(stride, kAlignment);
  };
  if (!assume.divisible(map.base.byte_offset, kAlignment) || !std::ranges::all_of(map.byte_strides, is_legal))
    return std::nullopt;
  return map;
}

std::string outer_member(const Strided& tensor) {
  std::vector<std::string> coordinates;
  for (const Strided::Outer& axis : tensor.outer)
    coordinates.push_back(index_text(axis.coordinate, {{Domain::kBatch, "batch"}}));
  return member_text("", "auto outer(Index batch)",
                     fmt::format("return contract::at({});", fmt::join(coordinates, ", ")));
}

}  // namespace burnish
