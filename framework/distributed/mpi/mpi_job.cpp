#include "distributed/mpi/mpi_job.h"

#include <algorithm>
#include <future>

namespace tactus::detail {

using namespace std::chrono_literals;

MpiJob::MpiJob() : thread_([this] { serve(); }) {
  try {
    queue([this] { channel_ = std::make_unique<MpiChannel>(*this); })();
  } catch (...) {
    push(nullptr);
    thread_.join();
    throw;
  }
  rank_ = channel_->rank();
  size_ = channel_->size();
}

MpiJob::~MpiJob() {
  push(nullptr);
  thread_.join();
}

void MpiJob::push(std::function<void()> task) {
  {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  has_task_.notify_one();
}

void MpiJob::on_thread(const std::function<void()>& task) {
  const auto packaged = std::make_shared<std::packaged_task<void()>>(task);
  std::future<void> done = packaged->get_future();
  push([packaged] { (*packaged)(); });
  done.get();
}

void MpiJob::serve() {
  for (;;) {
    std::unique_lock lock(mutex_);
    if (!has_task_.wait_for(lock, 100ms, [this] { return !tasks_.empty(); })) {
      lock.unlock();
      if (channel_ && !broken_) channel_->poll_messages();
      continue;
    }
    const std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    if (!task) return;
    task();
  }
}

ProcessGroup::Wait MpiJob::queue(std::function<void()> work) {
  const auto done = std::make_shared<std::promise<void>>();
  ProcessGroup::Wait wait = [result = done->get_future().share()] { result.get(); };
  push([this, done, work = std::move(work)]() mutable {
    try {
      if (!broken_) work();
    } catch (const std::exception& error) {
      note_failure(error.what());
      broken_ = std::current_exception();
      abandoned_.push_back(work);
    }
    // First, so that the caller alone decides when a tensor is freed.
    work = nullptr;
    if (broken_) {
      done->set_exception(broken_);
    } else {
      done->set_value();
    }
  });
  return wait;
}

MpiCommunicator& MpiJob::communicator_of(const std::vector<int>& members) {
  MpiCommunicator* found = nullptr;
  queue([&] { found = &communicators_.try_emplace(members, *channel_, members).first->second; })();
  return *found;
}

void MpiJob::send_failure(const std::string& message) {
  on_thread([&] {
    if (!broken_) channel_->announce_failure(message);
  });
}

void MpiJob::post(const std::string& key, const std::string& bytes) {
  queue([this, key, bytes] { channel_->post(key, bytes); });
}

std::optional<std::string> MpiJob::look_up(const std::string& key) {
  return channel_->look_up(key);
}

void MpiJob::leave(int status) {
  begin_parting();
  on_thread([&] {
    if (!has_failed() && !broken_) {
      // MPI must not end with messages unread.
      channel_->poll_messages();
      MPI_Finalize();
      broken_ = std::make_exception_ptr(PeerError("this process has left the job"));
      return;
    }
    channel_->shut_down(ProcessGroup::kGrace);
    // The launcher needs a moment to pass on the last messages, and the process that failed should
    // be the one whose status counts.
    std::this_thread::sleep_for(broken_ ? 1s : 250ms);
    MPI_Abort(MPI_COMM_WORLD, std::max(status, 1));
  });
}

}  // namespace tactus::detail
