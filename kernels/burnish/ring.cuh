// Barriers and rings in shared memory.
#pragma once

#include <burnish/lanes.hpp>

namespace burnish {

inline constexpr int kWarpsPerGroup = 4;
inline constexpr int kGroupThreads = kWarp * kWarpsPerGroup;

BURNISH_INLINE u32 shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

/// The same place in another block of the cluster.
BURNISH_INLINE u32 twin_address(const void* pointer, u32 block) {
  u32 address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared_address(pointer)), "r"(block));
  return address;
}

#if __CUDA_ARCH__ >= 900
#define BURNISH_WAIT "try_wait"  // which may sleep
#else
#define BURNISH_WAIT "test_wait"
#endif

/// An mbarrier. CUTLASS's would add a second to each kernel's compile time.
struct Barrier {
  u64 state;

  BURNISH_INLINE void init(u32 arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals) : "memory");
  }
  /// A branch here, between a product and the wait for it, would make ptxas serialise the products.
  BURNISH_INLINE void arrive(bool wanted = true) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %1, 0; @p mbarrier.arrive.shared::cta.b64 _, [%0]; }" ::"r"(
                     shared_address(this)),
                 "r"(int(wanted))
                 : "memory");
  }
  /// Arrives at this barrier's twin in another block of the cluster.
  BURNISH_INLINE void arrive_in(u32 block) {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(twin_address(this, block)) : "memory");
  }
  /// The phase then also waits for the copy engine to deliver so many bytes.
  BURNISH_INLINE void arrive_expecting(u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes)
                 : "memory");
  }
  /// Returns once the phase of that parity is over.
  BURNISH_INLINE void wait(u32 parity) const {
    asm volatile("{ .reg .pred over; again: mbarrier." BURNISH_WAIT
                 ".parity.shared::cta.b64 over, [%0], %1;\n"
                 "@!over bra again; }" ::"r"(shared_address(this)),
                 "r"(parity)
                 : "memory");
  }
};

/// Lets the copy engine and the tensor cores see this thread's stores to shared memory, after the next barrier.
BURNISH_INLINE void publish_shared() {
  if constexpr (BURNISH_HOPPER) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// The same for barriers that it has initialised, and for the cluster's other blocks too.
BURNISH_INLINE void publish_barriers() {
  if constexpr (BURNISH_HOPPER) asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  publish_shared();
}

/// Arrives once what this thread has stored to shared memory, or has asked to be copied there, can be multiplied.
BURNISH_INLINE void arrive_when_written(Barrier& barrier) {
  if constexpr (!BURNISH_HOPPER)
    asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(shared_address(&barrier)) : "memory");
  publish_shared();
  barrier.arrive();
}

/// A place in a ring of stages, and the parity of the lap.
template <int Stages>
struct Cursor {
  u32 stage = 0;
  u32 phase = 0;

  BURNISH_INLINE void step() {
    if (++stage == Stages) stage = 0, phase ^= 1;
  }
  BURNISH_INLINE void skip(u32 count) {
    stage += count;
    phase ^= stage / Stages & 1;
    stage %= Stages;
  }
};

/// The shuffle shows the compiler that a warp does not diverge, which keeps descriptors in uniform registers.
BURNISH_INLINE int warpgroup_number() { return __shfl_sync(0xffffffff, threadIdx.x / kGroupThreads, 0); }

BURNISH_INLINE void sync_warpgroup(int group) {
  asm volatile("bar.sync %0, %1;" ::"r"(group + 1), "n"(kGroupThreads) : "memory");
}

template <int Registers>
BURNISH_INLINE void shrink_registers() {
  if constexpr (BURNISH_HOPPER) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}

template <int Registers>
BURNISH_INLINE void grow_registers() {
  if constexpr (BURNISH_HOPPER) asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}

}  // namespace burnish
