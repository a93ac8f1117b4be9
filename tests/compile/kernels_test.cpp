// Generated kernels against the host interpreter.
#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "compile/assembly.hpp"
#include "compile/build.hpp"
#include "compile/kernel_cases.hpp"
#include "compile/lowering.hpp"
#include "compile/program.hpp"
#include "compile/random_graphs.hpp"
#include "graph/interpreter.hpp"
#include "graph/ops/ops.hpp"

namespace burnish {
namespace {

const Target kHopper{DeviceKind::Cuda, "H100", "sm_90a", 132, 227 << 10, 50 << 20};

int from_environment(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text ? std::stoi(text) : otherwise;
}

/// Variant 0 is the first choice. The others are reached from it by a seeded walk over legal schedules.
ScheduleSource variant(unsigned seed) {
  return [seed](const Region& region, const Target& target) {
    const auto lowering = make_lowering(region, target);
    const std::vector<Knob> knobs = lowering->knobs();
    Schedule schedule = lowering->ranked().front();
    std::seed_seq seeds{seed, static_cast<unsigned>(region.graph.text().size())};
    std::mt19937 random(seeds);
    for (int step = 0; seed > 0 && !knobs.empty() && step < 24; ++step) {
      const Knob& knob = knobs[random() % knobs.size()];
      Schedule next = schedule;
      next[knob.name] = knob.values[random() % knob.values.size()];
      if (lowering->lower(next)) schedule = next;
    }
    return std::optional(schedule);
  };
}

std::vector<HostTensor> random_inputs(const Graph& graph) {
  std::mt19937 random(7);
  std::normal_distribution<double> normal;
  std::vector<HostTensor> inputs;
  for (const TensorSpec& spec : graph.inputs()) {
    const HostTensor& input =
        inputs.emplace_back(HostTensor::zeros(spec.dtype, evaluate(spec.shape, hints_of(graph.symbols()))));
    for (int64_t i = 0, count = input.count(); i < count; ++i) {
      input.set(i, spec.dtype == DType::I64 ? double(random() % 11) : normal(random) * (is_float(spec.dtype) ? 1 : 30));
    }
  }
  return inputs;
}

/// Twice the worst error of rounding every node, and a few roundings of the largest value for the order of the sums.
double tolerance(const Graph& graph, const HostTensor& reference, const HostTensor& declared) {
  double rounding = 0;
  double largest = 0;
  for (int64_t i = 0, count = reference.count(); i < count; ++i) {
    rounding = std::max(rounding, std::abs(to_real(declared.get(i)) - to_real(reference.get(i))));
    largest = std::max(largest, std::abs(to_real(reference.get(i))));
  }
  if (!is_float(declared.dtype)) return 0;
  const bool tf32 = graph.text().find("tf32") != std::string::npos;
  const double unit = declared.dtype == DType::BF16 ? 0x1p-8 : declared.dtype == DType::F16 || tf32 ? 0x1p-10 : 0x1p-19;
  return 2 * rounding + unit * largest;
}

void expect_right(const std::vector<KernelCase>& cases, Device& device, unsigned variants) {
  std::vector<Plan> plans;  // built together, so that they compile in parallel
  for (const KernelCase& each : cases) {
    for (unsigned seed = 0; seed < variants; ++seed)
      plans.push_back(compile(each.graph, device.target(), variant(seed)));
  }
  build(plans);

  for (const auto& [name, graph] : cases) {
    const std::vector<HostTensor> inputs = random_inputs(graph);
    const auto reference = interpret(graph, inputs, {}, Floats::Reference);
    const auto declared = interpret(graph, inputs);
    for (unsigned seed = 0; seed < variants; ++seed) {
      SCOPED_TRACE(name + ", variant " + std::to_string(seed));
      std::vector<HostTensor> outputs;
      ASSERT_NO_THROW(outputs = Program(graph, device, variant(seed)).run(inputs, hints_of(graph.symbols())));
      for (size_t which = 0; which < outputs.size(); ++which) {
        const double allowed = tolerance(graph, reference[which], declared[which]);
        const int64_t count = outputs[which].count();
        const auto is_right = [&](int64_t i) {
          return std::abs(to_real(outputs[which].get(i)) - to_real(reference[which].get(i))) <= allowed;
        };
        int64_t i = 0;
        while (i < count && is_right(i)) ++i;
        EXPECT_EQ(i, count) << to_real(outputs[which].get(i)) << " for " << to_real(reference[which].get(i))
                            << " within " << allowed;
      }
    }
  }
}

/// BURNISH_RANDOM_GRAPHS asks for a longer run, and BURNISH_SEED for another.
std::vector<KernelCase> random_cases(Graph (*make)(std::mt19937&), int count) {
  std::mt19937 random(from_environment("BURNISH_SEED", 1));
  std::vector<KernelCase> cases;
  for (int i = from_environment("BURNISH_RANDOM_GRAPHS", count); i > 0; --i) {
    Graph graph = make(random);
    cases.push_back({graph.text(), std::move(graph)});
  }
  return cases;
}

TEST(CpuKernels, MatchTheInterpreter) { expect_right(kernel_cases(), Device::open(DeviceKind::Cpu), 2); }

TEST(CpuKernels, MatchTheInterpreterOnRandomGraphs) {
  expect_right(random_cases(random_graph, 40), Device::open(DeviceKind::Cpu), 1);
}

/// One test for each case, since a fault spoils the rest of its process. BURNISH_VARIANTS asks for more schedules.
class GpuKernel : public testing::TestWithParam<KernelCase> {};

TEST_P(GpuKernel, MatchesTheInterpreter) {
  if (Device::gpu_count() == 0) GTEST_SKIP() << "there is no GPU";
  expect_right({GetParam()}, Device::open(DeviceKind::Cuda), from_environment("BURNISH_VARIANTS", 5));
}

INSTANTIATE_TEST_SUITE_P(, GpuKernel, testing::ValuesIn(kernel_cases()),
                         [](const auto& each) { return each.param.name; });

TEST(GpuKernels, MatchTheInterpreterOnRandomGraphs) {
  if (Device::gpu_count() == 0) GTEST_SKIP() << "there is no GPU";
  expect_right(random_cases(random_graph, 40), Device::open(DeviceKind::Cuda), 2);
}

TEST(GpuKernels, MatchTheInterpreterOnRandomConvolutions) {
  if (Device::gpu_count() == 0) GTEST_SKIP() << "there is no GPU";
  expect_right(random_cases(random_convolution, 40), Device::open(DeviceKind::Cuda), 3);
}

TEST(HopperKernels, CompileForRandomConvolutions) {
  std::vector<Plan> plans;
  for (const KernelCase& each : random_cases(random_convolution, 8)) {
    plans.push_back(compile(each.graph, kHopper, variant(plans.size())));
  }
  for (const BuildResult& result : build(plans)) EXPECT_EQ(result.error, "");
}

TEST(HopperKernels, ServeEveryStepOfARecurrenceAndCopyNothing) {
  const std::vector<KernelCase> cases = kernel_cases();
  const Plan plan = compile(std::ranges::find(cases, "join_of_steps", &KernelCase::name)->graph, kHopper);
  EXPECT_EQ(plan.kernels.size(), 3);  // the weight's scaling, the first state, and a step
  EXPECT_EQ(plan.steps.size(), 11);
}

TEST(HopperKernels, KeepScoresOutOfMemoryAndEvaluateOnlyMasksThatAreData) {
  const std::map<std::string, std::string> hooks = {{"attention", "kIsScaling = true"},
                                                    {"attention_causal", "kIsScaling = true"},
                                                    {"attention_windowed", "kHasWindow = true, kIsScaling = true"},
                                                    {"attention_decoding", "int queries() const { return 4; }"},
                                                    {"attention_by_hand", "kIsScaling = true"},
                                                    {"attention_masked", "kIsScaling = false"},
                                                    {"attention_of_padding", "f32* weight("},
                                                    {"attention_biased", "kIsScaling = false"}};
  const std::vector<KernelCase> cases = kernel_cases();
  for (const auto& [name, hook] : hooks) {
    const Plan plan = compile(std::ranges::find(cases, name, &KernelCase::name)->graph, kHopper);
    EXPECT_THAT(plan.kernels, testing::Contains(testing::Field(&Kernel::source, testing::HasSubstr(hook)))) << name;
  }
}

TEST(HopperKernels, StoreAttentionWeightsThatTheModelAlsoReturns) {
  Graph graph;
  const Value x = graph.add_input({"x", DType::BF16, {2, 64, 64}});
  const ops::Attention attention = ops::attention(x, x, x);
  graph.add_output("y", attention.output);
  EXPECT_EQ(compile(graph, kHopper).steps.size(), 1);
  graph.add_output("weights", attention.weights);
  EXPECT_GE(compile(graph, kHopper).steps.size(), 3);
}

TEST(HopperKernels, ShareNoScratchBetweenTheStreamsUntilTheyJoin) {
  const std::vector<KernelCase> cases = kernel_cases();
  Plan plan = compile(std::ranges::find(cases, "windows_of_a_network", &KernelCase::name)->graph, kHopper);
  EXPECT_GT(std::ranges::count_if(plan.steps, &Step::on_side), 2);
  std::set<BufferRef> on_side;
  for (Step& step : plan.steps) {
    if (step.joins) on_side.clear();
    for_each_address(step, [&](const Address& address) {
      if (address.buffer.kind == BufferRef::Kind::Input) return;
      if (step.on_side) on_side.insert(address.buffer);
      EXPECT_EQ(on_side.contains(address.buffer), step.on_side);
    });
  }
  EXPECT_TRUE(on_side.empty());
}

// In float32 nothing need follow the sums: there is no cast, and a bias may be absent or moved past a pool.
TEST(HopperKernels, GatherNoWindowsForAConvolutionThatNoMapFollows) {
  Graph graph;
  const auto input = [&](Shape shape) { return graph.add_input({"x", DType::F32, std::move(shape)}); };
  const ops::Convolution options{{{}, {}}, 1, true};
  const Value first = ops::convolution(input({64, 8, 130, 130}), input({32, 8, 3, 3}), {}, options);
  const Value second = ops::convolution(first, input({32, 32, 3, 3}), input({32}), options);
  graph.add_output("y", ops::max_pool(second, {{2, 2}, {{2}, {2}}}).values);

  const auto includes = [](const char* header) { return testing::Field(&Kernel::source, testing::HasSubstr(header)); };
  const Plan plan = compile(graph, kHopper);
  EXPECT_THAT(plan.kernels, testing::Contains(includes("convolve.cuh")).Times(2));
  EXPECT_THAT(plan.kernels, testing::Not(testing::Contains(includes("contract.cuh"))));
}

TEST(PortableKernels, CompileForTheOldestAndNewestGpus) {
  std::vector<Plan> plans;
  const std::set<std::string> names = {
      "softmax_cluster", "scatter_rows_of_halves", "max_pool",          "depthwise",   "product_tn",
      "product_float32", "attention_causal",       "attention_by_hand", "windows_tf32"};
  for (const KernelCase& each : kernel_cases()) {
    if (!names.contains(each.name)) continue;
    const std::string architecture = each.name == "attention_causal" ? "sm_120" : "sm_80";
    plans.push_back(compile(each.graph, {DeviceKind::Cuda, "", architecture, 58, 99 << 10, 48 << 20}));
  }
  for (const BuildResult& result : build(plans)) {
    EXPECT_EQ(result.error, "");
    // Six products of float32 pieces spill a few words here.
    for (const KernelReport& report : result.reports) EXPECT_LE(report.spill_bytes, 96) << report.log;
  }
}

TEST(HopperKernels, CompileWithoutSpillsOrSerialisedProducts) {
  const std::vector<KernelCase> cases = kernel_cases();
  std::vector<Plan> plans;
  for (const KernelCase& each : cases) plans.push_back(compile(each.graph, kHopper));
  const std::vector<BuildResult> results = build(plans);
  for (size_t i = 0; i < cases.size(); ++i) {
    EXPECT_EQ(results[i].error, "") << cases[i].name;
    for (const KernelReport& report : results[i].reports) {
      // Of its own accord, ptxas spills a word or two to get down to the 32 registers that fill a multiprocessor.
      const int allowed = report.registers <= 32 ? 16 : 0;
      EXPECT_TRUE(report.spill_bytes <= allowed && report.notes.empty()) << cases[i].name << "\n" << report.log;
    }
  }
}

}  // namespace
}  // namespace burnish
