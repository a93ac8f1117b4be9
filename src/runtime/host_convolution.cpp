#include "base/error.hpp"
#include "runtime/onednn_call.hpp"

namespace burnish {

std::unique_ptr<HostProduct> make_host_convolution(const HostContraction& product, std::span<const int64_t> symbols) {
  using Layout = dnnl::memory::desc;
  constexpr auto kFloat = dnnl::memory::data_type::f32;
  const auto layout_of = [&](const HostContraction::Operand& operand) {
    return Layout(evaluate(operand.shape, symbols), kFloat, evaluate(operand.strides, symbols));
  };
  const bool gives_filters = product.result.shape.size() > product.left.shape.size();
  const bool is_transposed = product.slides[0].dilation < 0;
  HostContraction::Operand filters = gives_filters ? product.result : product.right;
  if (filters.shape[0] == 1) {  // some of oneDNN's kernels take no axis of groups
    filters.shape.erase(filters.shape.begin());
    filters.strides.erase(filters.strides.begin());
  }
  dnnl::memory::dims strides, gaps, before, after;
  for (const HostContraction::Slide& slide : product.slides) {
    strides.push_back(slide.stride);
    gaps.push_back(std::abs(slide.dilation) - 1);
    before.push_back(slide.before);
    after.push_back(slide.after);
  }

  const Layout images = layout_of(is_transposed ? product.result : product.left);
  const Layout sums = layout_of(is_transposed ? product.left : gives_filters ? product.right : product.result);
  const Layout any(evaluate(filters.shape, symbols), kFloat, dnnl::memory::format_tag::any);
  const auto call = [&](const dnnl::primitive_desc& implementation, OnednnRoles roles) {
    if (!implementation) throw UnsupportedError("oneDNN has no convolution for these shapes");
    return std::make_unique<OnednnCall>(implementation, layout_of(filters), roles);
  };
  constexpr auto kDirect = dnnl::algorithm::convolution_direct;
  const auto purpose =
      gives_filters || is_transposed ? dnnl::prop_kind::forward_training : dnnl::prop_kind::forward_inference;
  const dnnl::convolution_forward::primitive_desc forward(cpu_engine(), purpose, kDirect, images, any, sums, strides,
                                                          gaps, before, after, strict_attributes(), true);
  if (gives_filters) {
    return call(
        dnnl::convolution_backward_weights::primitive_desc(cpu_engine(), kDirect, images, any, sums, strides, gaps,
                                                           before, after, forward, strict_attributes(), true),
        {DNNL_ARG_SRC, DNNL_ARG_DIFF_DST, DNNL_ARG_DIFF_WEIGHTS});
  }
  if (is_transposed) {
    return call(dnnl::convolution_backward_data::primitive_desc(cpu_engine(), kDirect, images, any, sums, strides, gaps,
                                                                before, after, forward, strict_attributes(), true),
                {DNNL_ARG_DIFF_DST, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_SRC});
  }
  return call(forward, {});
}

}  // namespace burnish
