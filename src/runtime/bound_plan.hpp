#pragma once

#include "runtime/executor.hpp"
#include "runtime/host_product.hpp"

namespace burnish {

/// A plan with every expression evaluated, and with room for its kernels' arguments, so that running it only patches
/// pointers. One thread may use it at a time. It points into itself, so it stays where it was made.
class BoundPlan {
 public:
  /// Throws InputError if a guard fails.
  BoundPlan(const Plan& plan, std::span<const Launcher> launchers, std::span<const int64_t> symbols);
  BoundPlan(const BoundPlan&) = delete;
  BoundPlan& operator=(const BoundPlan&) = delete;

  std::span<const int64_t> symbols() const { return symbols_; }
  int64_t scratch_bytes(std::span<const void* const> inputs) const;
  void run(Device& device, const Buffers& buffers, Stream stream);

 private:
  struct Place {
    std::byte* const* base = nullptr;  // filled in for each run
    int64_t offset = 0;
    std::byte* get() const { return *base + offset; }
  };

  struct PointerArgument {
    Place place;
    std::byte* value = nullptr;
  };

  struct MapArgument {
    EncodedTensorMap value;
    TensorMapLayout layout;
    Place place;
    std::byte* encoded_for = nullptr;
  };

  struct BoundLaunch {
    const Launcher* launcher = nullptr;
    LaunchGeometry geometry;
    std::vector<int64_t> integers;
    std::vector<PointerArgument> pointers;
    std::vector<MapArgument> maps;
    std::vector<void*> arguments;  // into the three above
  };

  struct BoundProduct {
    std::unique_ptr<HostProduct> product;
    Place left, right, result;
    bool right_is_weight = false;
  };

  /// To the side stream, back from it, or a wait for it.
  enum class Turn : uint8_t { Fork, Return, Join };

  Place place_of(const Address& address) const;
  void add_step(const Launch& launch);
  void add_step(const HostContraction& product);
  bool needs_copy(size_t input, const void* data) const { return input_bytes_[input] > 0 && !is_aligned(data); }
  void set_bases(Device& device, const Buffers& buffers, Stream stream);
  std::vector<std::byte*>& bases_of(BufferRef::Kind kind) { return bases_[static_cast<size_t>(kind)]; }

  const Plan& plan_;
  std::span<const Launcher> launchers_;
  std::vector<int64_t> symbols_;
  std::vector<int64_t> input_bytes_;
  std::vector<int64_t> scratch_offsets_;
  int64_t workspace_bytes_ = 0;  // the most that a HostProduct needs
  int64_t workspace_offset_ = 0;
  int64_t scratch_bytes_ = 0;  // copies of inputs follow
  std::vector<std::variant<BoundLaunch, BoundProduct, Turn>> steps_;

  std::array<std::vector<std::byte*>, 4> bases_;  // by BufferRef::Kind
  std::byte* workspace_ = nullptr;
  std::byte* fault_flag_ = nullptr;
};

}  // namespace burnish
