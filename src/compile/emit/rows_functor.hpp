#pragma once

#include "compile/emit/body_printer.hpp"

namespace burnish {

/// What a region does to one element, and which of its accesses matter most.
struct RowsWork {
  RowsWork(const Graph& graph, Domain loops);

  const Graph& graph;
  Domain domain;
  Body body;
  Expr store_offset;
  int passes = 0;         // of folds
  bool per_row = false;   // the result has one element for each row
  int main_load = -1;     // the one that moves the most bytes while the columns are walked, if any does
  int element_bytes = 1;  // the widest among the accesses that touch every element

  Expr rows() const { return domain.extents[Domain::kRow]; }
  Expr columns() const { return domain.extents[Domain::kColumn]; }
  bool revisits_rows() const { return domain.kind == Domain::Kind::Reduce && passes + (per_row ? 0 : 1) > 1; }
};

/// The functor that kernels/burnish/rows.cuh describes, for one arrangement of lanes.
class RowsFunctor {
 public:
  struct Options {
    bool across = false;  // the lanes are rows
    int lanes = 1;
    bool keeps = false;  // chunks stay on chip between passes
    DeviceKind device = DeviceKind::Cpu;
  };

  /// Empty if the lanes do not divide what they must.
  static std::optional<RowsFunctor> make(const RowsWork& work, const Options& options, Assumptions& assume);

  bool reads_vectors() const { return work_.main_load >= 0 && printer_.is_vector_load(work_.main_load); }
  int chunk_bytes() const { return printer_.chunk_bytes(fetched_, lanes_); }
  /// `struct Op`
  std::string text() const;

 private:
  RowsFunctor(const RowsWork& work, const Options& options, Assumptions& assume, const Expr& skew, bool ragged);
  std::string on_exception(std::string_view statements) const;
  std::string exception_text(std::string_view call) const;
  std::string folds_text() const;

  const RowsWork& work_;
  int lanes_;
  Expr skew_;
  bool ragged_;
  std::shared_ptr<std::set<Expr>> conditions_;  // under which the printer is right about the lanes
  BodyPrinter printer_;
  std::vector<int> fetched_;
};

}  // namespace burnish
