#pragma once

#include "base/error.hpp"
#include "graph/ops/ops.hpp"
#include "import/torch/call.hpp"

namespace burnish::fx {

using Values = std::vector<Value>;

/// How to import some ATen operators. A result is cast to the type that PyTorch recorded, and gains or loses axes of
/// extent 1 to match the recorded shape, so a rule need do neither.
struct Rule {
  using Single = Value (*)(const Call&);
  using Several = Values (*)(const Call&);
  std::string_view operators;  // with spaces between: "max.dim" is one overload, and "max" all the others
  std::variant<Single, Several> import;
};

std::span<const Rule> elementwise_rules();
std::span<const Rule> layout_rules();
std::span<const Rule> reduction_rules();
std::span<const Rule> layer_rules();
std::span<const Rule> attention_rules();
std::span<const Rule> recurrent_rules();
std::span<const Rule> random_rules();
std::span<const Rule> backward_rules();

/// Runs the rule of an operator such as "aten.add.Tensor", which must have one.
Values import_call(std::string_view name, const Call& call);

}  // namespace burnish::fx
