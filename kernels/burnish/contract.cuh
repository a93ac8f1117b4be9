// The Contract skeleton: result[batch, m, n] = epilogue(sum over k of a[batch, m, k] * b[batch, n, k]).
//
// One block lives on each multiprocessor and takes tile after tile. A producer warpgroup fills a ring of stages in
// shared memory; two consumer warpgroups multiply from it, and either split each tile or take turns with whole ones, so
// that one's epilogue hides behind the other's products. All synchronisation is here. The hooks have none:
//
//   Order      which tile comes next, and which part of k           contract/tile_order.cuh
//   Loaders    how an operand reaches a stage, prologue included    contract/loaders.cuh
//   Epilogue   what becomes of the sums                             contract/epilogue.cuh
//
// contract/multiply.cuh picks the instructions for the GPU at hand.
#pragma once

#include <burnish/contract/epilogue.cuh>
#include <burnish/contract/loaders.cuh>
#include <burnish/contract/multiply.cuh>
#include <burnish/contract/tile_order.cuh>
#include <burnish/index.hpp>
#include <burnish/quick.cuh>

namespace burnish::contract {

template <class S>
struct SharedMemory {
  Line a[S::kStages][S::kTileM];
  Line b[S::kStages][S::kTileN];
  Staging staging[kConsumers * kWarpsPerGroup][S::kStagingDepth];
  Barrier full[S::kStages];
  Barrier empty[S::kStages];
  Barrier turn[kConsumers];
};

template <class S, class Order, class A, class B>
BURNISH_INLINE void produce(SharedMemory<S>& shared, const Order& order, const A& a, const B& b) {
  constexpr bool kByThreads = A::kByThreads || B::kByThreads;
  const bool leads = threadIdx.x < kWarp && cute::elect_one_sync();
  if (!kByThreads && !leads) return;

  Cursor<S::kStages> cursor;
  for (int turn = 0; order.has(turn); ++turn) {
    const Tile tile = order[turn];
    for (int k = tile.k; k < tile.k + tile.steps; ++k, cursor.step()) {
      Barrier& full = shared.full[cursor.stage];
      shared.empty[cursor.stage].wait(cursor.phase ^ 1);
      fill_stage<kByThreads>(full, A::kCopiedBytes + B::kCopiedBytes, leads, [&](u64* arrival) {
        a.fill(shared.a[cursor.stage], tile.batch, tile.m, k, leads, arrival);
        b.fill(shared.b[cursor.stage], tile.batch, tile.n, k, leads, arrival);
      });
    }
  }
}

template <class S, class A, class B>
struct Consumer {
  static constexpr int kRows = S::kTakeTurns ? S::kTileM : S::kTileM / kConsumers;
  using Multiplier = contract::Multiplier<typename S::Element, kRows, S::kTileN, A::kMajor, B::kMajor>;
  using Sums = typename Multiplier::Sums;

  SharedMemory<S>& shared;
  int group;
  Cursor<S::kStages> cursor;

  BURNISH_INLINE int first_row() const { return S::kTakeTurns ? 0 : group * kRows; }

  /// A stage is refilled by every block of the cluster, so each must hear that this warp has read it.
  BURNISH_INLINE void release(u32 stage) {
    const u32 lane = threadIdx.x % kWarp;
    if constexpr (kClusterSize<S> > 1) {
      if (lane < kClusterSize<S>) shared.empty[stage].arrive_in(lane);
    } else if (lane == 0) {
      shared.empty[stage].arrive();
    }
  }

  BURNISH_INLINE void pass_turn() {
    if constexpr (S::kTakeTurns) shared.turn[group ^ 1].arrive(threadIdx.x % kWarp == 0);
  }

  /// sums = the product of the next `steps` stages. On Hopper one stage's products are always queued behind another's.
  BURNISH_INLINE void multiply(Sums& sums, int steps) {
    const Multiplier multiplier(shared.a[0] + first_row(), shared.b[0]);
    u32 previous = 0;
#pragma unroll 1
    for (int step = 0; step < steps; ++step, cursor.step()) {
      shared.full[cursor.stage].wait(cursor.phase);
      begin_products();
      multiplier.queue(sums, cursor.stage * S::kTileM, cursor.stage * S::kTileN, step > 0);
      commit_products();
      await_products<1>();
      if (!BURNISH_HOPPER || step > 0) release(BURNISH_HOPPER ? previous : cursor.stage);
      previous = cursor.stage;
    }
    pass_turn();
    await_products<0>();
    Multiplier::fence(sums);
    if constexpr (BURNISH_HOPPER) release(previous);
  }

