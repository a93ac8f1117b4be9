// What must hold of a plan whatever its sizes, so that the executor can follow it without checks.
#include <algorithm>

#include "base/error.hpp"
#include "plan/plan_file.hpp"

namespace burnish {
namespace {

constexpr size_t kMaxTensorMapRank = 5;
constexpr int kMaxBox = 256;

void require(bool holds, std::string_view rule) {
  if (!holds) throw InputError("the plan is not valid: {}", rule);
}

bool is_index(int index, size_t size) { return index >= 0 && static_cast<size_t>(index) < size; }

class Validator {
 public:
  explicit Validator(const Plan& plan) : plan_(plan) {}

  void check_plan() const {
    require(plan_.target.kind <= DeviceKind::Cuda, "its kind of device is unknown");
    for (const Guard& guard : plan_.guards) check(guard.expr);
    check_each(plan_.inputs);
    check_each(plan_.outputs);
    check_each(plan_.weights);
    check_each(plan_.scratch);
    bool is_forked = false;
    for (const Step& step : plan_.steps) {
      check(step.action);
      is_forked = step.on_side || (is_forked && !step.joins);
    }
    require(!is_forked, "its side stream is never joined");
  }

 private:
  void check_each(const auto& parts) const {
    for (const auto& part : parts) check(part);
  }

  template <class... Cases>
  void check(const std::variant<Cases...>& choice) const {
    std::visit([this](const auto& held) { check(held); }, choice);
  }

  void check(const Expr& expr) const {
    for (const Term& term : expr.terms()) {
      for (const AtomPtr& atom : term.factors) {
        require(atom->kind != Atom::Kind::Variable, "a size depends on a loop variable");
        require(atom->kind != Atom::Kind::Symbol || is_index(atom->id, plan_.symbols.size()),
                "a size uses a symbol that it lacks");
        check(atom->left);
        check(atom->right);
      }
    }
  }

  void check_tensor(DType dtype, const Shape& shape, const Shape& strides, size_t implied_strides = 0) const {
    require(dtype <= DType::F64, "a type is unknown");
    require(shape.size() == strides.size() + implied_strides, "a tensor's extents and strides differ in number");
    check_each(shape);
    check_each(strides);
  }

  void check(const TensorSpec& spec) const { check_tensor(spec.dtype, spec.shape, spec.strides); }
  void check(const Integer& integer) const { check(integer.value); }
  void check(const FaultFlag& /*flag*/) const {}

  void check(const Address& address) const {
    const std::array counts = {plan_.inputs.size(), plan_.outputs.size(), plan_.weights.size(), plan_.scratch.size()};
    const auto kind = static_cast<size_t>(address.buffer.kind);
    require(kind < counts.size() && is_index(address.buffer.index, counts[kind]), "a step uses a buffer that it lacks");
    check(address.byte_offset);
  }

  void check(const TensorMap& map) const {
    require(plan_.target.kind == DeviceKind::Cuda, "only a GPU takes tensor maps");
    check(map.base);
    check_tensor(map.dtype, map.extents, map.byte_strides, 1);
    require(map.extents.size() <= kMaxTensorMapRank, "a tensor map has more than 5 axes");
    require(map.windows.empty() || map.windows.size() + 2 == map.extents.size(),
            "a tensor map needs windows for each axis but its first and last, or for none");
    require(map.box.size() == map.extents.size() - map.windows.size() &&
                std::ranges::all_of(map.box, [](int extent) { return extent >= 1 && extent <= kMaxBox; }),
            "a tensor map's box needs an extent from 1 to 256 for each axis");
    require(std::ranges::count(std::array{0, 32, 64, 128}, map.swizzle_bytes) == 1,
            "a swizzle is not 0, 32, 64 or 128");
    require(!map.rounds_to_tf32 || map.dtype == DType::F32, "only float32 rounds to TF32");
  }

  void check(const Launch& launch) const {
    require(is_index(launch.kernel, plan_.kernels.size()), "a step launches a kernel that it lacks");
    require(std::ranges::min(launch.block) >= 1 && launch.cluster >= 1, "a block or a cluster is empty");
    check_each(launch.grid);
    check(launch.shared_bytes);
    check_each(launch.arguments);
  }

  void check(const HostContraction& product) const {
    require(plan_.target.kind == DeviceKind::Cpu, "only the CPU runs host products");
    const size_t rank = product.left.shape.size();
    const auto* filters = product.result.shape.size() > rank ? &product.result : &product.right;
    for (const auto* operand : {&product.left, &product.right, &product.result}) {
      check(operand->base);
      check_tensor(operand->dtype, operand->shape, operand->strides);
      const size_t groups = operand == filters && !product.slides.empty() ? 1 : 0;
      require(rank >= 2 && operand->shape.size() == rank + groups, "a product's operands need one rank, of 2 or more");
      require(product.slides.empty() || operand->dtype == DType::F32, "a convolution needs float32");
    }
    require(product.slides.empty() || product.slides.size() + 2 == rank,
            "a convolution needs a slide for each spatial axis");
  }

  const Plan& plan_;
};

}  // namespace

void validate(const Plan& plan) { Validator(plan).check_plan(); }

}  // namespace burnish
