// Recorded graphs as detached jobs, on whichever server the environment selects.
#include <gmock/gmock.h>

#include <mutex>
#include <numeric>
#include <sycl/ext/tandem/detached.hpp>

namespace {

namespace experimental = sycl::ext::oneapi::experimental;
namespace tandem = sycl::ext::tandem;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Detached : public testing::Test {
 protected:
  ~Detached() override {
    for (void* memory : owned_) {
      sycl::free(memory, queue_);
    }
  }

  template <typename T>
  T* allocate(size_t count, sycl::usm::alloc kind = sycl::usm::alloc::device) {
    return static_cast<T*>(owned_.emplace_back(sycl::malloc<T>(count, queue_, kind)));
  }
  tandem::job_submission record(const std::function<void()>& commands) {
    graph_.begin_recording(queue_);
    commands();
    graph_.end_recording();
    return {queue_, graph_, testing::UnitTest::GetInstance()->current_test_info()->name()};
  }

  sycl::queue queue_{sycl::property::queue::in_order{}};
  experimental::command_graph<> graph_{queue_, {experimental::property::graph::assume_buffer_outlives_graph{}}};
  std::vector<void*> owned_;
};

TEST_F(Detached, StartsFromACopyOfUsmThatItReachesEvenThroughPointers) {
  struct Link {
    const Link* next;
    const int* value;
  };
  int* on_device = allocate<int>(1);
  int* on_host = allocate<int>(1, sycl::usm::alloc::host);
  Link* head = allocate<Link>(1, sycl::usm::alloc::shared);
  Link* tail = allocate<Link>(1);
  int* total = allocate<int>(1, sycl::usm::alloc::shared);
  const Link last{nullptr, on_device};
  queue_.copy(&last, tail, 1);
  queue_.fill(on_device, 30, 1);
  *on_host = 4;
  *head = {tail, on_host};
  *total = 100;

  auto submission = record([&] {
    queue_.single_task([=] {
      for (const Link* link = head; link != nullptr; link = link->next) {
        *total += *link->value;
      }
    });
  });
  const tandem::detached_job job = submission.output("total", total, 1).repeat(3).submit();
  *on_host = 0;
  EXPECT_THAT(tandem::detached_job(job.id()).result<int>("total"), ElementsAre(202));
  EXPECT_EQ(*total, 100);
  EXPECT_EQ(job.status().state, tandem::job_state::succeeded);
  EXPECT_EQ(job.status().replays_done, job.status().replays);
  EXPECT_THAT([&] { job.result<float>("total"); }, ThrowsMessage<sycl::exception>(HasSubstr("type <i4")));
  EXPECT_THAT([&] { job.result<int>("sum"); }, ThrowsMessage<sycl::exception>(HasSubstr("it has total")));
  job.remove();
  EXPECT_THAT([&] { job.status(); }, ThrowsMessage<sycl::exception>(HasSubstr("you have no detached job")));
}

TEST_F(Detached, TakesBuffersReductionsTemporariesAndPrinting) {
  constexpr size_t count = 100'000;
  std::vector<long> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 1);
  sycl::buffer unsent(numbers);
  sycl::buffer<long> written(count);
  sycl::buffer<long> sum(1);
  queue_.submit([&](sycl::handler& group) { group.fill(sycl::accessor(written, group, sycl::write_only), 2L); });
  long* scaled = tandem::temporary<long>(graph_, count);

  auto submission = record([&] {
    queue_.submit([&](sycl::handler& group) {
      const sycl::accessor left(unsent, group, sycl::read_only);
      const sycl::accessor right(written, group, sycl::read_only);
      group.parallel_for(count, [=](size_t i) { scaled[i] = left[i] * right[i]; });
    });
    queue_.submit([&](sycl::handler& group) {
      group.parallel_for(sycl::range(count), sycl::reduction(sum, group, sycl::plus<>()),
                         [=](sycl::id<1> i, auto& total) { total += scaled[i]; });
    });
    queue_.submit([&](sycl::handler& group) {
      const sycl::accessor total(sum, group, sycl::read_only);
      const sycl::stream out(256, 64, group);
      group.single_task([=] { out << "sum " << total[0] << sycl::endl; });
    });
  });
  const tandem::detached_job job = submission.output("sum", sum).submit();
  EXPECT_THAT(job.result<long>("sum"), ElementsAre(count * (count + 1)));
  EXPECT_EQ(job.log(), "sum 10000100000\n");
}

