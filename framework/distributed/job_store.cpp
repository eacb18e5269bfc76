#include "distributed/job_store.h"

#include <algorithm>
#include <format>
#include <thread>

#include "distributed/process_group.h"
#include "tactus/core/time.h"

namespace tactus::detail {
namespace {

using namespace std::chrono_literals;

// Not a PrefixStore: NCCL looks beneath those for a key that all its groups share, and in
// torchrun's store it would find an earlier attempt's.
class JobStore final : public c10d::Store {
 public:
  JobStore(std::shared_ptr<Job> job, std::string name)
      : job_(std::move(job)), name_(std::move(name)) {}

  c10::intrusive_ptr<Store> clone() override { return store_over(job_, name_); }

  void set(const std::string& key, const std::vector<std::uint8_t>& value) override {
    job_->post(path_of(key), {value.begin(), value.end()});
  }

  std::vector<std::uint8_t> get(const std::string& key) override {
    const std::string value = await(key, job_->timeout());
    return {value.begin(), value.end()};
  }

  bool check(const std::vector<std::string>& keys) override {
    return std::ranges::all_of(
        keys, [&](const std::string& key) { return job_->look_up(path_of(key)).has_value(); });
  }

  void wait(const std::vector<std::string>& keys) override {
    for (const std::string& key : keys) await(key, job_->timeout());
  }

  void wait(const std::vector<std::string>& keys,
            const std::chrono::milliseconds& timeout) override {
    for (const std::string& key : keys) {
      await(key, timeout == kNoTimeout ? job_->timeout() : timeout);
    }
  }

  std::int64_t add(const std::string& /*key*/, std::int64_t /*value*/) override { refuse("add"); }
  bool deleteKey(const std::string& /*key*/) override { refuse("deleteKey"); }
  std::int64_t getNumKeys() override { refuse("getNumKeys"); }

 private:
  [[noreturn]] static void refuse(std::string_view operation) {
    throw Error(std::format("LibTorch asked for {}, which NCCL's store does not have", operation));
  }

  std::string path_of(const std::string& key) const { return std::format("{}/{}", name_, key); }

  std::string await(const std::string& key, std::chrono::nanoseconds timeout) {
    const auto start = std::chrono::steady_clock::now();
    for (;; std::this_thread::sleep_for(10ms)) {
      if (std::optional<std::string> value = job_->look_up(path_of(key))) return *value;
      if (const std::optional<std::string> failure = job_->failure()) throw PeerError(*failure);
      if (std::chrono::steady_clock::now() - start > timeout) {
        throw PeerError(std::format("no process has set the key \"{}\" within {}", key,
                                    Time(timeout).to_string()));
      }
    }
  }

  std::shared_ptr<Job> job_;
  std::string name_;
};

}  // namespace

c10::intrusive_ptr<c10d::Store> store_over(std::shared_ptr<Job> job, std::string name) {
  return c10::make_intrusive<JobStore>(std::move(job), std::move(name));
}

}  // namespace tactus::detail
