#include <fmt/ranges.h>

#include <bit>
#include <map>
#include <mutex>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/locations.hpp"
#include "base/table.hpp"
#include "runtime/backends.hpp"
#include "runtime/cuda_driver.hpp"
#include "runtime/cuda_tensor_map.hpp"

namespace burnish {
namespace {

CUdeviceptr address_of(const void* data) { return reinterpret_cast<CUdeviceptr>(data); }
CUstream stream_of(Stream stream) { return static_cast<CUstream>(stream); }

bool is_capturing(Stream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  check(cuda().cuStreamIsCapturing(stream_of(stream), &status), "query a stream");
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/// Shares a handle, and destroys it in its context.
template <class Handle>
std::shared_ptr<Handle> owned(Handle* handle, CUcontext context, auto destroy) {
  return {handle, [context, destroy](Handle* last) {
            const SetupScope scope(context);
            destroy(last);
          }};
}

std::shared_ptr<CUevent_st> make_event(CUcontext context, unsigned flags) {
  const ContextScope scope(context);
  CUevent event = nullptr;
  check(cuda().cuEventCreate(&event, flags), "make an event");
  return owned(event, context, cuda().cuEventDestroy);
}

class CudaEvent final : public Event {
 public:
  explicit CudaEvent(CUcontext context) : context_(context), event_(make_event(context, CU_EVENT_DEFAULT)) {}

  void record(Stream stream) override {
    const ContextScope scope(context_);
    const unsigned flags = is_capturing(stream) ? CU_EVENT_RECORD_EXTERNAL : CU_EVENT_RECORD_DEFAULT;
    check(cuda().cuEventRecordWithFlags(event_.get(), stream_of(stream), flags), "record an event");
  }

  double seconds_since(const Event& start) const override {
    const ContextScope scope(context_);
    check(cuda().cuEventSynchronize(event_.get()), "finish its work");
    float milliseconds = 0;
    check(cuda().cuEventElapsedTime(&milliseconds, dynamic_cast<const CudaEvent&>(start).event_.get(), event_.get()),
          "time two events");
    return milliseconds * 1e-3;
  }

 private:
  CUcontext context_;
  std::shared_ptr<CUevent_st> event_;
};

struct CudaLauncher {
  CUcontext context;
  CUfunction function;
  std::string name;
  bool starts_early;

  void operator()(const LaunchGeometry& geometry, void** arguments, Stream stream) const {
    const auto& [grid, block, cluster, shared_bytes] = geometry;
    std::array<CUlaunchAttribute, 2> attributes{};
    attributes[0].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attributes[0].value.programmaticStreamSerializationAllowed = starts_early ? 1 : 0;
    attributes[1].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attributes[1].value.clusterDim = {cluster, 1, 1};
    const CUlaunchConfig config{.gridDimX = grid[0],
                                .gridDimY = grid[1],
                                .gridDimZ = grid[2],
                                .blockDimX = block[0],
                                .blockDimY = block[1],
                                .blockDimZ = block[2],
                                .sharedMemBytes = shared_bytes,
                                .hStream = stream_of(stream),
                                .attrs = attributes.data(),
                                .numAttrs = cluster > 1 ? 2U : 1U};
    const ContextScope scope(context);
    if (const CUresult result = cuda().cuLaunchKernelEx(&config, function, arguments, nullptr);
        result != CUDA_SUCCESS) {
      check(result, fmt::format("launch {} with grid {}, block {}, cluster {} and {} bytes of shared memory", name,
                                grid, block, cluster, shared_bytes));
    }
  }
};

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int ordinal) : ordinal_(ordinal) {
    check(cuda().cuDeviceGet(&device_, ordinal), "open");
    check(cuda().cuDevicePrimaryCtxRetain(&context_, device_), "open");
    std::array<char, 256> name{};
    check(cuda().cuDeviceGetName(name.data(), name.size(), device_), "give its name");
    const int version = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
                        attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    target_ = {.kind = DeviceKind::Cuda,
               .name = name.data(),
               .architecture = fmt::format("sm_{}{}", version, version == 90 ? "a" : ""),  // WGMMA needs the suffix
               .processors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
               .shared_bytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
               .cache_bytes = attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)};
    if (environment_variable("BURNISH_PORTABLE_KERNELS")) {
      constexpr int64_t kLeastSharedBytes = 99 << 10;  // of the GPUs from sm_80 on
      target_.architecture = fmt::format("sm_{}", version);
      target_.shared_bytes = std::min(target_.shared_bytes, kLeastSharedBytes);
    }

