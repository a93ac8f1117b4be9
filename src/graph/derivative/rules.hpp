#pragma once

#include "graph/primitives.hpp"

namespace burnish::derivative {

/// One node on the way back.
struct Step {
  Value result;
  Value gradient;  // of the result
  int operand = 0;

  Value operand_at(int position) const { return {result.graph, result.node().operands.at(position)}; }
};

/// A part of the gradient of `target`, which is the step's operand or a tensor that the operand is a view of.
struct Contribution {
  Value target;
  Value gradient;
};

// Each gives the step's part of its operand's gradient.
std::optional<Value> through_map(const Step& step, ScalarOp op);  // nothing where the slope is zero
Value through_reduce(const Step& step, const node::Reduce& kind);
Value through_scan(const Step& step, const node::Scan& kind);
Value through_view(const Step& step, const node::View& kind);

/// Where the operand is a view that repeats elements, such as a convolution's windows, the sum over the repeats joins
/// the contraction, so that the view's own gradient is never made. Nodes marked in `is_source` are not passed over.
Contribution through_contract(const Step& step, const node::Contract& kind, const std::vector<bool>& is_source);

/// For the result of the convolution around `contraction`: the part of its filters, operand 0, or of its images,
/// operand 1. Each has a form of graph/convolution_form.hpp, for which there are kernels.
Contribution through_convolution(const Step& step, NodeId contraction);

/// The heart of a norm: x less its mean over `axes`, times the inverse of its deviation there.
struct Standardized {
  Value x, inverse_deviation;
  std::vector<int> axes;
};

std::optional<Standardized> match_standardized(Value result);
/// The step's part of the gradient of x.
Value through_standardized(const Step& step, const Standardized& norm);

}  // namespace burnish::derivative
