// What the executor asks of a GPU, seen through a device that only takes notes.
#include "runtime/executor.hpp"

#include "base/error.hpp"
#include "support/devices.hpp"
#include "support/expect.hpp"

namespace burnish {
namespace {

using Kind = BufferRef::Kind;
using testing::_;

class MockGpu : public Device {
 public:
  const Target& target() const override { return kH100; }
  int32_t* fault_flag() override { return &flag; }
  Launcher load(const Kernel& /*kernel*/) override { return launcher; }
  MOCK_METHOD(int, ordinal, (), (const, override));
  MOCK_METHOD(int64_t, free_bytes, (), (override));
  MOCK_METHOD(Memory, allocate, (int64_t, std::string_view), (override));
  MOCK_METHOD(Memory, place, (const HostTensor&, std::string_view), (override));
  MOCK_METHOD(void, upload, (void*, std::span<const std::byte>, Stream), (override));
  MOCK_METHOD(void, download, (std::span<std::byte>, const void*, Stream), (override));
  MOCK_METHOD(void, copy, (void*, const void*, int64_t, Stream), (override));
  MOCK_METHOD(void, fill, (void*, uint8_t, int64_t, Stream), (override));
  MOCK_METHOD(std::shared_ptr<void>, create_stream, (), (override));
  MOCK_METHOD(std::unique_ptr<Event>, create_event, (), (override));
  MOCK_METHOD(void, synchronize, (Stream), (override));
  MOCK_METHOD(Replay, capture, (std::function<void(Stream)>), (override));
  MOCK_METHOD(void, encode, (EncodedTensorMap&, const TensorMapLayout&, void*), (override));

  int32_t flag = 0;
  Launcher launcher = [](const LaunchGeometry&, void**, Stream) {};
};

class ExecutorTest : public testing::Test {
 protected:
  static Plan plan() {
    const Expr rows = Expr::symbol(0);
    const TensorMap map{{{Kind::Input, 0}}, DType::BF16, false, {8, rows}, {16}, {8, 8}};
    const Launch launch{0,           {ceil_div(rows, 2), 1, 1},
                        {128, 1, 1}, 2,
                        100 * rows,  {Integer{rows}, map, Address{{Kind::Scratch, 1}, 4}, FaultFlag{}}};
    return {.target = kH100,
            .symbols = {{"rows"}},
            .guards = {{8 - rows, "at most 8 rows"}},
            .inputs = {{"x", DType::BF16, {rows, 8}, {8, 1}}},
            .scratch = {rows, 8},
            .kernels = {{"k", "", "binary"}},
            .steps = {{launch}}};
  }

  void run(const Executor& executor, int64_t rows, const void* input) {
    ASSERT_LE(executor.scratch_bytes({&rows, 1}, {&input, 1}), 1024);
    executor.run({&rows, 1}, {.inputs = {&input, 1}, .scratch = &memory_[1024 - 16]}, &stream_);
  }

  testing::StrictMock<MockGpu> gpu_;
  alignas(kMemoryAlignment) std::array<std::byte, 2048> memory_{};
  int stream_ = 0;
};

TEST_F(ExecutorTest, PassesGeometryAndArguments) {
  int launches = 0;
  gpu_.launcher = [&](const LaunchGeometry& geometry, void** arguments, Stream stream) {
    ++launches;
    EXPECT_THAT(geometry, testing::FieldsAre(std::array{3U, 1U, 1U}, std::array{128U, 1U, 1U}, 2, 500));
    EXPECT_EQ(*static_cast<int64_t*>(arguments[0]), 5);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(arguments[1]) % 64, 0);
    EXPECT_EQ(*static_cast<std::byte**>(arguments[2]), &memory_[1024 + kMemoryAlignment + 4]);
    EXPECT_EQ(*static_cast<int32_t**>(arguments[3]), &gpu_.flag);
    EXPECT_EQ(stream, &stream_);
  };
  EXPECT_CALL(gpu_, encode(_, testing::Field(&TensorMapLayout::extents, testing::ElementsAre(8, 5, 0, 0, 0)), _));
  const Executor executor(plan(), gpu_);
  run(executor, 5, memory_.data());
  run(executor, 0, memory_.data());
  EXPECT_EQ(launches, 1);
  EXPECT_REFUSED(run(executor, 9, memory_.data()), InputError, "needs at most 8 rows");
}

TEST_F(ExecutorTest, EncodesAMapOnlyForANewAddressOrSize) {
  EXPECT_CALL(gpu_, encode(_, _, memory_.data())).Times(2);
  EXPECT_CALL(gpu_, encode(_, _, &memory_[16]));
  const Executor executor(plan(), gpu_);
  for (const int64_t rows : {1, 2, 1, 2}) run(executor, rows, memory_.data());
  run(executor, 1, &memory_[16]);
}

TEST_F(ExecutorTest, CopiesAnInputThatIsNotAligned) {
  std::byte* copy = &memory_[1024 + 2 * kMemoryAlignment];
  EXPECT_CALL(gpu_, copy(copy, &memory_[2], 3 * 16, &stream_));
  EXPECT_CALL(gpu_, encode(_, _, copy));
  run(Executor(plan(), gpu_), 3, &memory_[2]);
}

TEST_F(ExecutorTest, ReportsAFaultOnceAtTheNextCall) {
  const Executor executor(plan(), gpu_);
  gpu_.flag = 1;
  EXPECT_REFUSED(run(executor, 0, nullptr), InputError, "index out of range");
  EXPECT_NO_THROW(run(executor, 0, nullptr));
}

}  // namespace
}  // namespace burnish
