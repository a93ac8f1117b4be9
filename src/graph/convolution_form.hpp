#pragma once

// A convolution is a Contract of filters with a View of windows. This is the one statement of that view, for those who
// build it and those who must recognise it.

#include "graph/graph.hpp"

namespace burnish {

/// Tap t of output o reads input (o * stride + t * dilation + offset) / spread, if that is whole and in range.
/// A transposed convolution has its stride as the spread, and a negative dilation.
struct WindowAxis {
  Expr outputs = 1, taps = 1;
  int64_t stride = 1, dilation = 1;
  Expr offset = 0;
  int64_t spread = 1;
  bool overhangs = true;  // whether it may read out of range

  /// The windows through which each of the `inputs` finds the outputs that read it.
  WindowAxis transposed(const Expr& inputs) const { return {inputs, taps, spread, -dilation, -offset, stride}; }
  bool is_transposed() const { return spread != 1 || dilation < 0; }
};

/// x is [image, channel, positions...] and the filters [group, output channel, channel, taps...], both counted within
/// the group. The sums are [image, channel, outputs...], in the widened type.
Value convolution_sums(Value x, Value filters, std::span<const WindowAxis> axes, bool allows_tf32);

/// The gradient of those filters, in the widened type, given the `gradient` of the sums. One group has no axis.
Value filter_gradient_sums(Value x, Value gradient, int64_t groups, std::span<const WindowAxis> axes, bool allows_tf32);

/// A convolution in a graph. All its sizes but the number of images are constants.
struct ConvolutionForm {
  NodeId input = 0;   // [image, channel, positions...]
  NodeId result = 0;  // the sums, as [image, channel, outputs...]
  int64_t groups = 1;
  int64_t channels = 1, filters = 1;  // of one group
  std::vector<WindowAxis> axes;
};

/// Empty unless that Contract is a convolution, as convolution_sums() builds one.
std::optional<ConvolutionForm> match_convolution(const Graph& graph, NodeId contraction);

/// The convolution whose filter_gradient_sums() that Contract is, if any. Its `result` is the Contract itself.
std::optional<ConvolutionForm> match_filter_gradient(const Graph& graph, NodeId contraction);

/// The Contract of the convolution whose `result` the node is, if any.
std::optional<NodeId> convolution_under(const Graph& graph, NodeId id);
/// Kernels compute such a node, so nothing should read past it.
inline bool is_convolution_result(const Graph& graph, NodeId id) { return convolution_under(graph, id).has_value(); }

}  // namespace burnish
