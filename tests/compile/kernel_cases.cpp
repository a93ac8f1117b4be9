#include "compile/kernel_cases.hpp"

#include "graph/ops/ops.hpp"

namespace burnish {
namespace {

using namespace ops;
constexpr DType bf16 = DType::BF16, f16 = DType::F16, f32 = DType::F32;

struct Inputs {
  Graph& graph;
  Value operator()(DType dtype, Shape shape, Shape strides = {}) const {
    return graph.add_input({"x", dtype, std::move(shape), std::move(strides)});
  }
  Expr size(int64_t hint) const { return graph.add_symbol({"size", hint}); }
};

Value product(Inputs in, DType dtype, int m, int n, int k, bool a_by_rows, bool b_by_rows, bool tf32 = false) {
  const Value a = in(dtype, {m, k}, a_by_rows ? Shape{k, 1} : Shape{1, m});
  return matmul(a, in(dtype, {k, n}, b_by_rows ? Shape{n, 1} : Shape{1, k}), tf32);
}

Value heads(Value x) { return transpose(reshape(x, {2, 72, 3, 32}), 1, 2); }

Value attended(Inputs in, DType dtype, const Shape& queries, const Shape& keys, const AttentionOptions& options) {
  const Value q = in(dtype, queries);
  const Value k = in(dtype, keys);
  return attention(q, k, in(dtype, keys), options).output;
}

const Slide kSame{.before = 1, .after = 1};

/// With a bias, and as many outputs as the weight implies.
Value convolved(Inputs in, DType dtype, const Shape& input, const Shape& weight, const Convolution& options,
                bool transposed = false, const Shape& strides = {}) {
  const Value x = in(dtype, input, strides);
  const Value w = in(dtype, weight);
  const Value bias = in(dtype, {transposed ? weight[1] * options.groups : weight[0]});
  return transposed ? transposed_convolution(x, w, bias, options) : convolution(x, w, bias, options);
}

/// Deep enough to be turned channels-last, and to repack its filters on the side stream.
Value residual_network(Inputs in) {
  const auto layer = [&](Value x, int filters, int taps, int stride = 1, int groups = 1) {
    const Slide slide{stride, 1, taps / 2, taps / 2};
    const Value w = in(bf16, {filters, x.extent(1) / groups, taps, taps});
    return tanh(convolution(x, w, in(bf16, {filters}), {{slide, slide}, groups}) * (0.1 / taps));
  };
  Value x = layer(in(bf16, {2, 3, 12, 10}), 32, 3);
  x = x + layer(layer(x, 40, 3), 32, 1);
  x = layer(x, 72, 1, 2) + layer(layer(layer(x, 32, 3, 1, 32), 32, 3, 2), 72, 3);
  return layer(x, 16, 3);
}

Value halved(Value x) { return max_pool(x, {Shape(x.rank() - 2, 2), std::vector<Slide>(x.rank() - 2, {2})}).values; }

// clang-format off
const std::vector<std::pair<std::string, Value (*)(Inputs)>> kCases = {
    {"map_ragged", [](Inputs in) { return gelu(in(bf16, {37, 1001})); }},
    {"map_quick_forms", [](Inputs in) { const Value x = in(f16, {64, 64}); return elu(x) + softplus(x) * sigmoid(x); }},
    {"map_broadcast", [](Inputs in) { const Value x = in(f32, {4, 6, 49}); return x * in(f32, {6, 1}); }},
    {"map_transposing", [](Inputs in) { return relu(transpose(in(bf16, {3, 64, 96}), 1, 2)); }},
    {"map_integers", [](Inputs in) { const Value x = in(DType::I8, {999}); return less(x * x, x); }},
    {"map_concat_pad", [](Inputs in) { const Value x = in(bf16, {8, 24}); return pad(concat({x, exp(x), in(bf16, {8, 5})}, 1), {1, 0}, {1, 3}, 2.0); }},
    {"map_mirrored", [](Inputs in) { Value x = in(f32, {4, 24, 24}); for (const int axis : {1, 2}) x = concat({slice(x, axis, 3, 3, -1), x, slice(x, axis, 22, 3, -1)}, axis); return x; }},
    {"map_symbolic", [](Inputs in) { const Value x = in(bf16, {in.size(5), 64}); return x + in(bf16, {64}); }},
    {"embedding_norm", [](Inputs in) { const Value table = in(bf16, {11, 384}); return layer_norm(embedding(table, in(DType::I64, {2, 9})), 2, {in(bf16, {384})}, 1e-5).output; }},
    {"gather_elements", [](Inputs in) { const Value x = in(f32, {7, 13}); return gather(x, 1, in(DType::I64, {7, 20})); }},
    {"scatter_sums", [](Inputs in) { const Value x = in(f32, {3, 11, 200}); const Value index = in(DType::I64, {3, 40, 200}); return put_along(x, 1, index, relu(in(f32, {3, 40, 200})), Update::Add); }},
    {"scatter_rows_of_halves", [](Inputs in) { const Value x = in(bf16, {11, 72}); const Expr rows = in.size(50); const Value index = in(DType::I64, {rows}); return index_put(x, {index}, in(bf16, {rows, 72}), Update::Add); }},
    {"scatter_integers", [](Inputs in) { const Value x = in(DType::I32, {11}); const Value index = in(DType::I64, {300}); return index_put(x, {index}, in(DType::I32, {300}), Update::Add); }},
    {"scatter_last_stays", [](Inputs in) { const Value x = in(f16, {2, 13, 9}); const Value index = in(DType::I64, {20}); return index_put(x, {std::nullopt, index}, in(f16, {2, 20, 9}), Update::Assign); }},
    {"softmax_short", [](Inputs in) { return softmax(in(bf16, {301, 24}), 1); }},
    {"softmax_odd", [](Inputs in) { return softmax(in(bf16, {19, 1531}), 1); }},
    {"softmax_cluster", [](Inputs in) { return log_softmax(in(bf16, {3, 30001}), 1); }},
    {"softmax_strided", [](Inputs in) { return softmax(in(f16, {3, 50, 72}), 1); }},
    {"softmax_symbolic", [](Inputs in) { return softmax(in(f32, {in.size(7), in.size(200)}), 1); }},
    {"group_norm", [](Inputs in) { const Value x = in(bf16, {2, 12, 6, 8}); return group_norm(x, 3, {in(bf16, {12})}, 1e-5).output; }},
    {"group_norm_odd_planes", [](Inputs in) { const Value x = in(bf16, {2, 6, 31, 29}); return group_norm(x * in(bf16, {6, 1, 1}), 2, {in(bf16, {6})}, 1e-5).output; }},
    {"map_odd_planes", [](Inputs in) { const Value x = in(f16, {2, 3, 1001}); return tanh(x + in(f16, {3, 1})); }},
    {"norm_then_pool", [](Inputs in) { return halved(group_norm(in(bf16, {2, 8, 6, 8}), 2, {}, 1e-5).output); }},
    {"pool_large_windows", [](Inputs in) { return average_pool(in(bf16, {3, 40, 48}), {{9, 9}, {{9, 1, 2, 2}, {7}}}, false); }},
    {"scan_backwards", [](Inputs in) { return flip(scan(ScalarOp::Add, flip(in(bf16, {5, 1024}), {1}), 1), {1}); }},
    {"batch_norm", [](Inputs in) { return batch_norm(in(f32, {5, 6, 7, 7}), {}, 1e-5).output; }},
    {"sum_of_all", [](Inputs in) { return sum(in(f32, {1500, 1501}), {0, 1}); }},
    {"sibling_norms", [](Inputs in) { const Value x = in(bf16, {9, 300}); return mean(vector_norm(x, {1}, 2) - vector_norm(x - in(bf16, {9, 300}), {1}, 2), {0}); }},
    {"sum_of_columns", [](Inputs in) { return mean(in(bf16, {700, 264}), {0}); }},
    {"argmax", [](Inputs in) { return argmax(in(bf16, {33, 700}), 1); }},
    {"argmin_of_ties", [](Inputs in) { return argmin(map(ScalarOp::Round, {in(f32, {3, 40000})}), 1, Tie::Last) + argmax(relu(-abs(in(f16, {3, 9}))), 1); }},
    {"argmax_of_nan", [](Inputs in) { return argmax(sqrt(in(bf16, {50, 33}) + 2.0), 0); }},
    {"max_pool", [](Inputs in) { return max_pool(in(bf16, {2, 3, 17, 17}), {{3, 3}, {{2, 1, 1, 1}, {2, 1, 1, 1}}}).values; }},
    {"scan_rows", [](Inputs in) { return scan(ScalarOp::Add, in(f32, {5, 5000}), 1); }},
    {"scan_columns", [](Inputs in) { return scan(ScalarOp::Max, in(bf16, {70, 40}), 0); }},
    {"matrix_vector", [](Inputs in) { return product(in, bf16, 90, 1, 2048, true, true); }},
    {"product_nn", [](Inputs in) { return product(in, bf16, 264, 328, 200, true, true); }},
    {"product_nt", [](Inputs in) { return product(in, f16, 256, 256, 512, true, false); }},
    {"product_tn", [](Inputs in) { return product(in, bf16, 200, 136, 75, false, true); }},
    {"product_odd", [](Inputs in) { return product(in, bf16, 131, 77, 301, true, true); }},
    {"product_odd_rows", [](Inputs in) { return product(in, f16, 70, 555, 64, true, false); }},
    {"product_deep", [](Inputs in) { return product(in, bf16, 40, 50, 8192, false, false); }},
    {"product_many_tiles", [](Inputs in) { const Value a = in(bf16, {700, 8, 200}); return matmul(a, in(bf16, {700, 200, 16})); }},
    {"product_float32", [](Inputs in) { return product(in, f32, 136, 200, 300, true, true); }},
    {"product_tf32", [](Inputs in) { return product(in, f32, 136, 96, 160, true, true, true); }},
    {"product_triangle", [](Inputs in) { return upper_triangle(product(in, bf16, 192, 192, 64, true, true)); }},
    {"product_symbolic", [](Inputs in) { const Value x = in(bf16, {in.size(50), 128}); const Value w = in(bf16, {96, 128}); return gelu(linear(x, w, in(bf16, {96}))); }},
    {"attention", [](Inputs in) { const Value x = heads(in(bf16, {2, 72, 96})); return matmul(reshape(transpose(attention(x, x, x).output, 1, 2), {144, 96}), in(bf16, {96, 8})); }},
    {"attention_causal", [](Inputs in) { return attended(in, bf16, {2, 25, 300, 16}, {2, 5, 300, 16}, {.is_causal = true}); }},
    {"attention_causal_in_threes", [](Inputs in) { return attended(in, f16, {1, 66, 440, 8}, {1, 2, 440, 8}, {.is_causal = true}); }},
    {"attention_masked", [](Inputs in) { const Value mask = less(in(f32, {2, 1, 70, 1}) + in(f32, {2, 1, 70, 201}) * 0.3, 1.0); return attended(in, f16, {2, 2, 70, 72}, {2, 2, 201, 72}, {.mask = mask}); }},
    {"attention_biased", [](Inputs in) { return attended(in, bf16, {1, 2, 50, 20}, {1, 2, 390, 20}, {.mask = in(bf16, {2, 50, 390}), .scale = 2.0, .soft_cap = 20}); }},
    {"attention_windowed", [](Inputs in) { const Index at = axis_variables(Shape{600, 600}); const Value lag = iota(in.graph, at[0] - at[1], {600, 600}); return attended(in, bf16, {1, 1, 600, 32}, {1, 1, 600, 32}, {.mask = logical_and(greater_equal(lag, 0), less(lag, 150))}); }},
    {"attention_decoding", [](Inputs in) { return attended(in, bf16, {2, 8, 1, 128}, {2, 2, in.size(3000), 128}, {.scale = 0.5}); }},
    {"attention_of_padding", [](Inputs in) { const Value bias = where(less(in(f32, {40, 1}), 0.0), full_like(in(f32, {40, 1}), -1e30), 0.0); const Expr features = in.size(24); return attended(in, bf16, {1, 1, 40, features}, {1, 1, 520, features}, {.mask = bias}); }},
    {"attention_by_hand", [](Inputs in) { const Value q = transpose(in(f16, {3, 256, 40}), 1, 2); const Value scores = matmul(q, in(f16, {3, 256, 136})) * 0.1; return matmul(softmax(scores, -1), transpose(in(f16, {3, 200, 136}), 1, 2)); }},
    {"convolution", [](Inputs in) { const Value x = in(bf16, {2, 8, 12, 12}); const Value w = in(bf16, {24, 8, 3, 3}); return relu(convolution(x, w, in(bf16, {24}), {{kSame, kSame}})); }},
    {"convolution_tf32", [](Inputs in) { const Value x = in(f32, {2, 6, 31}); return convolution(x, in(f32, {10, 3, 5}), {}, {{Slide{}}, 2, true}); }},
    {"convolution_transposed", [](Inputs in) { const Value x = in(f32, {1, 4, 7, 7}); return transposed_convolution(x, in(f32, {4, 6, 3, 3}), {}, {{{2}, {2}}}); }},
    {"convolution_deep", [](Inputs in) { return convolved(in, bf16, {3, 136, 6, 7}, {72, 136, 3, 3}, {{kSame, kSame}}); }},
    {"convolution_many_tiles", [](Inputs in) { return convolved(in, f16, {in.size(150), 2, 700}, {4, 2, 2}, {{Slide{}}}); }},
    {"convolution_strided", [](Inputs in) { return convolved(in, bf16, {2, 3, 40, 38}, {20, 3, 7, 5}, {{{4, 1, 2, 2}, {3, 2, 1, 1}}}); }},
    {"convolution_channels_last", [](Inputs in) { return permute(convolved(in, bf16, {2, 16, 9, 10}, {16, 16, 3, 3}, {{kSame, {}}}, false, {1440, 1, 160, 16}), {0, 2, 3, 1}); }},
    {"convolution_phases", [](Inputs in) { return gelu(convolved(in, bf16, {2, 16, 3, 4, 8}, {16, 6, 3, 3, 3}, {{{2, 1, 1, 1}, {2, 1, 1, 0}, {3, 2, 1, 1}}, 2}, true)); }},
    {"convolution_residual", [](Inputs in) { const Value y = convolved(in, bf16, {2, 8, 8, 8}, {8, 12, 4, 4}, {{{2, 1, 1, 1}, {2, 1, 1, 1}}}, true); return relu(y + in(bf16, y.shape())); }},
    {"convolution_pool", [](Inputs in) { return sigmoid(halved(convolved(in, bf16, {2, 3, 7, 13, 20}, {16, 3, 3, 3, 3}, {{{}, {}, {}}}))); }},
    {"convolution_tf32_pool", [](Inputs in) { return halved(convolved(in, f32, {2, 8, 14, 18}, {16, 8, 3, 3}, {{{}, {}}, 1, true})); }},
    {"convolution_softmax", [](Inputs in) { return softmax(convolved(in, f16, {2, 8, 9, 14}, {10, 8, 3, 3}, {{{}, {}}}) * 0.1, 1); }},
    {"convolution_wide", [](Inputs in) { return convolved(in, bf16, {40, 8, 2, 1027}, {8, 8, 2, 2}, {{{}, {}}}); }},
    {"windows_of_small_planes", [](Inputs in) { return relu(convolved(in, bf16, {5, 136, 7, 6}, {72, 136, 3, 2}, {{kSame, {1, 2, 0, 1}}})); }},
    {"windows_tf32", [](Inputs in) { return convolved(in, f32, {in.size(3), 128, 3, 5, 6}, {24, 128, 2, 1, 3}, {{{}, {2}, kSame}, 1, true}); }},
    {"windows_of_a_network", [](Inputs in) { return residual_network(in); }},
    {"join_of_joins", [](Inputs in) { std::vector<Value> parts = {tanh(in(bf16, {2, 8, 16}))}; for (int i = 0; i < 10; ++i) parts.push_back(tanh(mean(concat(parts, 1), {1}) + parts.back())); return concat(parts, 1); }},
    {"join_of_convolutions", [](Inputs in) { const Value left = relu(convolved(in, bf16, {3, 8, 9, 8}, {10, 8, 3, 3}, {{kSame, kSame}})); const Value both = concat({left, halved(in(bf16, {3, 6, 18, 16}))}, 1); return convolution(both, in(bf16, {8, 16, 3, 3}), {}, {{{}, {}}}); }},
    {"join_along_rows", [](Inputs in) { const Value left = convolved(in, f16, {2, 8, 6, 10}, {8, 8, 3, 3}, {{{}, {}}}); return concat({left, softmax(in(f16, {2, 8, 4, 13}), 3)}, 3); }},
    {"join_of_steps", [](Inputs in) { const Value x = in(bf16, {10, in.size(9), 32}); const Value w = in(bf16, {32, 32}) * 0.1; std::vector<Value> states = {tanh(select(x, 0, 0))}; for (int t = 1; t < 10; ++t) states.push_back(tanh(matmul(states.back(), w) + select(x, 0, t))); return stack(states, 1); }},
    {"shuffles", [](Inputs in) { Value x = in(f32, {2, 116, 3}); for (int i = 0; i < 12; ++i) x = reshape(transpose(reshape(concat({slice(x, 1, 0, 58), softmax(slice(x, 1, 58, 58), 1)}, 1), {2, 2, 58, 3}), 1, 2), x.shape()); return x; }},
    {"depthwise", [](Inputs in) { return convolved(in, bf16, {2, 6, 9, 32}, {6, 1, 3, 3}, {{kSame, {}}, 6}); }},
    {"pool_in_runs", [](Inputs in) { return average_pool(in(bf16, {300, 1, 1024}), {{4}, {{1, 1, 2, 2}}}, false); }},
};
// clang-format on

}  // namespace

std::vector<KernelCase> kernel_cases() {
  std::vector<KernelCase> cases;
  for (const auto& [name, build] : kCases) {
    Graph graph;
    graph.add_output("y", build({graph}));
    cases.push_back({name, std::move(graph)});
  }
  return cases;
}

}  // namespace burnish
