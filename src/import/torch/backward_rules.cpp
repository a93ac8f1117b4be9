// The operators of a backward pass that PyTorch cannot decompose. Each is the derivative of its forward rule.
#include "graph/derivative.hpp"
#include "import/torch/rules.hpp"

namespace burnish::fx {
namespace {

/// A graph of its own for one call. There its tensors are independent, even where the model passes one of them twice.
class Apart {
 public:
  explicit Apart(Graph& model) : model_(model) {
    for (const Symbol& symbol : model.symbols()) graph.add_symbol(symbol);
  }

  Value take(Value x) {
    originals_.push_back(x);
    return graph.add_input({"", x.dtype(), x.shape()});
  }

  /// The same computations in the model's graph.
  Values put_back(const Values& results) {
    for (const Guard& guard : graph.requirements()) model_.require(guard.expr, guard.reason);
    Values copies;
    for (NodeId id = 0; id < graph.size(); ++id) {
      Values operands;
      for (const NodeId operand : graph[id].operands) operands.push_back(copies[operand]);
      const auto* input = graph[id].as<node::Input>();
      copies.push_back(input ? originals_[input->position] : copy_node(model_, graph[id], operands));
    }
    Values found;
    for (const Value& result : results) found.push_back(copies[result.id]);
    return found;
  }

  Graph graph;

 private:
  Graph& model_;
  Values originals_;
};

/// The gradients of the arguments that `sources` name, in the order of the call's results. A backward operator takes
/// the gradient first, and then its forward operator's arguments, but for tensors that no gradient depends on.
Values differentiated(const Call& c, std::string_view name, std::initializer_list<const char*> sources) {
  Apart apart(c.graph);
  const Value gradient = apart.take(c.self());
  Call forward{apart.graph, c.tf32, {c.arguments.begin() + 1, c.arguments.end()}};
  forward.results = {TensorSpec{"", gradient.dtype(), gradient.shape()}};
  for (auto& [parameter, argument] : forward.arguments) {
    if (auto* tensor = std::get_if<TensorArgument>(&argument.value)) tensor->value = apart.take(tensor->value);
  }

  Values variables;
  for (size_t position = 0; const char* source : sources) {
    if (c.uses_result(position) && !forward.has(source)) {
      const TensorSpec& spec = *c.results[position];
      const Value zeros = apart.take(literal(c.graph, 0.0, spec.dtype, spec.shape));
      forward.arguments.insert(position == 0 ? forward.arguments.begin() : forward.arguments.end(),
                               {source, {TensorArgument{zeros}}});
    }
    if (c.uses_result(position++)) variables.push_back(forward.tensor(source));
  }
  const Value result = import_call(name, forward).at(0);
  const Seed seed{result, reshape(cast(gradient, result.dtype()), result.shape())};
  Values values = apart.put_back(gradients({&seed, 1}, variables));
  for (size_t position = 0; position < sources.size(); ++position) {
    if (!c.uses_result(position)) values.insert(values.begin() + position, Value{});
  }
  return values;
}

/// An adaptive pool's backward operator leaves its size to be read from the gradient.
Values adaptive_pool_gradient(Call c, std::string_view name, int rank) {
  Argument::List sizes;
  for (int axis = -rank; axis < 0; ++axis) sizes.push_back({c.self().extent(axis)});
  c.arguments.emplace_back("output_size", Argument{std::move(sizes)});
  return differentiated(c, name, {"self"});
}

#define OF_SELF(forward) \
  {forward "_backward.default", [](const Call& c) { return differentiated(c, "aten." forward, {"self"}); }}
#define OF_ADAPTIVE_POOL(forward, rank) \
  {forward "_backward.default", [](const Call& c) { return adaptive_pool_gradient(c, "aten." forward, rank); }}

const Rule kRules[] = {
    {"convolution_backward.default",
     [](const Call& c) { return differentiated(c, "aten.convolution", {"input", "weight", "bias"}); }},
    {"_scaled_dot_product_flash_attention_backward _scaled_dot_product_flash_attention_for_cpu_backward "
     "_scaled_dot_product_efficient_attention_backward _scaled_dot_product_cudnn_attention_backward",
     [](const Call& c) {
       return differentiated(c, "aten._scaled_dot_product_efficient_attention", {"query", "key", "value", "attn_bias"});
     }},
    OF_SELF("max_pool2d_with_indices"),
    OF_SELF("max_pool3d_with_indices"),
    OF_SELF("avg_pool2d"),
    OF_SELF("avg_pool3d"),
    OF_SELF("replication_pad1d"),
    OF_SELF("replication_pad2d"),
    OF_SELF("replication_pad3d"),
    OF_ADAPTIVE_POOL("adaptive_max_pool2d", 2),
    OF_ADAPTIVE_POOL("adaptive_max_pool3d", 3),
    OF_ADAPTIVE_POOL("_adaptive_avg_pool2d", 2),
    OF_ADAPTIVE_POOL("_adaptive_avg_pool3d", 3),
};

#undef OF_SELF
#undef OF_ADAPTIVE_POOL

}  // namespace

std::span<const Rule> backward_rules() { return kRules; }

}  // namespace burnish::fx
