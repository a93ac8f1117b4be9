#include "graph/derivative.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <source_location>

#include "graph/convolution_form.hpp"
#include "graph/interpreter.hpp"
#include "graph/operators.hpp"
#include "graph/ops/ops.hpp"

namespace burnish {
namespace {

using namespace ops;
using Values = std::vector<Value>;
using Function = std::function<Value(const Values&)>;

/// Inputs for `shapes` and then for the result's gradient. Outputs: the result, and the inputs' gradients.
Graph differentiated(const std::vector<Shape>& shapes, const Function& function) {
  Graph graph;
  graph.add_symbol({"n", 6});
  Values inputs;
  for (const Shape& shape : shapes) inputs.push_back(graph.add_input({"x", DType::F64, shape}));
  const Value result = function(inputs);
  const Seed seed{result, graph.add_input({"seed", DType::F64, result.shape()})};
  graph.add_output("y", result);
  for (const Value& gradient : gradients({&seed, 1}, inputs)) graph.add_output("dx", gradient);
  return graph;
}

/// Compares each input's gradient with central differences along a random direction.
void check(const std::vector<Shape>& shapes, const Function& function, double low = -1, double high = 1,
           std::source_location where = std::source_location::current()) {
  const testing::ScopedTrace trace(where.file_name(), static_cast<int>(where.line()), "case");
  const Graph graph = differentiated(shapes, function);
  std::mt19937 random(1);
  const auto draw = [&](const Shape& shape) {
    const HostTensor tensor = HostTensor::zeros(DType::F64, evaluate(shape, hints_of(graph.symbols())));
    for (int64_t i = 0; i < tensor.count(); ++i) tensor.set(i, std::uniform_real_distribution(low, high)(random));
    return tensor;
  };
  const auto dot = [](const HostTensor& a, const HostTensor& b) {
    EXPECT_EQ(a.shape, b.shape);
    double sum = 0;
    for (int64_t i = 0; i < a.count(); ++i) sum += to_real(a.get(i)) * to_real(b.get(i));
    return sum;
  };
  std::vector<HostTensor> inputs;
  for (const TensorSpec& spec : graph.inputs()) inputs.push_back(draw(spec.shape));
  const std::vector<HostTensor> outputs = interpret(graph, inputs);
  for (size_t input = 0; input < shapes.size(); ++input) {
    const HostTensor direction = draw(shapes[input]);
    const auto loss_at = [&](double step) {
      std::vector<HostTensor> moved = inputs;
      moved[input] = draw(shapes[input]);
      for (int64_t i = 0; i < direction.count(); ++i) {
        moved[input].set(i, to_real(inputs[input].get(i)) + step * to_real(direction.get(i)));
      }
      return dot(interpret(graph, moved)[0], inputs.back());
    };
    const double expected = (loss_at(1e-6) - loss_at(-1e-6)) / 2e-6;
    EXPECT_NEAR(dot(outputs[1 + input], direction), expected, 1e-6 * (1 + std::abs(expected))) << "input " << input;
  }
}

std::vector<double> gradient_at(const std::vector<double>& x, const Function& function) {
  const Graph graph = differentiated({{std::ssize(x)}}, function);
  const std::vector inputs = {HostTensor::zeros(DType::F64, {std::ssize(x)}),
                              HostTensor::zeros(DType::F64, evaluate(graph.inputs()[1].shape, {}))};
  for (int64_t i = 0; i < inputs[0].count(); ++i) inputs[0].set(i, x[i]);
  for (int64_t i = 0; i < inputs[1].count(); ++i) inputs[1].set(i, 1.0);
  const HostTensor found = interpret(graph, inputs)[1];
  std::vector<double> gradient;
  gradient.reserve(found.count());
  for (int64_t i = 0; i < found.count(); ++i) gradient.push_back(to_real(found.get(i)));
  return gradient;
}

#define F(...) [&](const Values& x) { return __VA_ARGS__; }

const Expr kN = Expr::symbol(0);

TEST(Derivative, OfEveryScalarOperation) {
  for (const ScalarOpInfo& info : scalar_ops()) {
    if (info.real == nullptr || info.op == ScalarOp::Cast || info.arity == 3 || is_comparison(info.op)) continue;
    SCOPED_TRACE(info.name);
    const double shift = info.op == ScalarOp::Acosh ? 1 : 0;
    check(std::vector<Shape>(info.arity, {9}), F(map(info.op, x)), shift + 0.1, shift + 0.9);
  }
  check({{9}, {9}}, F(where(less(x[0], x[1]), abs(x[0]), x[1] * x[1])));
}

TEST(Derivative, OfFolds) {
  for (const ScalarOp op : {ScalarOp::Add, ScalarOp::Mul, ScalarOp::Min, ScalarOp::Max}) {
    check({{3, kN, 2}}, F(reduce(op, x[0], {0, 2})));
    check({{3, kN, 2}}, F(scan(op, x[0], 1)));
  }
}

TEST(Derivative, OfViews) {
  check({{2, kN, 4}}, F(permute(x[0], {2, 0, 1})));
  check({{4, 6}}, F(reshape(x[0], {3, 8})));
  check({{2, kN, 4}}, F(reshape(x[0], {kN * 2, 2, 1, 2})));
  check({{3, 1}, {}}, F(broadcast_to(x[0], {kN, 3, 4}) * x[1]));
  check({{9, kN}}, F(slice(slice(x[0], 0, 7, 3, -3), 1, 1, kN - 2)));
  check({{4, 3}}, F(select(x[0], 0, 2)));
  check({{4, kN}}, F(pad(x[0], {1, -1}, {2, 3}, 5.0)));
  check({{2, 3}, {kN, 3}, {1, 3}}, F(concat({x[0], x[1], x[2], x[0]}, 0)));
  check({{3, 4}}, F(repeat_each(tile(x[0], {2, 1}), 1, 3)));
  check({{5, 4}}, F(roll(lower_triangle(x[0]), 0, 2)));
  check({{4, 4}}, F(view(x[0], {4}, {Expr::variable(0, 4), Expr::variable(0, 4)})));
  check({{5, 4}}, F(pad_border(x[0], {2, 1}, {1, 3}, Border::Reflect)));
  const Expr i = Expr::variable(0, 7);
  check({{3}, {7}}, F(view(x, {7}, {{{i - 2}, {i - 2, 4 - i}}, {{i}, {}}})));
}

TEST(Derivative, OfPaddingByOneReflectionIsNoScatter) {
  const Function padded = F(pad_border(x[0], {0, 3, 0}, {0, 1, 2}, Border::Reflect));
  check({{kN, 4, 3}}, padded);
  check({{3}}, F(pad_border(x[0], {3}, {1}, Border::Reflect)));
  check({{4}}, F(pad_border(x[0], {1}, {5}, Border::Reflect)));
  EXPECT_EQ(differentiated({{kN, 4, 3}}, padded).text().find("scatter"), std::string::npos);
}

TEST(Derivative, OfIndexing) {
  const auto places = [](Value x) { return iota(*x.graph, Expr::variable(0, 7) * 3 % 4, {7}); };
  check({{5, 3}}, F(embedding(x[0], places(x[0]))));
  check({{5}, {7}}, F(scatter(ScalarOp::Add, x[0], 0, places(x[0]), x[1])));
}

TEST(Derivative, OfLayers) {
  check({{2, kN, 4}, {3, 4}, {3}}, F(gelu(linear(x[0], x[1], x[2]))));
  check({{2, 1, 3, 4}, {5, 4, 2}}, F(matmul(x[0], x[1])));
  check({{4}, {4}}, F(matmul(x[0], x[1])));
  check({{3, 5}, {5}, {5}}, F(layer_norm(x[0], -1, {x[1], x[2]}, 1e-5).output));
  check({{3, 2, 4}, {2}}, F(batch_norm(x[0], {x[1], {}}, 1e-5).output));
  check({{1, 4, kN, 3}, {1, 2, kN, 3}, {1, 2, kN, 2}}, F(attention(x[0], x[1], x[2], {.is_causal = true}).output));
  check({{2, 7, kN}}, F(max_pool(x[0], {{3, 2}, {{2, 1, 1, 1}, {2}}}).values));
  check({{2, 7, 6}}, F(average_pool(x[0], {{3, 2}, {{2, 1, 1, 1}, {2}}, true}, false)));
  check({{2, 7, 6}}, F(adaptive_average_pool(x[0], {3, 2})));
}

TEST(Derivative, OfProductsOfSlicesAndOfBatchedWindows) {
  const auto heads = [](Value fused, int64_t first) {
    return transpose(reshape(slice(fused, 1, first, 8), {kN, 2, 4}), 0, 1);
  };
  const Function scores = F(contract(heads(x[0], 0), heads(x[0], 8), {1}));
  check({{kN, 24}}, scores);
  const Graph graph = differentiated({{kN, 24}}, scores);
  for (NodeId id = 0; id < graph.size(); ++id) {
    EXPECT_TRUE(!graph[id].is<node::Contract>() || graph[id].shape[0] == 2);
  }

  const Index at = axis_variables(Shape{5, 2, 3});
  check({{7, 2}, {5, 4, 3}}, F(contract(view(x[0], {5, 2, 3}, {at[0] + at[2], at[1]}), x[1], {1})));
}

TEST(Derivative, OfConvolutions) {
  for (const int64_t groups : {1, 2, 4}) {
    for (const Slide& slide : {Slide{1, 1, 1, 1}, Slide{2, 1, 1, 0}, Slide{2, 2, 3, 2}, Slide{3, 1, 0, 0}}) {
      for (const int64_t taps : {1, 3}) {
        const Convolution options{{slide, {2, 1, 1, 1}}, groups};
        // With constant sizes the gradients are convolutions, and otherwise any contraction's.
        for (const Shape& image : {Shape{2, 4, 8, kN}, Shape{2, 4, 8, 5}}) {
          check({image, {8, 4 / groups, taps, 2}, {8}}, F(convolution(x[0], x[1], x[2], options)));
          check({image, {4, 2, taps, 3}}, F(transposed_convolution(x[0], x[1], {}, options)));
        }
      }
    }
  }
}

TEST(Derivative, OfAConvolutionStoresNothingAsLargeAsItsWindows) {
  for (const auto convolve : {convolution, transposed_convolution}) {
    const Graph graph =
        differentiated({{2, 8, 16, 16}, {8, 4, 3, 3}}, F(convolve(x[0], x[1], {}, {{{2, 1, 1, 1}, {2, 1, 1, 1}}, 2})));
    const int64_t largest = std::max<int64_t>(2 * 8 * 16 * 16, product(graph.outputs()[0].spec.shape).offset());
    int contractions = 0;
    for (NodeId id = 0; id < graph.size(); ++id) {
      contractions += graph[id].is<node::Contract>() ? 1 : 0;
      EXPECT_TRUE(!graph[id].is<node::Contract>() || match_convolution(graph, id) || match_filter_gradient(graph, id));
      EXPECT_FALSE((graph[id].is<node::Scatter, node::Reduce>()));
      EXPECT_TRUE(graph[id].is<node::View>() || product(graph[id].shape).offset() <= largest);
    }
    EXPECT_EQ(contractions, 3);
  }
}

TEST(Derivative, OfBatchNormFoldsTwice) {
  const Function normalized = F(batch_norm(x[0], {x[1], x[2]}, 1e-5).output);
  check({{kN, 3, 4}, {3}, {3}}, normalized);
  check({{2, 4, kN}, {4}}, F(group_norm(x[0], 2, {x[1], {}}, 1e-5).output));
  const Graph graph = differentiated({{kN, 3, 4}, {3}, {3}}, normalized);
  int folds = 0;
  for (NodeId id = graph.outputs()[0].node; id < graph.size(); ++id) folds += graph[id].is<node::Reduce>() ? 1 : 0;
  EXPECT_EQ(folds, 2);
}

TEST(Derivative, AtTiesZerosAndOverflows) {
  using List = std::vector<double>;
  EXPECT_EQ(gradient_at({-1, 0, 1}, F(relu(x[0]))), (List{0, 0, 1}));
  EXPECT_EQ(gradient_at({2, 1, 2}, F(amax(x[0], {0}))), (List{0.5, 0, 0.5}));
  EXPECT_EQ(gradient_at({2, 2, 1, 3}, F(max_pool(x[0], {{2}, {{2}}}).values)), (List{1, 0, 0, 1}));
  EXPECT_EQ(gradient_at({2, 0, 3}, F(prod(x[0], {0}))), (List{0, 6, 0}));
  EXPECT_EQ(gradient_at({2, 0, 3, 0}, F(scan(ScalarOp::Mul, x[0], 0))), (List{1, 8, 0, 0}));
  EXPECT_EQ(gradient_at({-1000, 0, 1000}, F(sigmoid(x[0]))), (List{0, 0.25, 0}));
  EXPECT_EQ(gradient_at({0}, F(log_sigmoid(x[0]))), (List{0.5}));
}

TEST(Derivative, MarksEachPassOfALayer) {
  Graph graph;
  const Values sources = {graph.add_input({"x", DType::BF16, {2, 4}}), graph.add_weight("w", DType::BF16, {3, 4})};
  Seed seed{{}, graph.add_input({"seed", DType::BF16, {2, 3}})};
  {
    const Graph::Scope scope(graph, "", "dense");
    seed.result = linear(sources[0], sources[1], {});
  }
  graph.add_output("y", seed.result);
  for (const Value& gradient : gradients({&seed, 1}, sources)) graph.add_output("d", gradient);
  std::vector<Pass> passes;
  for (const Operator& op : operators_of(graph)) {
    passes.push_back(op.tag->pass);
    EXPECT_EQ(op.tag->layer, "dense");
    ASSERT_EQ(op.results.size(), 1);
    EXPECT_EQ(graph[op.results[0]].dtype, DType::BF16);
  }
  EXPECT_EQ(passes, (std::vector{Pass::Forward, Pass::InputGradient, Pass::WeightGradient}));
}

}  // namespace
}  // namespace burnish
