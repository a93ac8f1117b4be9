#pragma once

#include "compile/product.hpp"

namespace burnish {

inline constexpr int kLineBytes = 128;

/// A map over `tensor` whose boxes are `box_lines` swizzled lines along its contiguous axis, which is its columns.
/// Empty if TMA cannot address it.
std::optional<TensorMap> tensor_map_of(const Strided& tensor, DType dtype, const Expr& rows, const Expr& columns,
                                       int box_lines, Assumptions& assume);

/// The functor's member that turns a batch into the map's remaining coordinates.
std::string outer_member(const Strided& tensor);

}  // namespace burnish