TEST_F(Detached, TakesWhatABufferWithAMutexHoldsAtSubmission) {
  std::mutex mutex;
  int value = 1;
  sycl::buffer<int> shared(&value, 1, {sycl::property::buffer::use_mutex(mutex)});
  auto submission = record([&] {
    queue_.submit([&](sycl::handler& group) {
      const sycl::accessor access(shared, group);
      group.single_task([=] { access[0] *= 2; });
    });
  });
  value = 21;
  EXPECT_THAT(submission.output("value", shared).submit().result<int>("value"), ElementsAre(42));
}

TEST_F(Detached, SweepsInputsAndPassesResultsOn) {
  constexpr size_t count = 50'000;
  auto* data = tandem::temporary<float>(graph_, count);
  float* terms = allocate<float>(2);
  queue_.fill(terms, 1.0F, 2);
  auto submission =
      record([&] { queue_.parallel_for(count, [=](size_t i) { data[i] = data[i] * terms[0] + terms[1]; }); });
  const std::vector<float> start(count, 2.0F);
  submission.input(data, start.data(), count).output("data", data, count);

  std::vector<tandem::detached_job> jobs;
  for (const float factor : {3.0F, 4.0F}) {
    jobs.push_back(submission.input(terms, &factor, 1).submit());
  }
  const float factor = 10;
  submission.input(terms, &factor, 1).input(data, jobs[1], "data").key("third");
  const tandem::detached_job third = submission.submit();
  EXPECT_EQ(submission.submit().id(), third.id());
  EXPECT_THAT(jobs[0].result<float>("data"), Each(7.0F));
  EXPECT_THAT(third.result<float>("data"), Each(91.0F));
}

TEST_F(Detached, LoopsUntilItIsCancelled) {
  int* goes_on = allocate<int>(1, sycl::usm::alloc::shared);
  *goes_on = 1;
  experimental::command_graph body(queue_);
  body.add([&](sycl::handler& group) { group.single_task([=] { *goes_on = 1; }); });
  graph_.add([&](sycl::handler& group) { tandem::run_while(group, goes_on, body); });
  const tandem::detached_job job = tandem::job_submission(queue_, graph_, "endless").submit();
  while (job.status().kernels_launched < 100) {
    ASSERT_LE(job.status().state, tandem::job_state::running) << job.status().reason;
  }
  job.cancel();
  EXPECT_THAT([&] { job.wait(); }, ThrowsMessage<sycl::exception>(HasSubstr("cancelled by")));
}

TEST_F(Detached, NamesWhatItCannotDo) {
  int* few = allocate<int>(4);
  int ordinary = 0;
  auto submission = record([&] { queue_.parallel_for(5000, [=](size_t i) { few[i] = 1; }); });
  EXPECT_THAT([&] { submission.output("x", few, 5); }, ThrowsMessage<sycl::exception>(HasSubstr("one allocation")));
  EXPECT_THAT([&] { submission.input(&ordinary, &ordinary, 1); },
              ThrowsMessage<sycl::exception>(HasSubstr("one allocation")));
  EXPECT_THAT([&] { submission.input(few, few, 1); }, ThrowsMessage<sycl::exception>(HasSubstr("the host can read")));
  const tandem::detached_job stray = submission.submit();
  EXPECT_THAT([&] { stray.wait(); }, ThrowsMessage<sycl::exception>(HasSubstr("would write index 4")));

  graph_.add([&](sycl::handler& group) { group.host_task([] {}); });
  EXPECT_THAT([&] { tandem::job_submission(queue_, graph_, "host").submit(); },
              ThrowsMessage<sycl::exception>(HasSubstr("cannot hold host tasks")));
}

}  // namespace
