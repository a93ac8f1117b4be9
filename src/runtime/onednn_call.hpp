#pragma once

#include <dnnl.hpp>

#include "runtime/host_product.hpp"

namespace burnish {

const dnnl::engine& cpu_engine();
/// Full float32 arithmetic, in the caller's workspace.
dnnl::primitive_attr strict_attributes();

/// What a primitive calls each operand.
struct OnednnRoles {
  int left = DNNL_ARG_SRC, right = DNNL_ARG_WEIGHTS, result = DNNL_ARG_DST;
};

/// A primitive that takes weights, or gives their gradient. They are reordered if it wants another layout.
class OnednnCall final : public HostProduct {
 public:
  OnednnCall(const dnnl::primitive_desc& implementation, const dnnl::memory::desc& given_weights,
             OnednnRoles roles = {});

  int64_t workspace_bytes() const override { return workspace_bytes_; }
  void run(const Memory& memory) override;

 private:
  void* reordered(const Memory& memory);
  void reorder(const dnnl::memory::desc& from_layout, void* from, const dnnl::memory::desc& to_layout, void* to);
  bool gives_weights() const { return roles_.result == DNNL_ARG_DIFF_WEIGHTS; }

  OnednnRoles roles_;
  dnnl::primitive primitive_;
  dnnl::stream stream_{cpu_engine()};
  std::unordered_map<int, dnnl::memory> arguments_;
  dnnl::memory::desc given_, wanted_;
  int64_t workspace_bytes_ = 0;  // oneDNN's own, then reordered weights
  int64_t weights_offset_ = 0;
};

}  // namespace burnish