    // With unified addressing, which every 64-bit process has, kernels use the host's own pointer.
    const SetupScope scope(context_);
    check(cuda().cuMemHostAlloc(&fault_flag_, sizeof(int32_t), CU_MEMHOSTALLOC_DEVICEMAP), "map host memory");
    *static_cast<int32_t*>(fault_flag_) = 0;
  }

  const Target& target() const override { return target_; }
  int ordinal() const override { return ordinal_; }

  int64_t free_bytes() override {
    const SetupScope scope(context_);
    size_t free = 0;
    size_t total = 0;
    check(cuda().cuMemGetInfo(&free, &total), "find the free memory");
    return static_cast<int64_t>(free);
  }

  Memory allocate(int64_t bytes, std::string_view purpose) override {
    const SetupScope scope(context_);
    CUdeviceptr address = 0;
    const CUresult result = cuda().cuMemAlloc(&address, std::max<int64_t>(bytes, 1));
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
      size_t free = 0;
      size_t total = 0;
      cuda().cuMemGetInfo(&free, &total);
      throw JobError("{} needs {}, but the {} has {} free of {}: use smaller sizes or a narrower type, or free memory",
                     purpose, bytes_text(static_cast<double>(bytes)), target_.name,
                     bytes_text(static_cast<double>(free)), bytes_text(static_cast<double>(total)));
    }
    check(result, "allocate memory");
    return owned(std::bit_cast<std::byte*>(address), context_, [](void* data) { cuda().cuMemFree(address_of(data)); });
  }

  Memory place(const HostTensor& tensor, std::string_view purpose) override {
    const SetupScope scope(context_);
    Memory memory = allocate(std::ssize(tensor.bytes()), purpose);
    upload(memory.get(), tensor.bytes(), create_stream().get());
    return memory;
  }

  void upload(void* to, std::span<const std::byte> from, Stream stream) override {
    if (from.empty()) return;
    const ContextScope scope(context_);
    check(cuda().cuMemcpyHtoDAsync(address_of(to), from.data(), from.size(), stream_of(stream)), "copy from the host");
    wait(stream);
  }

  void download(std::span<std::byte> to, const void* from, Stream stream) override {
    if (to.empty()) return;
    const ContextScope scope(context_);
    check(cuda().cuMemcpyDtoHAsync(to.data(), address_of(from), to.size(), stream_of(stream)), "copy to the host");
    wait(stream);
  }

  void copy(void* to, const void* from, int64_t bytes, Stream stream) override {
    const ContextScope scope(context_);
    if (bytes > 0) check(cuda().cuMemcpyDtoDAsync(address_of(to), address_of(from), bytes, stream_of(stream)), "copy");
  }

  void fill(void* to, uint8_t value, int64_t bytes, Stream stream) override {
    const ContextScope scope(context_);
    if (bytes > 0) check(cuda().cuMemsetD8Async(address_of(to), value, bytes, stream_of(stream)), "fill memory");
  }

  std::shared_ptr<void> create_stream() override {
    const ContextScope scope(context_);
    CUstream stream = nullptr;
    check(cuda().cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "make a stream");
    return owned(stream, context_, cuda().cuStreamDestroy);
  }

  std::unique_ptr<Event> create_event() override { return std::make_unique<CudaEvent>(context_); }

  void synchronize(Stream stream) override {
    wait(stream);
    check_fault();
  }

  Replay capture(std::function<void(Stream)> work) override {
    const ContextScope scope(context_);
    const std::shared_ptr<void> stream = create_stream();
    check(cuda().cuStreamBeginCapture(stream_of(stream.get()), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL), "begin a capture");
    std::exception_ptr failure;
    try {
      work(stream.get());
    } catch (...) {
      failure = std::current_exception();  // the capture must end either way
    }
    CUgraph captured = nullptr;
    const CUresult ended = cuda().cuStreamEndCapture(stream_of(stream.get()), &captured);
    const std::unique_ptr<CUgraph_st, decltype(CudaDriver::cuGraphDestroy)> graph(captured, cuda().cuGraphDestroy);
    if (failure) std::rethrow_exception(failure);
    check(ended, "capture a graph");

    CUgraphExec instance = nullptr;
    check(cuda().cuGraphInstantiateWithFlags(&instance, graph.get(), 0), "prepare a graph");
    return [context = context_, ready = owned(instance, context_, cuda().cuGraphExecDestroy)](Stream on) {
      const ContextScope replaying(context);
      check(cuda().cuGraphLaunch(ready.get(), stream_of(on)), "replay a graph");
    };
  }

  Stream fork(Stream stream) override {
    const ContextScope scope(context_);
    const Branch& branch = branch_of(stream);
    branch.order(stream, branch.stream.get());
    return branch.stream.get();
  }

  void join(Stream stream) override {
    const ContextScope scope(context_);
    const Branch& branch = branch_of(stream);
    branch.order(branch.stream.get(), stream);
  }

  Launcher load(const Kernel& kernel) override {
    const Digest digest = Hasher().add(kernel.name).add(kernel.binary).digest();
    const std::scoped_lock lock(mutex_);
    CUfunction& function = functions_[digest];
    if (function == nullptr) function = load_function(kernel);
    return CudaLauncher{context_, function, kernel.name, kernel.starts_early && target_.capability() >= 90};
  }

  void encode(EncodedTensorMap& map, const TensorMapLayout& layout, void* base) override {
    const ContextScope scope(context_);
    encode_tensor_map(map, layout, base);
  }

  int32_t* fault_flag() override { return static_cast<int32_t*>(fault_flag_); }

 private:
  struct Branch {
    std::shared_ptr<void> stream;
    std::shared_ptr<CUevent_st> event;

    void order(Stream first, Stream then) const {
      check(cuda().cuEventRecordWithFlags(event.get(), stream_of(first), CU_EVENT_RECORD_DEFAULT), "record an event");
      check(cuda().cuStreamWaitEvent(stream_of(then), event.get(), CU_EVENT_WAIT_DEFAULT), "wait for an event");
    }
  };

  /// A stream that has joined a capture stays in it until it ends, so captures have a branch of their own.
  const Branch& branch_of(Stream stream) {
    thread_local std::map<std::pair<int, bool>, Branch> branches;
    Branch& branch = branches[{ordinal_, is_capturing(stream)}];
    if (!branch.stream) {
      const SetupScope scope(context_);
      branch = {create_stream(), make_event(context_, CU_EVENT_DISABLE_TIMING)};
    }
    return branch;
  }

  int attribute(CUdevice_attribute which) const {
    int value = 0;
    check(cuda().cuDeviceGetAttribute(&value, which, device_), "describe itself");
    return value;
  }

  void wait(Stream stream) const {
    const ContextScope scope(context_);
    check(cuda().cuStreamSynchronize(stream_of(stream)), "finish its work");
  }

  /// The module is never unloaded, since a graph that the caller captured may go on launching it.
  CUfunction load_function(const Kernel& kernel) const {
    const SetupScope scope(context_);
    const std::string action = "load " + kernel.name;
    CUmodule module = nullptr;
    check(cuda().cuModuleLoadData(&module, kernel.binary.data()), action);
    CUfunction function = nullptr;
    check(cuda().cuModuleGetFunction(&function, module, kernel.name.c_str()), action);

    int static_bytes = 0;
    check(cuda().cuFuncGetAttribute(&static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function), action);
    const int dynamic_bytes = static_cast<int>(target_.shared_bytes) - static_bytes;
    check(cuda().cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dynamic_bytes), action);
    if (attribute(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) != 0) {  // allows clusters of more than 8 blocks
      check(cuda().cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1), action);
    }
    return function;
  }

  int ordinal_;
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  Target target_;
  void* fault_flag_ = nullptr;
  std::mutex mutex_;
  std::map<Digest, CUfunction> functions_;
};

int count_gpus() {
  int count = 0;
  check(cuda().cuDeviceGetCount(&count), "be counted");
  return count;
}

}  // namespace

int Device::gpu_count() {
  try {
    return count_gpus();
  } catch (const JobError&) {
    return 0;
  }
}

std::unique_ptr<Device> make_cuda_device(int ordinal) {
  if (const int count = count_gpus(); ordinal < 0 || ordinal >= count) {
    throw InputError("there is no GPU number {}: the driver shows {}, numbered from 0", ordinal, count);
  }
  return std::make_unique<CudaDevice>(ordinal);
}

}  // namespace burnish
