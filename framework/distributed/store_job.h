#pragma once

#include <map>
#include <string>
#include <torch/csrc/distributed/c10d/Store.hpp>
#include <vector>

#include "distributed/engines.h"
#include "distributed/job.h"
#include "distributed/store_pulse.h"

namespace tactus::detail {

/// A job whose processes talk through LibTorch's key-value store.
class StoreJob final : public Job {
 public:
  using Value = std::vector<std::uint8_t>;

  StoreJob(const StoreAddress& address, int rank, int size, std::chrono::nanoseconds timeout);

  /// Each of the `members`' values, in two round trips. The store takes values of up to 8 MiB.
  std::vector<Value> exchange(const std::vector<int>& members, const Value& value);
  void leave() noexcept;

  void listen(std::chrono::nanoseconds since_last) override;
  void post(const std::string& key, const std::string& bytes) override;
  std::optional<std::string> look_up(const std::string& key) override;

 private:
  /// The exchanges of one set of processes.
  struct Rounds {
    std::int64_t count = 0;
    std::size_t last_bytes = 0;
  };

  void send_failure(const std::string& message) override;
  std::string open_attempt();
  std::string find_attempt();
  void keep_trying(const std::function<bool()>& attempt);
  std::vector<std::int64_t> waiting_counts();
  [[noreturn]] void give_up(const std::vector<std::int64_t>& counts_before);

  /// The process that serves the store, for messages.
  std::string server_;
  c10::intrusive_ptr<c10d::Store> connection_;
  /// The keys of this attempt. It has a second connection for other threads, since a wait takes up
  /// the first.
  c10::intrusive_ptr<c10d::Store> store_;
  c10::intrusive_ptr<c10d::Store> side_;
  std::unique_ptr<StorePulse> pulse_;
  std::map<std::string, Rounds> rounds_;
  bool is_broken_ = false;
};

}  // namespace tactus::detail
