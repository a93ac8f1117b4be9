#pragma once

// What the CPU's and the GPU's products share: seeing a region as (batch, m, n, k), and the helper launches around it.

#include <functional>

#include "compile/assumptions.hpp"
#include "compile/emit/body.hpp"
#include "compile/region.hpp"

namespace burnish {

/// Where element (batch, row, column) lies, in elements: base + each coordinate times its stride.
struct Strided {
  struct Outer {
    Expr coordinate;  // a function of the batch
    Expr extent;
    Expr stride;
  };
  BufferRef buffer;
  Expr base;
  Expr row_stride;
  Expr column_stride;
  std::vector<Outer> outer;

  /// Empty unless `offset` is linear in these two variables, and splits off the batch, which is variable 0.
  static std::optional<Strided> of(BufferRef buffer, const Expr& offset, int row, int column);
};

/// One side of a product, as a node of shape (batch, rows, k) in a graph with the region's inputs.
class ProductOperand {
 public:
  static constexpr int kRow = 1, kDepth = 2;

  ProductOperand(const Graph& graph, NodeId node);

  DType dtype() const { return graph_[node_].dtype; }
  const Shape& shape() const { return graph_[node_].shape; }
  const Body& body() const { return body_; }

  /// Its place in an input, if it is nothing but a strided view of one.
  std::optional<Strided> in_place() const;
  /// Whether its rows are closer together in memory than its steps along k.
  bool rows_are_closer(const Assumptions& assume) const;
  /// Whether it has many more elements than what it reads, as a convolution's windows do.
  bool repeats_its_input(const Assumptions& assume, int64_t times) const;
  /// Adds launches that write it to scratch, with the inner axis padded with zeros to a multiple of `padding`.
  Strided repack(Plan& plan, bool rows_innermost, int padding) const;

 private:
  const Graph& graph_;
  NodeId node_;
  Body body_;
};

/// Adds launches that finish a region whose kernel has left its work in `buffer`. `sums_from` makes the value of that
/// contraction from `buffer`, seen as `spec`.
void add_finisher(Plan& plan, const Graph& region, NodeId contraction, BufferRef buffer, const TensorSpec& spec,
                  const std::function<Value(Value)>& sums_from);

/// A region of kind Product. It does not move, since its operands refer to its graph.
class ProductWork {
 public:
  /// `prepare` may replace an operand, which is (batch, rows, k), by one with another type and k.
  using Prepare = std::function<Value(Value operand)>;
  explicit ProductWork(const Region& source, const Prepare& prepare = nullptr);
  ProductWork(const ProductWork&) = delete;

  static NodeId contraction_of(const Graph& region);

  const Region& region;
  NodeId contraction;
  Graph graph;  // the region's, and the operands
  std::vector<ProductOperand> operands;

  /// Adds launches that add up `sums`, float32 of shape (parts, batch, m, n), and apply the epilogue.
  void finish(Plan& plan, BufferRef sums, int parts, const Shape& strides) const;
};

}  // namespace burnish
