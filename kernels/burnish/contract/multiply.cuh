// Multiplier, and the calls around it, for the GPU at hand. Both kinds lay their sums out alike.
#pragma once

#include <burnish/types.hpp>

#if BURNISH_HOPPER
#include <burnish/contract/wgmma.cuh>
#else
#include <burnish/contract/mma_sync.cuh>
#endif
