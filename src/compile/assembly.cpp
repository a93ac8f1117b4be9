#include "compile/assembly.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/overloaded.hpp"
#include "runtime/device.hpp"

namespace burnish {
namespace {

int kernel_number(Plan& plan, const Kernel& kernel) {
  const auto found = std::ranges::find_if(plan.kernels, [&](const Kernel& other) {
    return other.name == kernel.name && other.source == kernel.source;  // hand-written kernels may share a name
  });
  const auto number = static_cast<int>(found - plan.kernels.begin());
  if (found == plan.kernels.end()) plan.kernels.push_back(kernel);
  return number;
}

}  // namespace

void for_each_address(Step& step, const std::function<void(Address&)>& visit) {
  const Overloaded visit_argument{[&](Address& address) { visit(address); }, [&](TensorMap& map) { visit(map.base); },
                                  [](auto&) {}};
  std::visit(Overloaded{[&](Launch& launch) {
                          for (Argument& argument : launch.arguments) std::visit(visit_argument, argument);
                        },
                        [&](HostContraction& matmul) {
                          for (auto* operand : {&matmul.left, &matmul.right, &matmul.result}) visit(operand->base);
                        }},
             step.action);
}

Plan empty_plan(const Graph& graph, const Target& target) {
  Plan plan{.target = target, .symbols = graph.symbols(), .guards = graph.requirements(), .inputs = graph.inputs()};
  for (const Output& output : graph.outputs()) plan.outputs.push_back(output.spec);
  for (const Weight& weight : graph.weights()) plan.weights.push_back(weight.spec);
  return plan;
}

BufferRef add_scratch(Plan& plan, const Expr& bytes) {
  plan.scratch.push_back(bytes);
  return {BufferRef::Kind::Scratch, static_cast<int>(plan.scratch.size()) - 1};
}

void add_guards(Plan& plan, std::span<const Guard> guards) {
  for (const Guard& guard : guards) {
    if (std::ranges::find(plan.guards, guard.expr, &Guard::expr) == plan.guards.end()) plan.guards.push_back(guard);
  }
}

void add_launch(Plan& plan, const Kernel& kernel, Launch launch) {
  launch.kernel = kernel_number(plan, kernel);
  plan.steps.push_back({std::move(launch)});
}

void splice(Plan& plan, const Plan& part, std::span<const Address> inputs, const Address& output) {
  add_guards(plan, part.guards);
  const auto first_scratch = static_cast<int>(plan.scratch.size());
  plan.scratch.insert(plan.scratch.end(), part.scratch.begin(), part.scratch.end());
  for (Step step : part.steps) {
    if (auto* launch = std::get_if<Launch>(&step.action))
      launch->kernel = kernel_number(plan, part.kernels[launch->kernel]);
    for_each_address(step, [&](Address& address) {
      auto& [kind, index] = address.buffer;
      if (kind == BufferRef::Kind::Scratch) {
        index += first_scratch;
      } else {
        const Address& given = kind == BufferRef::Kind::Input ? inputs[index] : output;
        address = {given.buffer, given.byte_offset + address.byte_offset};
      }
    });
    plan.steps.push_back(std::move(step));
  }
}

void join_scratch(Plan& plan) {
  Shape starts = {0};
  for (const Expr& bytes : plan.scratch) starts.push_back(round_up(starts.back() + bytes, kMemoryAlignment));
  for (Step& step : plan.steps) {
    for_each_address(step, [&](Address& address) {
      if (address.buffer.kind != BufferRef::Kind::Scratch) return;
      address.byte_offset = address.byte_offset + starts[std::exchange(address.buffer.index, 0)];
    });
  }
  plan.scratch = {starts.back()};
}

void share_scratch(Plan& plan) {
  const auto for_each_scratch = [](Step& step, const std::function<void(int&)>& visit) {
    for_each_address(step, [&](Address& address) {
      if (address.buffer.kind == BufferRef::Kind::Scratch) visit(address.buffer.index);
    });
  };
  std::vector<const Step*> last_use(plan.scratch.size());
  for (Step& step : plan.steps) for_each_scratch(step, [&](int index) { last_use[index] = &step; });

  struct Slot {
    std::set<Expr> sizes;
    int64_t typical_bytes = 0;
  };
  const std::vector<int64_t> hints = hints_of(plan.symbols);
  std::vector<Slot> slots;
  std::multimap<int64_t, int> vacant;  // by typical size
  std::vector<int> slot_of(plan.scratch.size(), -1);
  const auto occupy = [&](const Expr& bytes) {
    // The smallest that is large enough, or else the largest, which grows.
    auto choice = vacant.lower_bound(bytes.evaluate(hints));
    if (choice == vacant.end() && !vacant.empty()) --choice;
    const int slot = choice == vacant.end() ? static_cast<int>(slots.size()) : vacant.extract(choice).mapped();
    if (slot == std::ssize(slots)) slots.emplace_back();
    slots[slot].sizes.insert(bytes);
    slots[slot].typical_bytes = std::max(slots[slot].typical_bytes, bytes.evaluate(hints));
    return slot;
  };

  for (Step& step : plan.steps) {
    std::set<int> finished;
    for_each_scratch(step, [&](int& index) {
      if (slot_of[index] < 0) slot_of[index] = occupy(plan.scratch[index]);
      if (last_use[index] == &step) finished.insert(slot_of[index]);
      index = slot_of[index];
    });
    for (const int slot : finished) vacant.emplace(slots[slot].typical_bytes, slot);
  }

  plan.scratch.clear();
  for (const Slot& slot : slots) {
    Expr& bytes = plan.scratch.emplace_back(0);
    for (const Expr& size : slot.sizes) bytes = max(bytes, size);
  }
}

}  // namespace burnish
