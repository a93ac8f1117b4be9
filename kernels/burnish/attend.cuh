// The Attend skeleton: result = epilogue(softmax(score(q k')) v), for each batch.
//
// One block lives on each multiprocessor and takes tile after tile of queries. A producer fills two rings, with blocks
// of keys and of values. Each consumer warpgroup has 64 queries, whose scores never leave its registers. Loaders and
// the epilogue are Contract's. The other hooks are:
//
//   Order   which queries come next, and which keys they can see    attend/tile_order.cuh
//   Score   what happens between the product and the softmax        attend/softmax.cuh
#pragma once

#include <burnish/attend/softmax.cuh>
#include <burnish/attend/tile_order.cuh>
#include <burnish/contract/epilogue.cuh>
#include <burnish/contract/multiply.cuh>
#include <burnish/index.hpp>
#include <cute/arch/cluster_sm90.hpp>

namespace burnish::attend {

using contract::Line;

inline constexpr int kStep = contract::kPerLine<bf16>;  // features of a line of keys, and keys of a step of values

inline constexpr bool kByThreads = !BURNISH_HOPPER;  // whether the whole producer loads, for want of TMA

template <int Stages>
struct Ring {
  Barrier full[Stages];
  Barrier empty[Stages];

  BURNISH_INLINE void init(int readers) {
    for (int stage = 0; stage < Stages; ++stage)
      full[stage].init(contract::kFillers<kByThreads>), empty[stage].init(readers);
  }

  /// Calls copy(barrier) once the stage is free.
  template <class Copy>
  BURNISH_INLINE void fill(Cursor<Stages>& cursor, u32 bytes, const Copy& copy) {
    empty[cursor.stage].wait(cursor.phase ^ 1);
    contract::fill_stage<kByThreads>(full[cursor.stage], bytes, true, copy);
    cursor.step();
  }

  BURNISH_INLINE void await(const Cursor<Stages>& cursor) const { full[cursor.stage].wait(cursor.phase); }
  BURNISH_INLINE void release(Cursor<Stages>& cursor) {
    empty[cursor.stage].arrive(threadIdx.x % kWarp == 0);
    cursor.step();
  }
};

template <class S>
struct SharedMemory {
  static constexpr int kFeatureSteps = (S::kFeatures + kStep - 1) / kStep;
  static constexpr int kKeySteps = S::kTileN / kStep;

  Line q[kFeatureSteps][S::kTileM];
  Line k[S::kStages][kFeatureSteps][S::kTileN];
  Line v[S::kStages][kKeySteps][S::kWidth];
  contract::Staging staging[S::kTileM / contract::kWarpRows][S::kStagingDepth];
  Ring<1> queries;
  Ring<S::kStages> keys, values;
};

/// Keys run one block ahead of values, as the consumers use them.
template <class S, class Order, class Q, class K, class V>
BURNISH_INLINE void produce(SharedMemory<S>& shared, const Order& order, const Q& q, const K& k, const V& v) {
  using Shared = SharedMemory<S>;
  if (!kByThreads && (threadIdx.x >= kWarp || !cute::elect_one_sync())) return;
  Cursor<1> query;
  Cursor<S::kStages> key, value;
  order.for_each([&](const Tile& tile) {
#pragma unroll 1
    for (int block = tile.first_block; block <= tile.end_block; ++block) {
      if (block < tile.end_block) {
        shared.keys.fill(key, sizeof(shared.k[0]), [&](u64* arrival) {
          BURNISH_UNROLL for (int step = 0; step < Shared::kFeatureSteps; ++step)
              k.fill(shared.k[key.stage][step], tile.batch, block * S::kTileN, step, true, arrival);
        });
      }
      if (block == tile.first_block) {
        shared.queries.fill(query, sizeof(shared.q), [&](u64* arrival) {
          BURNISH_UNROLL for (int step = 0; step < Shared::kFeatureSteps; ++step)
              q.fill(shared.q[step], tile.batch, tile.m, step, true, arrival);
        });
      } else {
        shared.values.fill(value, sizeof(shared.v[0]), [&](u64* arrival) {
          BURNISH_UNROLL for (int step = 0; step < Shared::kKeySteps; ++step)
              v.fill(shared.v[value.stage][step], tile.batch, 0, (block - 1) * Shared::kKeySteps + step, true, arrival);
        });
      }
    }
  });
}

template <class S, class Q, class K, class V>
struct Consumer {
  using Shared = SharedMemory<S>;
  using Scorer = contract::Multiplier<typename S::Element, kGroupQueries, S::kTileN, Q::kMajor, K::kMajor>;
  using Mixer = contract::Multiplier<typename S::Element, kGroupQueries, S::kWidth, contract::Major::K, V::kMajor>;
  using Weights = Packed<typename S::Element, Scorer::kSums>;
  static constexpr int kGroups = S::kTileM / kGroupQueries;

  Shared& shared;
  int group;
  Cursor<1> query;
  Cursor<S::kStages> key, value;

  // The groups queue their products in turn, so that one's softmax runs while the tensor cores work for another.
  BURNISH_INLINE void await_turn() const {
    if constexpr (S::kTakeTurns) asm volatile("bar.sync %0, %1;" ::"r"(1 + group), "n"(2 * kGroupThreads) : "memory");
  }
  BURNISH_INLINE void pass_turn() const {
    const int next = group + 1 == kGroups ? 0 : group + 1;
    if constexpr (S::kTakeTurns) asm volatile("bar.arrive %0, %1;" ::"r"(1 + next), "n"(2 * kGroupThreads) : "memory");
  }

