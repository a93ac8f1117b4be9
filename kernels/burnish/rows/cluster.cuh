#pragma once

// A row that is spread over a cluster of blocks.

#include <burnish/ring.cuh>
#include <burnish/rows/team.cuh>

namespace burnish::rows {

template <int Count>
class Cluster {
  // A peer may be one merge ahead, but not two, since it needs this block's value for the next.
  Barrier* arrivals_;
  int merges_ = 0;

 public:
  static constexpr int kBlocks = Count;

  BURNISH_INLINE Cluster() {
    __shared__ Barrier arrivals[2];
    arrivals_ = arrivals;
    if (threadIdx.x == 0) arrivals[0].init(1), arrivals[1].init(1), publish_barriers();
    __syncwarp();
    asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
  }

  BURNISH_INLINE int rank() const { return blockIdx.x % Count; }

  /// Has the copy engine bring this block's share of a later row into L2, so that memory does not idle while clusters
  /// merge and compute.
  template <class S, class Op>
  BURNISH_INLINE void prefetch(const Op& op, typename Op::Index row) const {
    if constexpr (S::kRowsAhead > 0 && requires { op.row_start(row); }) {
      row += S::kRowsAhead;
      if (threadIdx.x != 0 || row >= op.rows() || op.columns() < 64 * Count) return;
      const u32 bytes = (op.columns() * sizeof(*op.row_start(row)) - 16) / Count / 16 * 16;
      const u64 start = (reinterpret_cast<u64>(op.row_start(row)) + 15) / 16 * 16 + rank() * bytes;
      asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(start), "r"(bytes));
    }
  }

  /// Each block sends its value to all. A barrier of the whole cluster would first wait for every store in flight.
  template <int Slot, class T, class Fold>
  BURNISH_INLINE T merge(T value, Fold fold) {
    using Sent = Shuffled<T>;
    __shared__ Sent by_block[Count];
    if (merges_ == 0) asm volatile("barrier.cluster.wait.aligned;" ::: "memory");  // the peers have started
    Barrier& arrival = arrivals_[merges_ % 2];
    if (threadIdx.x == 0) arrival.arrive_expecting(sizeof(by_block));
    if (threadIdx.x < Count) {
      const u32 to = twin_address(&by_block[rank()], threadIdx.x);
      const u32 barrier = twin_address(&arrival, threadIdx.x);
#define BURNISH_SEND(bits, constraint)                                                                            \
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b" #bits " [%0], %1, [%2];" ::"r"(to), \
               constraint(bit_cast<u##bits>(Sent(value))), "r"(barrier)                                           \
               : "memory")
      if constexpr (sizeof(Sent) == 4) BURNISH_SEND(32, "r");
      if constexpr (sizeof(Sent) == 8) BURNISH_SEND(64, "l");
#undef BURNISH_SEND
    }
    arrival.wait(merges_++ / 2 % 2);
    return fold_warp<1, Count>(T(by_block[threadIdx.x % Count]), fold);
  }
};

}  // namespace burnish::rows
