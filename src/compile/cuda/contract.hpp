#pragma once

#include "compile/lowering.hpp"

namespace burnish {

/// A product on tensor cores, on kernels/burnish/contract.cuh.
std::unique_ptr<Lowering> make_contract_lowering(const Region& region, const Target& target);

}  // namespace burnish
