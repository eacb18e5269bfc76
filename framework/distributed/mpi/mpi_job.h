#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "distributed/mpi/mpi_communicator.h"
#include "distributed/process_group.h"

namespace tactus::detail {

/// Makes every MPI call on a thread of its own, in the order asked, so that gradients travel while
/// the backward pass goes on. When it has nothing to do, it listens to the others.
class MpiJob final : public Job {
 public:
  MpiJob();
  ~MpiJob() override;

  /// The first call for a set of processes is collective among them. MPI has few communicators and
  /// frees one only collectively, so each is kept for the next group of the same `members`.
  MpiCommunicator& communicator_of(const std::vector<int>& members);
  /// Once a work has thrown, all later ones throw the same without running.
  ProcessGroup::Wait queue(std::function<void()> work);
  /// Ends MPI, and after a failure the whole job, with at least this status.
  void leave(int status);

  void post(const std::string& key, const std::string& bytes) override;
  std::optional<std::string> look_up(const std::string& key) override;

 private:
  void send_failure(const std::string& message) override;
  void push(std::function<void()> task);
  void on_thread(const std::function<void()>& task);
  void serve();

  // These belong to the thread.
  std::unique_ptr<MpiChannel> channel_;
  std::map<std::vector<int>, MpiCommunicator> communicators_;
  std::exception_ptr broken_;
  /// MPI may still write to the tensors of a work that was given up.
  std::vector<std::function<void()>> abandoned_;

  std::mutex mutex_;
  std::condition_variable has_task_;
  /// An empty one ends the thread.
  std::deque<std::function<void()>> tasks_;
  std::thread thread_;
};

}  // namespace tactus::detail