  BURNISH_INLINE void start_scores(typename Scorer::Sums& scores) const {
    const Scorer scorer(shared.q[0] + group * kGroupQueries, shared.k[0][0]);
    contract::begin_products();
    BURNISH_UNROLL for (int step = 0; step < Shared::kFeatureSteps; ++step) {
      scorer.queue(scores, step * S::kTileM, (key.stage * Shared::kFeatureSteps + step) * S::kTileN, step > 0,
                   S::kFeatures - step * kStep);
    }
    contract::commit_products();
  }

  BURNISH_INLINE void start_mixing(typename Mixer::Sums& sums, const Weights& weights) const {
    constexpr int kWordsPerStep = kGroupQueries * kStep / kGroupThreads / 2;
    const Mixer mixer(shared.q[0], shared.v[0][0]);
    shared.values.await(value);
    contract::begin_products();
    BURNISH_UNROLL for (int step = 0; step < Shared::kKeySteps; ++step) mixer.queue_held(
        sums, weights.words + step * kWordsPerStep, (value.stage * Shared::kKeySteps + step) * S::kWidth);
    contract::commit_products();
  }

  template <int Pending>
  BURNISH_INLINE void finish_scores(typename Scorer::Sums& scores) {
    contract::await_products<Pending>();
    Scorer::fence(scores);
    shared.keys.release(key);
  }

  BURNISH_INLINE void finish_mixing(typename Mixer::Sums& sums) {
    contract::await_products<0>();
    Mixer::fence(sums);
    shared.values.release(value);
  }

  /// One block's softmax runs while the block before it is mixed into the sums.
  template <class Softmax>
  BURNISH_INLINE void attend(typename Mixer::Sums& sums, Softmax& softmax, const Tile& tile) {
    Lanes<f32, Scorer::kSums> scores;
    shared.queries.await(query);
    shared.keys.await(key);
    start_scores(scores.values);
    BURNISH_UNROLL for (f32& sum : sums) sum = 0;
    finish_scores<0>(scores.values);
    softmax.weigh(scores, tile.first_block * S::kTileN);
    if (tile.first_block + 1 < tile.end_block) shared.keys.await(key);
    Weights weights = pack<typename S::Element>(scores);
#pragma unroll 1
    for (int block = tile.first_block + 1; block < tile.end_block; ++block) {
      await_turn();
      start_scores(scores.values);
      start_mixing(sums, weights);
      pass_turn();
      finish_scores<1>(scores.values);
      softmax.weigh(scores, block * S::kTileN);
      // Without a branch here, ptxas would wait for the mixing before it starts on the softmax.
      Scorer::fence(scores.values);
      if (block + 1 < tile.end_block) shared.keys.await(key);
      finish_mixing(sums);
      weights = pack<typename S::Element>(scores);
      softmax.catch_up(sums);
    }
    shared.queries.release(query);
    start_mixing(sums, weights);
    finish_mixing(sums);
  }

  template <class Order, class Score, class Epilogue>
  BURNISH_INLINE void run(const Order& order, const Score& score, Epilogue epilogue) {
    const int warp = threadIdx.x / kWarp % kWarpsPerGroup;
    if (group == kGroups - 1) pass_turn();
    order.for_each([&](const Tile& tile) {
      const int m = tile.m + group * kGroupQueries;
      RunningSoftmax<S, Score> softmax(score, tile, m);
      typename Mixer::Sums sums;
      attend(sums, softmax, tile);
      if (S::kEndsOnTile && m < 0) return;
      softmax.finish(sums);
      epilogue.template finish<kGroupQueries, S::kWidth>(
          sums, {.m = m + warp * contract::kWarpRows, .result_batch = tile.result_batch},
          shared.staging[group * kWarpsPerGroup + warp]);
    });
    epilogue.drain();
  }
};

/// Launch with a warpgroup for each 64 queries of a tile and one more, one block to a multiprocessor, and
/// sizeof(SharedMemory<S>) of dynamic shared memory.
template <class S, class Score, class Q, class K, class V, class Epilogue>
BURNISH_INLINE void run(const Score& score, const Q& q, const K& k, const V& v, const Epilogue& epilogue) {
  static_assert(sizeof(SharedMemory<S>) <= S::kSharedBytes, "the launch does not ask for enough shared memory");
  extern __shared__ __align__(1024) u8 memory[];
  auto& shared = *reinterpret_cast<SharedMemory<S>*>(memory);
  constexpr int kGroups = S::kTileM / kGroupQueries;

  if (threadIdx.x == 0) {
    q.prefetch(), k.prefetch(), v.prefetch();
    shared.queries.init(kGroups * kWarpsPerGroup);
    shared.keys.init(kGroups * kWarpsPerGroup);
    shared.values.init(kGroups * kWarpsPerGroup);
    publish_barriers();
  }
  __syncthreads();

  const QueryOrder<S, Score> order{score};
  const int group = warpgroup_number();
  if (group == 0) {
    if constexpr (kGroups > 1) shrink_registers<kGroups == 2 ? 40 : 32>();
    produce<S>(shared, order, q, k, v);
  } else {
    if constexpr (kGroups > 1) grow_registers<kGroups == 2 ? 232 : 160>();
    Consumer<S, Q, K, V>{shared, group - 1}.run(order, score, epilogue);
  }
}

}  // namespace burnish::attend
