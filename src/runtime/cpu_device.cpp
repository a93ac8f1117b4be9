#include <cpuid.h>
#include <omp.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/shared_library.hpp"
#include "base/table.hpp"
#include "runtime/backends.hpp"

namespace burnish {
namespace {

std::string processor_name() {
  constexpr unsigned kFirstBrandLeaf = 0x80000002;
  std::array<unsigned, 13> words{};  // 48 characters and a terminator
  for (size_t leaf = 0; leaf < 3; ++leaf) {
    unsigned* part = &words[4 * leaf];
    __get_cpuid(kFirstBrandLeaf + leaf, part, part + 1, part + 2, part + 3);
  }
  const std::string name = reinterpret_cast<const char*>(words.data());
  return name.substr(0, name.find_last_not_of(' ') + 1);
}

std::string processor_level() {
  if (__builtin_cpu_supports("x86-64-v4")) return "x86-64-v4";
  if (__builtin_cpu_supports("x86-64-v3")) return "x86-64-v3";
  return __builtin_cpu_supports("x86-64-v2") ? "x86-64-v2" : "x86-64";
}

class CpuEvent final : public Event {
 public:
  void record(Stream /*stream*/) override { time_ = std::chrono::steady_clock::now(); }
  double seconds_since(const Event& start) const override {
    return std::chrono::duration<double>(time_ - dynamic_cast<const CpuEvent&>(start).time_).count();
  }

 private:
  std::chrono::steady_clock::time_point time_;
};

class CpuDevice final : public Device {
 public:
  const Target& target() const override { return target_; }
  int ordinal() const override { return 0; }

  int64_t free_bytes() override {
    std::ifstream figures("/proc/meminfo");
    int64_t kibibytes = ::sysconf(_SC_AVPHYS_PAGES) * ::sysconf(_SC_PAGESIZE) >> 10;
    for (std::string word; figures >> word;) {
      if (word == "MemAvailable:") figures >> kibibytes;  // counts the files that are only cached
    }
    int64_t container_limit = 0;
    const bool is_limited = static_cast<bool>(std::ifstream("/sys/fs/cgroup/memory.max") >> container_limit);
    return is_limited ? std::min(kibibytes << 10, container_limit) : kibibytes << 10;
  }

  Memory allocate(int64_t bytes, std::string_view purpose) override {
    static constexpr std::align_val_t kAlignment{kMemoryAlignment};
    // The system may grant more than it has, and kill the process when that is touched.
    const int64_t installed = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
    void* data = bytes <= installed ? ::operator new(bytes, kAlignment, std::nothrow) : nullptr;
    if (data == nullptr) {
      throw JobError(
          "{} needs {}, which this machine's {} of memory cannot spare: use smaller sizes or a narrower type", purpose,
          bytes_text(static_cast<double>(bytes)), bytes_text(static_cast<double>(installed)));
    }
    return {static_cast<std::byte*>(data), [](std::byte* start) { ::operator delete(start, kAlignment); }};
  }

  Memory place(const HostTensor& tensor, std::string_view purpose) override {
    if (is_aligned(tensor.data.get())) return tensor.data;
    Memory memory = allocate(std::ssize(tensor.bytes()), purpose);
    upload(memory.get(), tensor.bytes(), nullptr);
    return memory;
  }

  void upload(void* to, std::span<const std::byte> from, Stream stream) override {
    copy(to, from.data(), std::ssize(from), stream);
  }
  void download(std::span<std::byte> to, const void* from, Stream stream) override {
    copy(to.data(), from, std::ssize(to), stream);
  }
  void copy(void* to, const void* from, int64_t bytes, Stream /*stream*/) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void fill(void* to, uint8_t value, int64_t bytes, Stream /*stream*/) override {
    if (bytes > 0) std::memset(to, value, bytes);
  }

  std::shared_ptr<void> create_stream() override { return nullptr; }
  std::unique_ptr<Event> create_event() override { return std::make_unique<CpuEvent>(); }
  void synchronize(Stream /*stream*/) override { check_fault(); }
  Replay capture(std::function<void(Stream)> work) override { return work; }

  Launcher load(const Kernel& kernel) override {
    const std::shared_ptr<SharedLibrary> library = library_of(kernel.binary);
    auto* entry = library->function<void(void* const*)>(kernel.name.c_str());
    return [library, entry](const LaunchGeometry&, void** arguments, Stream) { entry(arguments); };
  }

  void encode(EncodedTensorMap& /*map*/, const TensorMapLayout& /*layout*/, void* /*base*/) override {
    unreachable("the CPU has no tensor maps");
  }

  /// Work is done before a call returns, so each calling thread hears only of its own faults.
  int32_t* fault_flag() override {
    thread_local int32_t flag = 0;
    return &flag;
  }

 private:
  /// Kernels that were compiled together share one image.
  std::shared_ptr<SharedLibrary> library_of(const std::string& image) {
    const Digest digest = digest_of(image);
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<SharedLibrary> library = libraries_[digest].lock();
    if (!library) {
      libraries_[digest] = library = std::make_shared<SharedLibrary>(SharedLibrary::from_bytes(image));
      std::erase_if(libraries_, [](const auto& entry) { return entry.second.expired(); });
    }
    return library;
  }

  Target target_{.kind = DeviceKind::Cpu,
                 .name = processor_name(),
                 .architecture = processor_level(),
                 .processors = omp_get_max_threads(),
                 .cache_bytes = std::max({::sysconf(_SC_LEVEL3_CACHE_SIZE), ::sysconf(_SC_LEVEL2_CACHE_SIZE), 0L})};
  std::mutex mutex_;
  std::map<Digest, std::weak_ptr<SharedLibrary>> libraries_;
};

}  // namespace

std::unique_ptr<Device> make_cpu_device() { return std::make_unique<CpuDevice>(); }

}  // namespace burnish
