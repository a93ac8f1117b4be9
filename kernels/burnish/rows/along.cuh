#pragma once

#include <burnish/rows/team.cuh>

namespace burnish::rows {

/// One thread's share of a row: chunks first, first + stride, ..., and at most a few columns of the edge.
template <class S, class Op>
struct RowShare {
  using Index = typename Op::Index;
  using Chunk = typename Op::template Chunk<S::kLanes>;
  static constexpr int kStride = S::kTeam * S::Blocks::kBlocks;

  const Op& op;
  Index row;
  Interior<Index, S::kLanes> interior;
  int first;
  Chunk chunks[S::kUnroll];

  /// Calls visit(chunk, column) for the whole share. Only the first sweep reads memory, unless S keeps nothing.
  template <bool IsFirst, class Visit>
  BURNISH_INLINE void sweep(const Visit& visit) {
    if constexpr (S::kKeep == Keep::Registers) {
      visit_some<IsFirst, false>(first, nullptr, visit);
    } else {
      extern __shared__ __align__(16) u8 shared[];
      Chunk* kept = reinterpret_cast<Chunk*>(shared) + threadIdx.x;  // private to this thread, so no barrier is needed
      Index chunk = first;
#pragma unroll 1
      for (; chunk + (S::kUnroll - 1) * kStride < interior.chunks; chunk += S::kUnroll * kStride) {
        visit_some<IsFirst, true>(chunk, kept, visit);
        kept += S::kUnroll * S::kThreads;
      }
      if constexpr (S::kUnroll > 1) visit_some<IsFirst, false>(chunk, kept, visit);
    }
    if constexpr (Op::kRagged) {
#pragma unroll 1
      for (int i = first; i < interior.edge; i += kStride) {
        visit(op.template fetch<1>(row, interior.edge_column(i)), interior.edge_column(i));
      }
    }
  }

 private:
  template <bool IsFirst, bool AllPresent, class Visit>
  BURNISH_INLINE void visit_some(Index start, Chunk* kept, const Visit& visit) {
    BURNISH_UNROLL for (int u = 0; u < S::kUnroll; ++u) {
      if (!AllPresent && start + u * kStride >= interior.chunks) continue;
      if constexpr (IsFirst || S::kKeep == Keep::Nowhere) {
        chunks[u] = op.template fetch<S::kLanes>(row, interior.column(start + u * kStride));
      } else if constexpr (S::kKeep == Keep::Shared) {
        chunks[u] = kept[u * S::kThreads];
      }
    }
    BURNISH_UNROLL for (int u = 0; u < S::kUnroll; ++u) {
      if (!AllPresent && start + u * kStride >= interior.chunks) continue;
      if constexpr (IsFirst && S::kKeep == Keep::Shared) kept[u * S::kThreads] = chunks[u];
      visit(chunks[u], interior.column(start + u * kStride));
    }
  }
};

/// Folds rows whose columns are neighbours in memory. S::kTeam threads in each of S::Blocks share a row, and a block of
/// S::kThreads holds several teams when they are small.
template <class S, class Op>
BURNISH_INLINE void along(const Op& op) {
  using Index = typename Op::Index;
  static_assert(S::Blocks::kBlocks == 1 || S::kTeam == S::kThreads, "a team that spans blocks must fill them");
  Team<S::kTeam, typename S::Blocks> team;

  // A team past the last row still meets the barriers, with nothing to do.
  const Index wanted =
      Index(blockIdx.x / S::Blocks::kBlocks) * (S::kThreads / S::kTeam) + Index(threadIdx.x / S::kTeam);
  const Index row = Op::least(wanted, op.rows() - 1);
  RowShare<S, Op> share{op, row, {op, row}, team.blocks.rank() * S::kTeam + int(threadIdx.x % S::kTeam)};
  if (S::kTeam < S::kThreads && wanted != row) share.interior.chunks = share.interior.edge = 0;

  auto state = op.template start<S::kLanes>();
  for_each_pass<Op::kFolds>([&]<int P>(Pass<P> pass) {
    share.template sweep<P == 0>([&](const auto& chunk, Index column) { op.fold(pass, state, chunk, row, column); });
    if constexpr (P == Op::kFolds - 1) team.blocks.template prefetch<S>(op, row);
    op.merge(pass, state, team);
  });

  if constexpr (Op::kPerRow) {
    if (share.first == 0 && wanted == row) op.template finish<1>(state, row);
  } else {
    share.template sweep<false>([&](const auto& chunk, Index column) { op.finish(state, chunk, row, column); });
  }
}

}  // namespace burnish::rows
