#pragma once

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "plan/host_tensor.hpp"
#include "plan/plan.hpp"

namespace burnish {

/// A CUstream, which may be the caller's own; null is the default stream. The CPU ignores it and works at once.
using Stream = void*;

/// Memory on a device, freed with its last copy. On a GPU the pointer is not for the host to follow.
using Memory = std::shared_ptr<std::byte>;

/// Of Device::allocate, and of scratch buffers.
inline constexpr int64_t kMemoryAlignment = 256;

/// Grows an allocation of `total` bytes by an aligned part, and returns that part's offset.
int64_t reserve(int64_t& total, int64_t bytes);

/// Whether a kernel may take `data` as a buffer.
inline bool is_aligned(const void* data) { return reinterpret_cast<uintptr_t>(data) % kBufferAlignment == 0; }

/// A moment in a stream's work.
class Event {
 public:
  virtual ~Event() = default;
  /// Inside a capture, it is recorded at each replay.
  virtual void record(Stream stream) = 0;
  /// Waits for this event. Both must have been recorded.
  virtual double seconds_since(const Event& start) const = 0;
};

/// Queues captured work on a stream again.
using Replay = std::function<void(Stream)>;

struct LaunchGeometry {
  std::array<unsigned, 3> grid{};
  std::array<unsigned, 3> block{};
  unsigned cluster = 1;
  unsigned shared_bytes = 0;
};

/// A kernel that has been loaded. Each element of `arguments` points to one argument.
using Launcher = std::function<void(const LaunchGeometry& geometry, void** arguments, Stream stream)>;

/// A TensorMap at given sizes, in the form that the driver takes.
struct TensorMapLayout {
  static constexpr size_t kMaxRank = 5;
  DType dtype = DType::BF16;
  bool rounds_to_tf32 = false;
  int swizzle_bytes = 0;
  uint32_t rank = 0;
  std::array<uint64_t, kMaxRank> extents{};
  std::array<uint64_t, kMaxRank> byte_strides{};
  std::array<uint32_t, kMaxRank> box{};
  std::span<const TensorMap::Windows> windows;
};

struct alignas(128) EncodedTensorMap {
  std::array<std::byte, 128> bytes{};
};

/// The CPU or one GPU. Any thread may use it, and it lives as long as the process. Failures throw JobError.
class Device {
 public:
  /// Says why, and how to fix it, if there is no driver or no such GPU.
  static Device& open(DeviceKind kind, int ordinal = 0);
  /// Takes "cpu", "cuda" or "cuda:1". An empty name means the first GPU if there is one, and else the CPU.
  static Device& open(std::string_view name);
  /// Zero if there is no driver.
  static int gpu_count();

  virtual ~Device() = default;

  virtual const Target& target() const = 0;
  virtual int ordinal() const = 0;

  /// How much more could be allocated now.
  virtual int64_t free_bytes() = 0;
  /// Not cleared. `purpose` names it in the message if it does not fit: "weight 'fc.bias'".
  virtual Memory allocate(int64_t bytes, std::string_view purpose) = 0;
  /// The tensor's bytes on this device, ready for any stream. The CPU shares them where it can.
  virtual Memory place(const HostTensor& tensor, std::string_view purpose) = 0;

  /// Between the host and the device, after the stream's earlier work. They return when they are done.
  virtual void upload(void* to, std::span<const std::byte> from, Stream stream) = 0;
  virtual void download(std::span<std::byte> to, const void* from, Stream stream) = 0;
  /// Within the device. They are queued.
  virtual void copy(void* to, const void* from, int64_t bytes, Stream stream) = 0;
  virtual void fill(void* to, uint8_t value, int64_t bytes, Stream stream) = 0;

  /// get() is the Stream. It does not wait for the default stream.
  virtual std::shared_ptr<void> create_stream() = 0;
  virtual std::unique_ptr<Event> create_event() = 0;
  /// Waits for the stream, then calls check_fault().
  virtual void synchronize(Stream stream) = 0;

  /// Records what `work` queues on the stream that it is given, as a CUDA graph, without running it. The CPU calls
  /// `work` at each replay instead, so it must do nothing but queue, and what it refers to must outlive the result.
  virtual Replay capture(std::function<void(Stream)> work) = 0;

  /// Throws InputError, once, if a kernel that has finished met an index that was out of range.
  void check_fault();

  // The rest is for the executor.

  /// A side stream, which waits for what is now on `stream`. Each thread has its own.
  virtual Stream fork(Stream stream) { return stream; }
  /// Makes `stream` wait for what is now on the side stream.
  virtual void join(Stream /*stream*/) {}
  virtual Launcher load(const Kernel& kernel) = 0;
  virtual void encode(EncodedTensorMap& map, const TensorMapLayout& layout, void* base) = 0;
  /// Both the host and kernels can reach it.
  virtual int32_t* fault_flag() = 0;
};

}  // namespace burnish
