#pragma once

#include <cstdint>
#include <string>

namespace burnish {

enum class DeviceKind : uint8_t { Cpu, Cuda };

/// What a compiler needs to know of a device. It is plain data, so kernels can be compiled for a GPU that is absent.
struct Target {
  DeviceKind kind = DeviceKind::Cpu;
  std::string name;          // "NVIDIA H100 80GB HBM3"
  std::string architecture;  // "sm_90a", or the host's level: "x86-64-v3"
  int processors = 1;        // multiprocessors, or threads
  int64_t shared_bytes = 0;  // the most that one block may have
  int64_t cache_bytes = 0;   // the last level

  /// Whether kernels may use TMA, WGMMA and clusters.
  bool is_hopper() const { return architecture == "sm_90a"; }
  /// Of a GPU: 80 for "sm_80".
  int capability() const { return std::stoi(architecture.substr(architecture.find('_') + 1)); }
  bool operator==(const Target&) const = default;
};

}  // namespace burnish
