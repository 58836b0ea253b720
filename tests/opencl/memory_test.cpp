#include <algorithm>
#include <array>
#include <future>
#include <random>

#include "tests/opencl/on_device.hpp"

namespace tandem::test {
namespace {

using Triple = std::array<std::size_t, 3>;

/// One that travels inside its command, and one that travels in chunks.
constexpr std::array<std::size_t, 2> word_counts{64, 300'000};

cl::Buffer part_of(cl::Buffer buffer, cl_buffer_region region, cl_mem_flags flags = 0) {
  return buffer.createSubBuffer(flags, CL_BUFFER_CREATE_TYPE_REGION, &region);
}

TEST_P(OnDevice, BadBuffersAreRefused) {
  cl_uint word = 0;
  EXPECT_STATUS(CL_INVALID_BUFFER_SIZE, cl::Buffer(context, 0, 0));
  EXPECT_STATUS(CL_INVALID_BUFFER_SIZE, cl::Buffer(context, 0, SIZE_MAX));
  EXPECT_STATUS(CL_INVALID_VALUE, cl::Buffer(context, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 4));
  EXPECT_STATUS(CL_INVALID_VALUE, cl::Buffer(context, CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR, sizeof word, &word));
  EXPECT_STATUS(CL_INVALID_HOST_PTR, cl::Buffer(context, CL_MEM_USE_HOST_PTR, 4));
  EXPECT_STATUS(CL_INVALID_HOST_PTR, cl::Buffer(context, 0, sizeof word, &word));

  const cl::Buffer buffer = upload(counting(64), CL_MEM_READ_ONLY | CL_MEM_HOST_READ_ONLY);
  EXPECT_STATUS(CL_INVALID_OPERATION, queue.enqueueWriteBuffer(buffer, CL_TRUE, 0, 4, &word));
  EXPECT_STATUS(CL_INVALID_VALUE, queue.enqueueReadBuffer(buffer, CL_TRUE, SIZE_MAX, 4, &word));
  EXPECT_STATUS(CL_INVALID_VALUE, queue.enqueueFillBuffer(buffer, word, 2, 4));
  EXPECT_STATUS(CL_INVALID_VALUE, queue.enqueueUnmapMemObject(buffer, &word));
  EXPECT_STATUS(CL_MEM_COPY_OVERLAP, queue.enqueueCopyBuffer(buffer, part_of(buffer, {128, 128}), 100, 0, 32));
  EXPECT_STATUS(CL_MISALIGNED_SUB_BUFFER_OFFSET, part_of(buffer, {4, 4}));
  EXPECT_STATUS(CL_INVALID_VALUE, part_of(buffer, {128, 129}));
  EXPECT_STATUS(CL_INVALID_VALUE, part_of(buffer, {0, 4}, CL_MEM_READ_WRITE));
}

TEST_P(OnDevice, ASubBufferIsPartOfItsParent) {
  const cl::Buffer whole = upload(Words(96, 1));
  const cl::Buffer middle = part_of(whole, {128, 128});
  queue.enqueueFillBuffer(middle, cl_uint{5}, 0, 128);
  add(queue, middle, 2);
  queue.enqueueCopyBuffer(middle, whole, 0, 0, 4);
  Words expected(96, 1);
  std::fill_n(&expected[32], 32, expected[0] = 7);
  EXPECT_EQ(download(whole), expected);
}

TEST_P(OnDevice, RandomRectanglesMatchAModel) {
  constexpr std::size_t side = 8;
  constexpr std::size_t row = side * sizeof(cl_uint);
  constexpr std::size_t slice = row * side;
  std::mt19937 random(1);
  Words model = counting(side * side * side);
  const cl::Buffer buffer = upload(model);
  for (cl_uint round = 0; round < 300; ++round) {
    Triple size{};
    Triple from{};
    Triple to{};
    for (std::size_t axis = 0; axis < 3; ++axis) {
      size[axis] = 1 + random() % (side - 2);
      from[axis] = random() % (side - size[axis] + 1);
      to[axis] = random() % (side - size[axis] + 1);
    }
    const auto in_bytes = [](Triple words) { return Triple{words[0] * sizeof(cl_uint), words[1], words[2]}; };
    const auto move = [&](Words& destination, const Words& source) {
      for (std::size_t index = 0; index < size[0] * size[1] * size[2]; ++index) {
        const auto at = [&](Triple origin) {
          return origin[0] + index % size[0] + (origin[1] + index / size[0] % size[1]) * side +
                 (origin[2] + index / size[0] / size[1]) * side * side;
        };
        destination[at(to)] = source[at(from)];
      }
    };
    const auto meets = [&](int axis) {
      return from[axis] < to[axis] + size[axis] && to[axis] < from[axis] + size[axis];
    };

    Words host = counting(model.size(), round * 1000);
    if (round % 3 == 0) {
      queue.enqueueWriteBufferRect(buffer, CL_TRUE, in_bytes(to), in_bytes(from), in_bytes(size), row, slice, row,
                                   slice, host.data());
      move(model, host);
    } else if (round % 3 == 1) {
      Words expected = host;
      move(expected, model);
      queue.enqueueReadBufferRect(buffer, CL_TRUE, in_bytes(from), in_bytes(to), in_bytes(size), row, slice, row, slice,
                                  host.data());
      ASSERT_EQ(host, expected);
    } else {
      const bool overlaps = meets(0) && meets(1) && meets(2);
      EXPECT_STATUS(overlaps ? CL_MEM_COPY_OVERLAP : CL_SUCCESS,
                    queue.enqueueCopyBufferRect(buffer, buffer, in_bytes(from), in_bytes(to), in_bytes(size), row,
                                                slice, row, slice));
      if (!overlaps) {
        move(model, model);
      }
    }
  }
  EXPECT_EQ(download(buffer), model);
}

TEST_P(OnDevice, MapsShowAndChangeEveryKindOfBuffer) {
  const cl::Context alone(device);
  const cl::CommandQueue own(alone, device);
  for (const cl_mem_flags kind :
       {CL_MEM_COPY_HOST_PTR, CL_MEM_COPY_HOST_PTR | CL_MEM_ALLOC_HOST_PTR, CL_MEM_USE_HOST_PTR}) {
    for (const std::size_t count : word_counts) {
      Words host(count, 1);
      const cl::Buffer buffer(alone, kind, bytes_of(host), host.data());
      own.enqueueFillBuffer(buffer, cl_uint{2}, 0, 8);
      auto* view = static_cast<cl_uint*>(
          own.enqueueMapBuffer(buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 4, bytes_of(host) - 4));
      EXPECT_EQ(view == &host[1], kind == CL_MEM_USE_HOST_PTR);
      EXPECT_EQ(buffer.getInfo<CL_MEM_MAP_COUNT>(), 1);
      EXPECT_THAT(Words(view, view + 2), testing::ElementsAre(2, 1));
      std::iota(view, view + count - 1, 3);
      own.enqueueUnmapMemObject(buffer, view);
      Words result(count);
      own.enqueueReadBuffer(buffer, CL_TRUE, 0, bytes_of(result), result.data());
      EXPECT_EQ(result, counting(count, 2));
    }
  }
}

TEST_P(OnDevice, AMappedBufferServesAsStagingMemory) {
  const cl::Context alone(device);
  const cl::CommandQueue own(alone, device);
  const Words words = counting(word_counts.back());
  const std::size_t bytes = bytes_of(words);
  const cl::Buffer staging(alone, CL_MEM_ALLOC_HOST_PTR, bytes);
  const cl::Buffer buffer(alone, 0, bytes);
  auto* view = static_cast<cl_uint*>(own.enqueueMapBuffer(staging, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, 0, bytes));
  std::ranges::copy(words, view);
  own.enqueueWriteBuffer(buffer, CL_TRUE, 0, bytes, view);
  std::fill_n(view, words.size(), 0);
  own.enqueueReadBuffer(buffer, CL_TRUE, 0, bytes, view);
  EXPECT_TRUE(std::equal(words.begin(), words.end(), view));
}

TEST_P(OnDevice, HostMemoryThatIsNeverMappedIsReadAtFirstUseAndUpdatedAtWaits) {
  for (const std::size_t count : word_counts) {
    Words host(count);
    const cl::Buffer buffer(context, CL_MEM_USE_HOST_PTR, bytes_of(host), host.data());
    std::iota(host.begin(), host.end(), 0);
    add(queue, buffer, 1);
    queue.finish();
    EXPECT_EQ(host, counting(count, 1));
    add(queue, buffer, 1).wait();
    EXPECT_EQ(host, counting(count, 2));
    add(queue, buffer, 1);
    std::ignore = download(upload({0}));
    EXPECT_EQ(host, counting(count, 3));
  }
}

TEST_P(OnDevice, HostMemoryIsLeftAloneOnceItsBufferIsReleased) {
  Words host(64, 1);
  const cl::UserEvent start(context);
  add(queue, cl::Buffer(context, CL_MEM_USE_HOST_PTR, bytes_of(host), host.data()), 1, {start});
  cl::UserEvent(start).setStatus(CL_COMPLETE);
  queue.finish();
  EXPECT_EQ(host, Words(64, 1));
}

TEST_P(OnDevice, ConstantHostMemoryIsNotWrittenBack) {
  static constexpr std::array<cl_uint, 2> table{1, 2};
  const cl::Buffer buffer(context, CL_MEM_USE_HOST_PTR, sizeof table, const_cast<cl_uint*>(table.data()));
  add(queue, buffer, 0).wait();
  EXPECT_THAT(download(buffer), testing::ElementsAreArray(table));
}

TEST_P(OnDevice, ABufferOutlastsItsCommands) {
  std::promise<void> freed;
  cl::UserEvent start(context);
  const cl::Buffer result = upload(Words(64));
  {
    cl::Buffer source = upload(counting(64));
    source.setDestructorCallback([](cl_mem, void* data) { static_cast<std::promise<void>*>(data)->set_value(); },
                                 &freed);
    const std::vector<cl::Event> after{start};
    queue.enqueueCopyBuffer(source, result, 0, 0, 256, &after);
  }
  const std::future<void> callback = freed.get_future();
  EXPECT_EQ(callback.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  start.setStatus(CL_COMPLETE);
  EXPECT_EQ(download(result), counting(64));
  callback.wait();
}

TEST_P(OnDevice, ABufferPassesThroughEveryDeviceOfItsContext) {
  const cl::Buffer buffer = upload(counting(5000));
  std::vector<cl::Event> after{add(queue, buffer, 0)};
  for (const cl::Device& next : devices_of_type()) {
    const cl::CommandQueue there(context, next);
    there.enqueueMigrateMemObjects({buffer}, 0, &after);
    after = {add(there, buffer, 1)};
  }
  cl::WaitForEvents(after);
  EXPECT_EQ(download(buffer), counting(5000, devices_of_type().size()));
}

}  // namespace
}  // namespace tandem::test
