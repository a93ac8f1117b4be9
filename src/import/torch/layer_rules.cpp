// The layers of networks: products, convolution, pooling and norms.
#include <limits>

#include "import/torch/rules.hpp"

namespace burnish::fx {
namespace {

Value matmul(const Call& c) {
  const Value b = c.tensor(c.arguments.at(1).first);
  return ops::wide_matmul(c.self(), b, c.tf32.products);
}

Value addmm(const Call& c) {
  const Value a = c.tensor(c.arguments.at(1).first);
  const Value b = c.tensor(c.arguments.at(2).first);
  return ops::addmm(c.self(), a, b, c.number("beta"), c.number("alpha"), c.tf32.products);
}

/// One value may stand for all of the axes.
template <class T>
T for_axis(const std::vector<T>& values, int axis) {
  return values.at(values.size() == 1 ? 0 : axis);
}

std::vector<ops::Slide> slides(const Call& c, int rank) {
  const auto strides = c.integers(c.sizes("stride").empty() ? "kernel_size" : "stride");
  std::vector<ops::Slide> slides;
  for (int axis = 0; axis < rank; ++axis) {
    const Expr padding = for_axis(c.sizes("padding"), axis);
    const int64_t dilation = c.has("dilation") ? for_axis(c.integers("dilation"), axis) : 1;
    slides.push_back({for_axis(strides, axis), dilation, padding, padding});
  }
  return slides;
}

Value convolution(const Call& c) {
  const Value weight = c.tensor("weight");
  const std::optional<Value> bias = c.optional_tensor("bias");
  ops::Convolution options{slides(c, weight.rank() - 2), c.integer("groups"), c.tf32.convolutions};
  if (!c.flag("transposed")) return ops::convolution(c.self(), weight, bias, options);
  for (int axis = 0; ops::Slide& slide : options.slides) {
    slide.after = slide.after - for_axis(c.sizes("output_padding"), axis++);
  }
  return ops::transposed_convolution(c.self(), weight, bias, options);
}

ops::Pooling pooling(const Call& c, int rank) {
  Shape taps = c.sizes("kernel_size");
  taps.resize(rank, taps.at(0));
  return {std::move(taps), slides(c, rank), c.flag("ceil_mode")};
}

Values listed(const ops::Maxima& maxima) { return {maxima.values, maxima.positions}; }

template <int rank>
Values max_pool(const Call& c) {
  return listed(ops::max_pool(c.self(), pooling(c, rank)));
}

template <int rank>
Value average_pool(const Call& c) {
  if (c.has("divisor_override")) return ops::sum_pool(c.wide("self"), pooling(c, rank)) / c.number("divisor_override");
  return ops::average_pool(c.self(), pooling(c, rank), c.flag("count_include_pad"));
}

template <int rank, ops::Alignment alignment, ops::Rounding rounding>
Value upsample_nearest(const Call& c) {
  constexpr const char* kScales[] = {"scales_d", "scales_h", rank == 1 ? "scales" : "scales_w"};
  std::vector<ops::Sampling> samplings;
  for (int i = 0; i < rank; ++i) {
    const char* name = kScales[3 - rank + i];
    const auto scale = c.has(name) ? std::optional(c.number(name)) : std::nullopt;
    samplings.push_back(ops::sampling(c.self(), 2 + i, c.shape()[2 + i], alignment, scale));
  }
  return ops::resize_nearest(c.self(), samplings, rounding);
}

ops::Affine affine(const Call& c) { return {c.optional_tensor("weight"), c.optional_tensor("bias")}; }

Values listed(const ops::Normalized& result) { return {result.output, result.mean, result.inverse_deviation}; }

int first_normalized_axis(const Call& c) {
  return c.self().rank() - static_cast<int>(c.sizes("normalized_shape").size());
}

Values rms_norm(const Call& c) {
  const double own_epsilon =
      c.self().dtype() == DType::F64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
  const auto result =
      ops::rms_norm(c.self(), first_normalized_axis(c), affine(c), c.has("eps") ? c.number("eps") : own_epsilon);
  return {result.output, result.inverse_deviation};
}

/// The last two results are the running statistics after the call.
Values batch_norm(const Call& c) {
  const Value x = c.self();
  const auto mean = c.optional_tensor("running_mean");
  const auto variance = c.optional_tensor("running_var");
  const bool is_training = c.flag("training");
  const ops::Normalized result = is_training ? ops::batch_norm(x, affine(c), c.number("eps"))
                                             : ops::batch_norm(x, *mean, *variance, affine(c), c.number("eps"));
  Values values = listed(result);
  if (!mean) return values;
  ops::RunningStatistics running{*mean, *variance};
  if (is_training) running = running.after(result, c.number("momentum"));
  values.insert(values.end(), {running.mean, running.variance});
  return values;
}

const Rule kRules[] = {
    {"mm bmm mv dot", matmul},
    {"addmm.default addmv baddbmm.default", addmm},
    {"convolution", convolution},

    {"max_pool2d_with_indices", max_pool<2>},
    {"max_pool3d_with_indices", max_pool<3>},
    {"avg_pool2d", average_pool<2>},
    {"avg_pool3d", average_pool<3>},
    {"adaptive_max_pool2d adaptive_max_pool3d",
     [](const Call& c) { return listed(ops::adaptive_max_pool(c.self(), c.sizes("output_size"))); }},
    {"_adaptive_avg_pool2d _adaptive_avg_pool3d",
     [](const Call& c) { return ops::adaptive_average_pool(c.self(), c.sizes("output_size")); }},
    {"upsample_nearest1d.default", upsample_nearest<1, ops::Alignment::Origins, ops::Rounding::Down>},
    {"upsample_nearest2d.default", upsample_nearest<2, ops::Alignment::Origins, ops::Rounding::Down>},
    {"upsample_nearest3d.default", upsample_nearest<3, ops::Alignment::Origins, ops::Rounding::Down>},

    {"native_layer_norm",
     [](const Call& c) {
       return listed(ops::layer_norm(c.self(), first_normalized_axis(c), affine(c), c.number("eps")));
     }},
    {"native_group_norm",
     [](const Call& c) { return listed(ops::group_norm(c.self(), c.size("group"), affine(c), c.number("eps"))); }},
    {"_fused_rms_norm", rms_norm},
    {"_native_batch_norm_legit.no_stats _native_batch_norm_legit_no_training _native_batch_norm_legit_functional",
     batch_norm},
};

}  // namespace

std::span<const Rule> layer_rules() { return kRules; }

}  // namespace burnish::fx