  /// The same for float32, whose three bfloat16 pieces come in successive stages, the largest first. Six of the nine
  /// products of pieces are above float32's rounding. Tensor cores truncate as they add, so the smallest go first, and
  /// each step's result is added outside them.
  BURNISH_INLINE void multiply_pieces(Sums& sums, int steps) {
    const Multiplier multiplier(shared.a[0] + first_row(), shared.b[0]);
    BURNISH_UNROLL for (f32& sum : sums) sum = 0;
#pragma unroll 1
    for (int step = 0; step < steps; step += S::kPieces) {
      u32 stages[S::kPieces];
      BURNISH_UNROLL for (u32& stage : stages) {
        shared.full[stage = cursor.stage].wait(cursor.phase);
        cursor.step();
      }
      Sums part;
      begin_products();
      BURNISH_UNROLL for (int order = S::kPieces - 1; order >= 0; --order) {
        BURNISH_UNROLL for (int a = 0; a <= order; ++a) multiplier.queue(
            part, stages[a] * S::kTileM, stages[order - a] * S::kTileN, a > 0 || order < S::kPieces - 1);
      }
      commit_products();
      await_products<0>();
      Multiplier::fence(part);
      BURNISH_UNROLL for (const u32 stage : stages) release(stage);
      BURNISH_UNROLL for (int i = 0; i < Multiplier::kSums; ++i) sums[i] += part[i];
    }
    pass_turn();
  }

  template <class Order, class Epilogue>
  BURNISH_INLINE void run(const Order& order, Epilogue epilogue) {
    const int warp = threadIdx.x / kWarp % kWarpsPerGroup;
    u32 turn_phase = group ^ 1;  // the first wait of group 0 passes at once
    for (int turn = 0; order.has(turn); ++turn) {
      Tile tile = order[turn];
      if constexpr (S::kTakeTurns) {
        if (turn % kConsumers != group) {
          cursor.skip(tile.steps);
          continue;
        }
        // Parity tells only neighbouring laps apart, so a group may not look at the ring until the other has left it.
        shared.turn[group].wait(turn_phase);
        turn_phase ^= 1;
      }
      tile.m += first_row() + warp * kWarpRows;
      epilogue.template prepare<kRows, S::kTileN>(tile, turn == 0 && group == 0 && warp == 0);
      Sums sums;
      if constexpr (S::kPieces > 1) {
        multiply_pieces(sums, tile.steps);
      } else {
        multiply(sums, tile.steps);
      }
      epilogue.template finish<kRows, S::kTileN>(sums, tile, shared.staging[group * kWarpsPerGroup + warp]);
    }
    epilogue.drain();
  }
};

template <class S>
BURNISH_INLINE void sync_cluster() {
  __syncwarp();
  if constexpr (kClusterSize<S> > 1) {
    cute::cluster_sync();
  } else {
    __syncthreads();
  }
}

/// Launch with three warpgroups, __launch_bounds__(384, 1) and sizeof(SharedMemory<S>) of dynamic shared memory.
template <class S, class Order, class A, class B, class Epilogue>
BURNISH_INLINE void run(const Order& order, const A& a, const B& b, const Epilogue& epilogue) {
  static_assert(sizeof(SharedMemory<S>) <= S::kSharedBytes, "the launch does not ask for enough shared memory");
  extern __shared__ __align__(1024) u8 memory[];  // the swizzle repeats every 1024 bytes
  auto& shared = *reinterpret_cast<SharedMemory<S>*>(memory);
  constexpr bool kByThreads = A::kByThreads || B::kByThreads;

  if (threadIdx.x == 0) {
    a.prefetch();
    b.prefetch();
    for (int stage = 0; stage < S::kStages; ++stage) {
      shared.full[stage].init(kFillers<kByThreads>);
      shared.empty[stage].init(kClusterSize<S> * kWarpsPerGroup * (S::kTakeTurns ? 1 : kConsumers));
    }
    for (Barrier& turn : shared.turn) turn.init(kWarpsPerGroup);
    publish_barriers();
  }
  sync_cluster<S>();

  const int group = warpgroup_number();
  if (group == 0) {
    shrink_registers<kByThreads ? 120 : 40>();
    produce<S>(shared, order, a, b);
  } else {
    grow_registers<kByThreads ? 192 : 232>();
    Consumer<S, A, B>{shared, group - 1}.run(order, epilogue);
  }
  // A block's barriers must outlive its peer's last arrival.
  if constexpr (kClusterSize<S> > 1) sync_cluster<S>();
}

}  // namespace burnish::contract
