#include <fcntl.h>
#include <fmt/format.h>
#include <nvrtc.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <ranges>

#include "base/archive.hpp"
#include "base/file.hpp"
#include "base/shared_library.hpp"
#include "compile/compilers/compiler.hpp"
#include "compile/compilers/nvrtc.hpp"

namespace burnish {
namespace {

struct Nvrtc {
  SharedLibrary library;

  BURNISH_IMPORT(nvrtcVersion);
  BURNISH_IMPORT(nvrtcGetErrorString);
  BURNISH_IMPORT(nvrtcCreateProgram);
  BURNISH_IMPORT(nvrtcDestroyProgram);
  BURNISH_IMPORT(nvrtcCompileProgram);
  BURNISH_IMPORT(nvrtcGetProgramLogSize);
  BURNISH_IMPORT(nvrtcGetProgramLog);
  BURNISH_IMPORT(nvrtcGetCUBINSize);
  BURNISH_IMPORT(nvrtcGetCUBIN);

  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS) throw JobError("NVRTC failed: {}", nvrtcGetErrorString(result));
  }

  std::pair<int, int> version() const {
    std::pair numbers(0, 0);
    check(nvrtcVersion(&numbers.first, &numbers.second));
    return numbers;
  }
  bool is_at_least(int major, int minor) const { return version() >= std::pair(major, minor); }

  std::string output(nvrtcProgram program, auto get_size, auto get_bytes) const {
    size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    check(get_bytes(program, bytes.data()));
    return bytes;
  }

  Compilation compile(const CompileRequest& request, const std::string& pch_flag = {}) const {
    std::vector<const char*> flags(request.flags.size());
    std::ranges::transform(request.flags, flags.begin(), &std::string::c_str);
    if (!pch_flag.empty()) flags.insert(flags.end(), {pch_flag.c_str(), "-pch-messages=false"});
    // From 12.9 NVRTC has a cache of its own, which opens the GPU and loses ptxas's report.
    if (is_at_least(12, 9)) flags.push_back("-no-cache");

    nvrtcProgram program = nullptr;
    check(nvrtcCreateProgram(&program, request.source.c_str(), (request.name + ".cu").c_str(), 0, nullptr, nullptr));
    const std::unique_ptr<nvrtcProgram, decltype(nvrtcDestroyProgram)> owner(&program, nvrtcDestroyProgram);
    const nvrtcResult result = nvrtcCompileProgram(program, static_cast<int>(flags.size()), flags.data());
    std::string log = output(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog);
    std::erase(log, '\0');
    if (result != NVRTC_SUCCESS) return {"", log + nvrtcGetErrorString(result)};
    return {output(program, nvrtcGetCUBINSize, nvrtcGetCUBIN), log};
  }
};

/// Equal for requests that can share a precompiled header.
Digest prelude_of(const CompileRequest& request) {
  Hasher hasher;
  for (const std::string& flag : request.flags) hasher.add(flag);
  for (const auto characters : std::views::split(request.source, '\n')) {
    const std::string_view line(characters.begin(), characters.end());
    if (line.starts_with("#include")) hasher.add(line);
  }
  return hasher.digest();
}

/// Precompiling CuTe adds about a quarter to one product's time and halves that of each later one. So it is done when
/// the headers of a slow kernel come a second time, and a model with one product does not pay for it.
class PrecompilingNvrtc {
 public:
  explicit PrecompilingNvrtc(const std::string& path) : nvrtc_{SharedLibrary::open(path)} {
    // NVRTC asks the loader for this by name alone, which may not find it in a wheel or a toolkit off the path.
    const auto [major, minor] = nvrtc_.version();
    const auto builtins =
        std::filesystem::path(path).replace_filename(fmt::format("libnvrtc-builtins.so.{}.{}", major, minor));
    if (std::filesystem::exists(builtins)) builtins_ = SharedLibrary::open(builtins);
  }

  Compilation compile(const CompileRequest& request) {
    constexpr std::chrono::seconds kSlow{1};
    constexpr size_t kMostHeaders = 8;
    const Digest prelude = prelude_of(request);
    if (const auto slow = headers_.find(prelude); slow != headers_.end()) {
      Compilation compilation = slow->second ? use_header(request, slow->second) : make_header(request, slow->second);
      if (!compilation.binary.empty()) return compilation;  // a failure may be the header's, so it is tried again
    }
    const auto start = std::chrono::steady_clock::now();
    Compilation compilation = nvrtc_.compile(request);
    if (std::chrono::steady_clock::now() - start > kSlow && nvrtc_.is_at_least(12, 8) && headers_.size() < kMostHeaders)
      headers_.try_emplace(prelude);
    return compilation;
  }

 private:
  /// The file is kept open and unnamed, so that a worker that is killed leaves nothing behind.
  Compilation make_header(const CompileRequest& request, Descriptor& header) const {
    constexpr size_t kHeapBytes = size_t{1} << 30;  // the default is too small for CuTe; only what is touched counts
    nvrtc_.check(nvrtc_.library.function<decltype(nvrtcSetPCHHeapSize)>("nvrtcSetPCHHeapSize")(kHeapBytes));
    const TemporaryDirectory folder;
    const std::string path = folder.path() / "prelude.pch";
    Compilation compilation = nvrtc_.compile(request, "-create-pch=" + path);
    header = Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    return compilation;
  }

  Compilation use_header(const CompileRequest& request, const Descriptor& header) const {
    return nvrtc_.compile(request, "-use-pch=/proc/self/fd/" + std::to_string(header.number()));
  }

  Nvrtc nvrtc_;
  std::optional<SharedLibrary> builtins_;
  std::map<Digest, Descriptor> headers_;  // of the slow preludes; not open until one comes again
};

}  // namespace

std::string answer_compile_request(std::string_view request_bytes) {
  constexpr unsigned kIdleSeconds = 60;  // then the worker ends, and its memory goes back to the user's job
  ::alarm(0);
  const auto request = archive::decode<CompileRequest>(request_bytes);
  static std::map<std::string, PrecompilingNvrtc> loaded;
  const Compilation compilation = loaded.try_emplace(request.library, request.library).first->second.compile(request);
  ::alarm(kIdleSeconds);
  return archive::encode(compilation);
}

}  // namespace burnish
