#include "compile/cuda/windows.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "compile/assembly.hpp"
#include "compile/compile.hpp"
#include "compile/cuda/tensor_map.hpp"
#include "compile/emit/kernel_writer.hpp"
#include "compile/emit/spelling.hpp"
#include "compile/homes.hpp"
#include "graph/primitives.hpp"

namespace burnish {
namespace {

constexpr int kChannelAxis = 1;

Expr all_taps(const ConvolutionForm& form) {
  Expr taps = 1;
  for (const WindowAxis& axis : form.axes) taps = taps * axis.taps;
  return taps;
}

int64_t plane_of(const Graph& graph, const ConvolutionForm& form) {
  return product(std::span(graph[form.result].shape).subspan(2)).offset();
}

/// Whether the planes are small for so many channels.
bool is_compact(const Graph& graph, const ConvolutionForm& form) {
  const int side = std::min(form.channels, form.filters) >= 128 ? 64 : 32;
  return plane_of(graph, form) <= int64_t{side} * side;
}

/// Innermost first.
std::vector<TensorMap::Windows> windows_of(const Graph& graph, const ConvolutionForm& form) {
  std::vector<TensorMap::Windows> windows;
  for (size_t i = form.axes.size(); i-- > 0;) {
    const WindowAxis& axis = form.axes[i];
    const Expr last = (axis.outputs - 1) * axis.stride + axis.offset - (graph[form.input].shape[2 + i] - 1);
    windows.push_back(
        {static_cast<int>(axis.offset.offset()), static_cast<int>(last.offset()), static_cast<int>(axis.stride)});
  }
  return windows;
}

/// Where the image lies, if it is a view of an input with its channels innermost, in steps that TMA can take.
std::optional<Home> image_in_place(const Graph& region, const ConvolutionForm& form, Assumptions& assume) {
  const Node& image = region[form.input];
  const Index at = axis_variables(image.shape);
  const Body body(region, form.input, patch_domain(image.shape), at);
  const Instruction& load = body[body.result];
  if (load.kind != Instruction::Kind::Load || !load.mask.empty() || body.instructions.size() > 1) return std::nullopt;
  const Expr base = load.expr.substitute(Index(at.size()));
  const auto found = strides_in(load.expr - base, at);
  if (!found) return std::nullopt;
  Shape strides = strides_with_innermost(image.shape, kChannelAxis);  // for an axis of one element, any will do
  for (size_t axis = 0; axis < at.size(); ++axis) {
    if (at[axis] != 0) strides[axis] = (*found)[axis];
  }
  const int size = size_of(image.dtype);
  bool is_legal = strides[kChannelAxis] == 1 && assume.divisible(base * size, 16);
  for (size_t axis = 0; axis < at.size() && is_legal; ++axis)
    is_legal =
        axis == kChannelAxis || (assume.at_least(strides[axis], 1) && assume.divisible(strides[axis] * size, 16));
  return is_legal ? std::optional(Home{{{BufferRef::Kind::Input, load.input}, base * size}, strides}) : std::nullopt;
}

}  // namespace

std::optional<ConvolutionForm> copied_windows(const Graph& graph, NodeId contraction) {
  auto form = match_convolution(graph, contraction);
  if (!form || form->groups > 1 || form->axes.size() > 3) return std::nullopt;
  const DType dtype = graph[form->input].dtype;
  const int64_t bytes = form->channels * size_of(dtype);
  if (!is_half(dtype) && !(dtype == DType::F32 && graph[contraction].as<node::Contract>()->allows_tf32))
    return std::nullopt;
  if (bytes % 16 != 0 || (bytes < kLineBytes / 2 && all_taps(*form) != 1)) return std::nullopt;

  // The driver's limits: corners and taps have 16, 8 or 5 bits.
  const int limit = std::array{1 << 15, 1 << 7, 1 << 4}[form->axes.size() - 1];
  const bool slides = std::ranges::all_of(form->axes, [&](const WindowAxis& axis) {
    return axis.spread == 1 && axis.dilation > 0 && axis.stride <= 8 &&
           (axis.taps.offset() - 1) * axis.dilation < limit;
  });
  const bool fits = std::ranges::all_of(windows_of(graph, *form), [&](const TensorMap::Windows& windows) {
    return std::abs(windows.first) < limit && std::abs(windows.last) < limit;
  });
  return slides && fits ? form : std::nullopt;
}

bool suits_copied_windows(const Graph& region) {
  // Convolve takes an image at a time, and so reads all the filters for every few positions of a small one.
  constexpr int64_t kSmallPlane = 100, kDeep = 128;
  const auto contraction = ProductWork::contraction_of(region);
  const auto form = copied_windows(region, contraction);
  if (!form) return false;
  const TensorSpec& result = region.outputs()[0].spec;
  const Shape& sums = region[form->result].shape;
  if (result.shape != sums) return false;  // more than maps follow
  if (result.strides[kChannelAxis] == 1) return is_compact(region, *form);
  return plane_of(region, *form) <= kSmallPlane && form->channels >= kDeep;
}

std::vector<NodeId> channels_last_convolutions(const Graph& model) {
  constexpr size_t kFewest = 4;
  const std::vector<bool> live = model.live_nodes();
  std::vector<NodeId> results;
  size_t others = 0;
  for (NodeId id = 0; id < model.size(); ++id) {
    const auto form = live[id] && model[id].is<node::Contract>() ? match_convolution(model, id) : std::nullopt;
    if (!form || !is_compact(model, *form)) continue;
    if (copied_windows(model, id)) {
      results.push_back(form->result);
    } else {
      ++others;
    }
  }
  return results.size() >= std::max(kFewest, 2 * others) ? results : std::vector<NodeId>();
}

Value by_tap(Value operand, const ConvolutionForm& form) {
  const Shape flat = operand.shape();
  const Expr taps = all_taps(form);
  if (taps == 1) return operand;
  const Expr padded = round_up(form.channels, kLineBytes / size_of(operand.dtype()));
  const Value turned = permute(reshape(operand, {flat[0], flat[1], form.channels, taps}), {0, 1, 3, 2});
  return reshape(pad(turned, {0, 0, 0, 0}, {0, 0, 0, padded - form.channels}, 0.0), {flat[0], flat[1], taps * padded});
}

TensorMap window_map(Plan& plan, const Graph& region, const ConvolutionForm& form, int box_lines, Assumptions& assume) {
  const Node& image = region[form.input];
  const int size = size_of(image.dtype);
  std::optional<Home> home = image_in_place(region, form, assume);
  if (!home) {
    home = {{add_scratch(plan, product(image.shape) * size)}, strides_with_innermost(image.shape, kChannelAxis)};
    Graph work = region;
    const Shape flat = {image.shape[0], form.channels, product(std::span(image.shape).subspan(2))};
    add_helper(plan, permute(reshape({&work, form.input}, flat), {0, 2, 1}), home->address.buffer);
  }
  TensorMap map{.base = home->address,
                .dtype = image.dtype,
                .rounds_to_tf32 = image.dtype == DType::F32,
                .extents = {form.channels},
                .box = {kLineBytes / size, box_lines},
                .swizzle_bytes = kLineBytes,
                .windows = windows_of(region, form)};
  for (size_t axis = image.shape.size(); axis-- > 0;) {
    if (axis == kChannelAxis) continue;
    map.extents.push_back(image.shape[axis]);
    map.byte_strides.push_back(home->strides[axis] * size);
  }
  return map;
}

std::string window_member(const Graph& region, const ConvolutionForm& form) {
  const int per_line = kLineBytes / size_of(region[form.input].dtype);
  const Expr lines = ceil_div(form.channels, per_line);
  Shape positions = {region[form.input].shape[0]};
  Shape taps;
  for (const WindowAxis& axis : form.axes) positions.push_back(axis.outputs), taps.push_back(axis.taps);
  // A tile may start past the last image, where TMA reads zeros.
  positions[0] = positions[0] + 1024;
  const Expr step = Expr::variable(1, product(taps) * lines);
  const Index position = unflatten(Expr::variable(0, product(positions)), positions);
  const Index tap = unflatten(step / lines, taps);

  Index coordinates = {step % lines * per_line};
  for (size_t i = taps.size(); i-- > 0;)
    coordinates.push_back(position[1 + i] * form.axes[i].stride + form.axes[i].offset);
  coordinates.push_back(position[0]);
  for (size_t i = taps.size(); i-- > 0;) coordinates.push_back(tap[i] * form.axes[i].dilation);
  std::vector<std::string> texts;
  for (const Expr& coordinate : coordinates) texts.push_back(index_text(coordinate, {{0, "row"}, {1, "step"}}));
  return member_text("", "auto window(Index row, Index step)",
                     fmt::format("return contract::at({});", fmt::join(texts, ", ")));
}

}  // namespace burnish
