#include "runtime/onednn_call.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "runtime/device.hpp"

namespace burnish {

class PackedWeights {
 public:
  /// Calls pack(to) the first time that these weights are wanted in this layout.
  void* find(const void* weights, const dnnl::memory::desc& given, const dnnl::memory::desc& wanted, const auto& pack) {
    const std::scoped_lock lock(mutex_);
    std::vector<Entry>& entries = entries_[weights];
    const auto found = std::ranges::find_if(
        entries, [&](const Entry& entry) { return entry.given == given && entry.wanted == wanted; });
    if (found != entries.end()) return found->packed.get();
    const Memory packed =
        Device::open(DeviceKind::Cpu).allocate(static_cast<int64_t>(wanted.get_size()), "a weight, reordered");
    pack(packed.get());
    return entries.emplace_back(given, wanted, packed).packed.get();
  }

 private:
  struct Entry {
    dnnl::memory::desc given, wanted;
    Memory packed;
  };
  std::mutex mutex_;
  std::map<const void*, std::vector<Entry>> entries_;
};

std::shared_ptr<PackedWeights> make_packed_weights() { return std::make_shared<PackedWeights>(); }

const dnnl::engine& cpu_engine() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

dnnl::primitive_attr strict_attributes() {
  dnnl::primitive_attr attributes;
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);  // oneDNN's own is tied to one thread
  return attributes;
}

OnednnCall::OnednnCall(const dnnl::primitive_desc& implementation, const dnnl::memory::desc& given_weights,
                       OnednnRoles roles)
    : roles_(roles), primitive_(implementation), given_(given_weights) {
  for (const int role : {roles.left, roles.right, roles.result, DNNL_ARG_SCRATCHPAD}) {
    arguments_.emplace(
        role, dnnl::memory(implementation.query_md(dnnl::query::exec_arg_md, role), cpu_engine(), DNNL_MEMORY_NONE));
  }
  wanted_ = arguments_.at(gives_weights() ? roles.result : roles.right).get_desc();
  workspace_bytes_ = static_cast<int64_t>(implementation.scratchpad_desc().get_size());
  if (given_ != wanted_) weights_offset_ = reserve(workspace_bytes_, static_cast<int64_t>(wanted_.get_size()));
}

void OnednnCall::run(const Memory& memory) {
  const bool reorders_right = given_ != wanted_ && !gives_weights();
  const bool reorders_result = given_ != wanted_ && gives_weights();
  std::byte* const result = reorders_result ? memory.workspace + weights_offset_ : memory.result;
  arguments_.at(roles_.left).set_data_handle(memory.left);
  arguments_.at(roles_.right).set_data_handle(reorders_right ? reordered(memory) : memory.right);
  arguments_.at(roles_.result).set_data_handle(result);
  arguments_.at(DNNL_ARG_SCRATCHPAD).set_data_handle(memory.workspace);
  primitive_.execute(stream_, arguments_);
  stream_.wait();
  if (reorders_result) reorder(wanted_, result, given_, memory.result);
}

void* OnednnCall::reordered(const Memory& memory) {
  const auto pack = [&](void* to) { reorder(given_, memory.right, wanted_, to); };
  if (memory.packed) return memory.packed->find(memory.right, given_, wanted_, pack);
  pack(memory.workspace + weights_offset_);
  return memory.workspace + weights_offset_;
}

void OnednnCall::reorder(const dnnl::memory::desc& from_layout, void* from, const dnnl::memory::desc& to_layout,
                         void* to) {
  dnnl::memory source(from_layout, cpu_engine(), from);
  dnnl::memory destination(to_layout, cpu_engine(), to);
  dnnl::reorder(source, destination).execute(stream_, source, destination);
  stream_.wait();
}

}  // namespace burnish
