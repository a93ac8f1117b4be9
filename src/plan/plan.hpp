#pragma once

#include <array>
#include <string>
#include <variant>
#include <vector>

#include "plan/shape.hpp"
#include "plan/target.hpp"

namespace burnish {

/// Kernels may assume that every buffer starts on such a boundary. The executor copies an input that does not.
inline constexpr int kBufferAlignment = 16;

/// Which memory: the plan's input, output, weight or scratch buffer number `index`.
struct BufferRef {
  enum class Kind : uint8_t { Input, Output, Weight, Scratch };
  Kind kind = Kind::Input;
  int index = 0;
  auto operator<=>(const BufferRef&) const = default;
};

/// Passed as a pointer.
struct Address {
  BufferRef buffer;
  Expr byte_offset;
};

/// Passed as an int64_t.
struct Integer {
  Expr value;
};

/// Encoded on the host, and passed as a 128-byte CUtensorMap. Axes run from the innermost outwards.
/// Reads outside the extents give zero, and writes there are dropped.
struct TensorMap {
  /// Along one axis of an image, the windows start at `first`, and `stride` apart up to `last` past its last pixel.
  struct Windows {
    int first = 0, last = 0, stride = 1;
  };
  Address base;
  DType dtype = DType::BF16;
  bool rounds_to_tf32 = false;
  Shape extents;
  Shape byte_strides;  // of every axis but the first
  std::vector<int> box;
  int swizzle_bytes = 0;  // 0, 32, 64 or 128
  /// If there are any, the axes are (channel, positions..., image), and a box is (channels, successive windows).
  std::vector<Windows> windows;
};

/// Passed as a pointer to an int32_t that a kernel sets when an index from the data is out of range.
struct FaultFlag {};

using Argument = std::variant<Address, Integer, TensorMap, FaultFlag>;

struct Kernel {
  std::string name;           // of the extern "C" entry point
  std::string source;         // CUDA, or C++ for the CPU
  std::string binary;         // a cubin or a shared object; empty until the plan is built
  bool starts_early = false;  // it may be launched before the last kernel has ended, since it waits for that itself
};

/// On the CPU, the entry point is `void name(void* const* arguments)`, with each element pointing to one argument,
/// and the geometry is ignored. A launch with an empty grid is skipped.
struct Launch {
  int kernel = 0;
  std::array<Expr, 3> grid = {1, 1, 1};  // in blocks
  std::array<int, 3> block = {1, 1, 1};
  int cluster = 1;  // blocks, along x
  Expr shared_bytes;
  std::vector<Argument> arguments;
};

/// oneDNN's product on the CPU: result[b..., m, n] = sum over k of left[b..., m, k] * right[b..., k, n].
/// With `slides` it convolves float32 images [image, channel, positions...] by filters [group, filter, channel,
/// taps...] on the right. If the result has the filters' rank, it is their gradient, and the right is the sums'.
struct HostContraction {
  struct Operand {
    Address base;
    DType dtype = DType::F32;
    Shape shape;  // a batch axis of extent 1 is broadcast
    Shape strides;
  };
  struct Slide {
    int64_t stride = 1, dilation = 1;  // a negated dilation transposes the convolution, from sums back to images
    int64_t before = 0, after = 0;     // zeros around the image
  };
  Operand left, right, result;
  std::vector<Slide> slides;
};

/// Steps on the side stream start after all earlier steps, and run beside the later ones until one of those joins.
struct Step {
  std::variant<Launch, HostContraction> action;
  bool on_side = false;
  bool joins = false;
};

/// Something that must hold of the symbols: expr >= 0.
struct Guard {
  Expr expr;
  std::string reason;  // finishes the sentence "the plan needs ..."
};

/// Everything needed to run a model, as plain data. Steps run in order.
struct Plan {
  Target target;
  std::vector<Symbol> symbols;
  std::vector<Guard> guards;
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  std::vector<TensorSpec> weights;
  std::vector<Expr> scratch;  // bytes. The executor lays these end to end in one allocation.
  std::vector<Kernel> kernels;
  std::vector<Step> steps;
};

}  // namespace burnish
