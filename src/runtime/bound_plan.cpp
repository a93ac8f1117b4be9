#include "runtime/bound_plan.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/error.hpp"
#include "base/overloaded.hpp"
#include "plan/binding.hpp"

namespace burnish {
namespace {

using Kind = BufferRef::Kind;

/// A value that does not fit becomes one that the driver refuses.
unsigned saturated(int64_t value) {
  return static_cast<unsigned>(std::clamp<int64_t>(value, 0, std::numeric_limits<unsigned>::max()));
}

std::byte* as_bytes(const void* data) { return static_cast<std::byte*>(const_cast<void*>(data)); }

TensorMapLayout layout_of(const TensorMap& map, std::span<const int64_t> symbols) {
  TensorMapLayout layout{map.dtype, map.rounds_to_tf32, map.swizzle_bytes, static_cast<uint32_t>(map.extents.size())};
  std::ranges::copy(evaluate(map.extents, symbols), layout.extents.begin());
  std::ranges::copy(evaluate(map.byte_strides, symbols), layout.byte_strides.begin());
  std::ranges::copy(map.box, layout.box.begin());
  layout.windows = map.windows;
  return layout;
}

/// The driver cannot encode such a map, and a kernel has nothing to move through it.
bool is_empty(const TensorMapLayout& layout) {
  return std::ranges::count(std::span(layout.extents).first(layout.rank), 0) > 0;
}

template <class Held>
size_t count_of(const std::vector<Argument>& arguments) {
  return std::ranges::count_if(arguments, [](const Argument& held) { return std::holds_alternative<Held>(held); });
}

}  // namespace

BoundPlan::BoundPlan(const Plan& plan, std::span<const Launcher> launchers, std::span<const int64_t> symbols)
    : plan_(plan), launchers_(launchers), symbols_(symbols.begin(), symbols.end()) {
  if (symbols.size() != plan.symbols.size()) {
    throw InputError("the plan has {} sizes, but was given {}", plan.symbols.size(), symbols.size());
  }
  if (const Guard* failed = first_failure(plan.guards, symbols)) {
    throw InputError("the plan needs {}, but was given {}", failed->reason, symbols_text(plan.symbols, symbols));
  }
  bases_of(Kind::Input).resize(plan.inputs.size());
  bases_of(Kind::Output).resize(plan.outputs.size());
  bases_of(Kind::Weight).resize(plan.weights.size());
  bases_of(Kind::Scratch).resize(plan.scratch.size());

  for (const TensorSpec& input : plan.inputs) input_bytes_.push_back(input.span_bytes().evaluate(symbols));
  for (const Expr& bytes : plan.scratch) scratch_offsets_.push_back(reserve(scratch_bytes_, bytes.evaluate(symbols)));
  steps_.reserve(plan.steps.size());
  for (bool was_on_side = false; const Step& step : plan.steps) {
    if (step.joins) steps_.emplace_back(Turn::Join);
    if (step.on_side != std::exchange(was_on_side, step.on_side) || (step.on_side && step.joins))
      steps_.emplace_back(step.on_side ? Turn::Fork : Turn::Return);
    std::visit([this](const auto& action) { add_step(action); }, step.action);
  }
  workspace_offset_ = reserve(scratch_bytes_, workspace_bytes_);
}

BoundPlan::Place BoundPlan::place_of(const Address& address) const {
  const auto [kind, index] = address.buffer;
  return {&bases_[static_cast<size_t>(kind)][index], address.byte_offset.evaluate(symbols_)};
}

void BoundPlan::add_step(const Launch& launch) {
  LaunchGeometry geometry{.cluster = saturated(launch.cluster),
                          .shared_bytes = saturated(launch.shared_bytes.evaluate(symbols_))};
  std::ranges::transform(evaluate(launch.grid, symbols_), geometry.grid.begin(), saturated);
  std::ranges::transform(launch.block, geometry.block.begin(), saturated);
  if (std::ranges::min(geometry.grid) == 0) return;

  auto& bound = std::get<BoundLaunch>(steps_.emplace_back(BoundLaunch{&launchers_[launch.kernel], geometry}));
  bound.integers.reserve(count_of<Integer>(launch.arguments));
  bound.pointers.reserve(count_of<Address>(launch.arguments) + count_of<FaultFlag>(launch.arguments));
  bound.maps.reserve(count_of<TensorMap>(launch.arguments));
  const auto store_pointer = [&](Place place) {
    return static_cast<void*>(&bound.pointers.emplace_back(PointerArgument{place}).value);
  };
  const Overloaded store = {
      [&](const Integer& integer) -> void* { return &bound.integers.emplace_back(integer.value.evaluate(symbols_)); },
      [&](const Address& address) { return store_pointer(place_of(address)); },
      [&](const FaultFlag&) { return store_pointer({&fault_flag_}); },
      [&](const TensorMap& map) -> void* {
        return &bound.maps.emplace_back(MapArgument{{}, layout_of(map, symbols_), place_of(map.base)}).value;
      }};
  for (const Argument& argument : launch.arguments) bound.arguments.push_back(std::visit(store, argument));
}

void BoundPlan::add_step(const HostContraction& product) {
  if (burnish::product(product.result.shape).evaluate(symbols_) == 0) return;
  auto primitive = (product.slides.empty() ? make_host_matmul : make_host_convolution)(product, symbols_);
  workspace_bytes_ = std::max(workspace_bytes_, primitive->workspace_bytes());
  steps_.emplace_back(BoundProduct{std::move(primitive), place_of(product.left.base), place_of(product.right.base),
                                   place_of(product.result.base), product.right.base.buffer.kind == Kind::Weight});
}

int64_t BoundPlan::scratch_bytes(std::span<const void* const> inputs) const {
  ensure(inputs.size() <= input_bytes_.size(), "a plan was given too many inputs");
  int64_t total = scratch_bytes_;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (needs_copy(i, inputs[i])) reserve(total, input_bytes_[i]);
  }
  return total == 0 ? 0 : total + kMemoryAlignment;  // with room to align the caller's pointer
}

