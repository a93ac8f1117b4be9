#pragma once

// Convolutions that Contract runs, with TMA reading the windows of an image whose channels are innermost.

#include "compile/product.hpp"
#include "graph/convolution_form.hpp"

namespace burnish {

/// Empty unless TMA can read that contraction's windows, and they fill at least half of each line.
std::optional<ConvolutionForm> copied_windows(const Graph& graph, NodeId contraction);

/// Whether a region's convolution is better off on Contract than on Convolve.
bool suits_copied_windows(const Graph& region);

/// The results of the convolutions that should have their channels innermost. Convolve is quicker on large planes of
/// few channels, and a model must have enough of the others to pay for turning its images.
std::vector<NodeId> channels_last_convolutions(const Graph& model);

/// Turns the k of an operand, (batch, rows, channels x taps), into taps x channels, the channels padded to whole lines.
Value by_tap(Value operand, const ConvolutionForm& form);

/// The map for boxes of so many windows. It first repacks an image that TMA cannot address.
TensorMap window_map(Plan& plan, const Graph& region, const ConvolutionForm& form, int box_lines, Assumptions& assume);

/// The functor's member that gives the coordinates of a row's window at a step.
std::string window_member(const Graph& region, const ConvolutionForm& form);

}  // namespace burnish
