#include "compile/cpu/convolution.hpp"

#include "compile/assembly.hpp"
#include "compile/compile.hpp"
#include "compile/homes.hpp"
#include "compile/product.hpp"
#include "graph/convolution_form.hpp"
#include "graph/ops/layout.hpp"

namespace burnish {
namespace {

using Operand = HostContraction::Operand;

/// Empty unless, on each of the `extents`, the windows are those of padding with zeros.
std::vector<HostContraction::Slide> padded_slides(std::span<const WindowAxis> axes, std::span<const Expr> extents) {
  std::vector<HostContraction::Slide> slides;
  for (const WindowAxis& axis : axes) {
    const int64_t dilation = axis.taps == 1 ? 1 : axis.dilation;
    const int64_t before = -axis.offset.offset();
    const int64_t reach = (axis.taps.offset() - 1) * dilation + 1;
    const int64_t extent = extents[slides.size()].offset();
    const int64_t after = (axis.outputs.offset() - 1) * axis.stride + reach - before - extent;
    if (axis.spread != 1 || dilation < 1 || before < 0 || after <= -axis.stride || extent == 0) return {};
    slides.push_back({axis.stride, dilation, before, std::max<int64_t>(after, 0)});
  }
  return slides;
}

/// A Contract as one of oneDNN's three convolutions.
struct HostForm : ConvolutionForm {
  std::vector<HostContraction::Slide> slides;
  bool gives_filters = false;

  static std::optional<HostForm> of(const Graph& graph, NodeId contraction) {
    const auto convolution = match_convolution(graph, contraction);
    const auto found = convolution ? convolution : match_filter_gradient(graph, contraction);
    if (!found || graph[contraction].dtype != DType::F32 || found->axes.size() > 3) return std::nullopt;
    const auto inputs = std::span(graph[found->input].shape).subspan(2);
    HostForm form{*found, padded_slides(found->axes, inputs), !convolution};
    if (form.slides.empty() && convolution) {
      std::vector<WindowAxis> back;
      for (const WindowAxis& axis : form.axes) back.push_back(axis.transposed(inputs[back.size()]));
      form.slides = padded_slides(back, std::span(graph[form.result].shape).subspan(2));
      for (HostContraction::Slide& slide : form.slides) slide.dilation = -slide.dilation;
    }
    return form.channels > 0 && !form.slides.empty() ? std::optional(form) : std::nullopt;
  }
};

/// The value as float32 with these strides: where it is, or else in scratch memory.
Operand placed(Plan& plan, Value value, const Shape& strides) {
  const Shape shape = value.shape();
  const Body body(*value.graph, value.id, patch_domain(shape), axis_variables(shape));
  const Instruction& load = body[body.result];
  const bool is_in_place = load.kind == Instruction::Kind::Load && load.dtype == DType::F32 && load.mask.empty() &&
                           load.expr == offset_of(axis_variables(shape), strides);
  if (is_in_place) return {{{BufferRef::Kind::Input, load.input}}, DType::F32, shape, strides};
  const BufferRef copy = add_scratch(plan, product(shape) * size_of(DType::F32));
  add_helper(plan, cast(value, DType::F32), copy, strides);
  return {{copy}, DType::F32, shape, strides};
}

Operand placed_channels_last(Plan& plan, Value images) {
  return placed(plan, images, strides_with_innermost(images.shape(), 1));
}

class HostConvolution final : public Lowering {
 public:
  HostConvolution(const Region& region, Target target)
      : graph_(region.graph),
        target_(std::move(target)),
        contraction_(ProductWork::contraction_of(region.graph)),
        form_(HostForm::of(graph_, contraction_).value()) {}

  Workload workload() const override { return Workload::Product; }
  std::vector<Knob> knobs() const override { return {}; }
  std::vector<Schedule> ranked() const override { return {{}}; }

  std::optional<Plan> lower(const Schedule& schedule) const override {
    if (!sets_knobs(schedule)) return std::nullopt;
    Plan plan = empty_plan(graph_, target_);
    Graph work = graph_;
    HostContraction step{.left = placed_channels_last(plan, {&work, form_.input}),
                         .right = right_operand(plan, {&work, graph_[contraction_].operands[0]}),
                         .slides = form_.slides};

    // The epilogue is elementwise, so where the result has the sums' layout it can overwrite them.
    const auto& [spec, root] = graph_.outputs()[0];
    const Shape& shape = graph_[form_.result].shape;
    const Shape strides = form_.gives_filters ? contiguous_strides(shape) : strides_with_innermost(shape, 1);
    const Index at = axis_variables(shape);
    const BufferRef output{BufferRef::Kind::Output, 0};
    const bool fits =
        spec.dtype == DType::F32 && spec.shape == shape && offset_of(at, spec.strides) == offset_of(at, strides);
    const BufferRef sums = fits ? output : add_scratch(plan, product(shape) * size_of(DType::F32));
    step.result = {{sums}, DType::F32, shape, strides};
    if (form_.gives_filters && form_.groups == 1) {
      step.result.shape.insert(step.result.shape.begin(), 1);
      step.result.strides = contiguous_strides(step.result.shape);
    }
    plan.steps.push_back({std::move(step)});
    if (fits && root == form_.result) return plan;

    std::vector<std::pair<NodeId, Shape>> inputs;
    for (const TensorSpec& input : graph_.inputs())
      inputs.emplace_back(inputs.size(), input.strides);  // a region's come first
    inputs.emplace_back(form_.result, strides);
    Graph epilogue = extract(graph_, root, spec.strides, inputs);
    add_helper(plan, {&epilogue, epilogue.outputs()[0].node}, output, spec.strides, {&sums, 1});
    return plan;
  }

 private:
  /// `x` is the Contract's own left operand: the filters, or the gradient of the sums by filter.
  Operand right_operand(Plan& plan, Value x) const {
    if (form_.groups == 1) x = ops::unsqueeze(x, {0});
    if (form_.gives_filters) return placed_channels_last(plan, ops::transpose(ops::merge_axes(x, 0, 2), 0, 1));
    if (form_.slides[0].dilation < 0) x = ops::transpose(x, 1, 2);
    return placed(plan, x, contiguous_strides(x.shape()));
  }

  const Graph& graph_;
  Target target_;
  NodeId contraction_;
  HostForm form_;
};

}  // namespace

bool is_host_convolution(const Graph& graph, NodeId contraction) {
  return HostForm::of(graph, contraction).has_value();
}

std::unique_ptr<Lowering> make_host_convolution_lowering(const Region& region, const Target& target) {
  if (!is_host_convolution(region.graph, ProductWork::contraction_of(region.graph))) return nullptr;
  return std::make_unique<HostConvolution>(region, target);
}

}  // namespace burnish