void BoundPlan::set_bases(Device& device, const Buffers& buffers, Stream stream) {
  ensure(buffers.inputs.size() == plan_.inputs.size() && buffers.outputs.size() == plan_.outputs.size() &&
             buffers.weights.size() == plan_.weights.size(),
         "a plan was given the wrong number of buffers");
  ensure(buffers.scratch != nullptr || scratch_bytes(buffers.inputs) == 0, "a plan was given no scratch memory");
  std::byte* scratch = as_bytes(buffers.scratch) + -reinterpret_cast<uintptr_t>(buffers.scratch) % kMemoryAlignment;

  for (size_t i = 0; i < buffers.outputs.size(); ++i) {
    if (!is_aligned(buffers.outputs[i]) && plan_.outputs[i].span_bytes().evaluate(symbols_) > 0) {
      throw InputError("output '{}' must start at a multiple of {} bytes", plan_.outputs[i].name, kBufferAlignment);
    }
    bases_of(Kind::Output)[i] = as_bytes(buffers.outputs[i]);
  }
  int64_t used = scratch_bytes_;
  for (size_t i = 0; i < buffers.inputs.size(); ++i) {
    std::byte*& base = bases_of(Kind::Input)[i] = as_bytes(buffers.inputs[i]);
    if (!needs_copy(i, base)) continue;
    base = scratch + reserve(used, input_bytes_[i]);
    device.copy(base, buffers.inputs[i], input_bytes_[i], stream);
  }
  std::ranges::transform(buffers.weights, bases_of(Kind::Weight).begin(), as_bytes);
  std::ranges::transform(scratch_offsets_, bases_of(Kind::Scratch).begin(), [&](int64_t at) { return scratch + at; });
  workspace_ = scratch + workspace_offset_;
  fault_flag_ = as_bytes(device.fault_flag());
}

void BoundPlan::run(Device& device, const Buffers& buffers, Stream stream) {
  set_bases(device, buffers, stream);
  Stream current = stream;
  const Overloaded run_step = {[&](Turn turn) {
                                 if (turn == Turn::Join) return device.join(stream);
                                 current = turn == Turn::Fork ? device.fork(stream) : stream;
                               },
                               [&](BoundLaunch& launch) {
                                 for (PointerArgument& pointer : launch.pointers) pointer.value = pointer.place.get();
                                 for (MapArgument& map : launch.maps) {
                                   std::byte* base = map.place.get();
                                   if (base == map.encoded_for || is_empty(map.layout)) continue;
                                   map.encoded_for = nullptr;  // in case encoding fails
                                   device.encode(map.value, map.layout, base);
                                   map.encoded_for = base;
                                 }
                                 (*launch.launcher)(launch.geometry, launch.arguments.data(), current);
                               },
                               [&](BoundProduct& step) {
                                 step.product->run({step.left.get(), step.right.get(), step.result.get(), workspace_,
                                                    step.right_is_weight ? buffers.packed_weights : nullptr});
                               }};
  for (auto& step : steps_) std::visit(run_step, step);
}

}  // namespace burnish
