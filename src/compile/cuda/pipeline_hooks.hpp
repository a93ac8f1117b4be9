#pragma once

#include "compile/cuda/tensor_map.hpp"
#include "compile/emit/kernel_writer.hpp"
#include "compile/emit/spelling.hpp"
#include "graph/convolution_form.hpp"

namespace burnish {

/// Tensor cores read only halves with their rows innermost.
bool has_rows_innermost(const ProductOperand& operand, const Assumptions& assume);
/// Whether TMA, or without it cp.async, can read the operand where it is.
bool is_copied_in_place(const ProductOperand& operand, const Target& target, Assumptions& assume);

/// Where a kernel leaves results of `rows` x `columns` for each batch.
struct ResultPlace {
  BufferRef buffer;
  Expr offset;  // over Domain::kBatch and these two:
  int m_variable = Domain::kM, n_variable = Domain::kN;
  Expr rows, columns;

  VariableNames names() const { return {{Domain::kBatch, "batch"}, {m_variable, "m"}, {n_variable, "n"}}; }
  /// The result as TMA stores it, if it can.
  std::optional<std::pair<Strided, TensorMap>> map(DType dtype, const Target& target, Assumptions& assume) const;
};

/// The index arithmetic of an operand's loader, for a KernelWriter.
std::vector<Expr> coordinates_of(const ProductOperand& operand, const Target& target);
/// `int name() const { return size; }`
std::string size_member(std::string_view name, const Expr& size);
/// `apply<N>(sums, batch, m, n)`, which computes `body`, and `kPairs`, which says whether N may be 2.
std::string apply_members(const Body& body, const ResultPlace& place, Assumptions& assume);

/// Writes the loaders and epilogues of kernels/burnish/contract. Each call defines a functor, and returns the
/// expression that makes the hook.
class PipelineHooks {
 public:
  PipelineHooks(Plan& plan, KernelWriter& writer, Assumptions& assume)
      : plan_(plan), writer_(writer), assume_(assume) {}

  /// For tiles of so many lines, which `sharers` blocks need. It first repacks an operand that is not copied in place.
  std::string copier(std::string_view name, const ProductOperand& operand, int lines, int sharers = 1);
  std::string window_copier(std::string_view name, const Graph& region, const ConvolutionForm& form, int lines,
                            int sharers);
  std::string gatherer(std::string_view name, const ProductOperand& operand, int lines);
  /// `is_even` says that every tile lies inside the result.
  std::string epilogue(const Body& body, const ResultPlace& place, bool is_even);

  void define(std::string_view name, std::string_view members);
  const std::string& definitions() const { return definitions_; }

 private:
  Strided repacked(const ProductOperand& operand);
  std::string async_copier(std::string_view name, const ProductOperand& operand, int lines);
  std::string layout_of(const ProductOperand& operand, int lines) const;

  Plan& plan_;
  KernelWriter& writer_;
  Assumptions& assume_;
  std::string definitions_;
};

}  // namespace burnish
