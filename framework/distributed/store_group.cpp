#include <c10/util/Logging.h>

#include <cstdlib>
#include <format>

#include "distributed/engines.h"
#include "distributed/store_job.h"

namespace tactus::detail {
namespace {

class StoreGroup final : public ProcessGroup {
 public:
  StoreGroup(const std::shared_ptr<StoreJob>& job, const std::vector<int>& members)
      : ProcessGroup(job, members), store_(job) {}

  using ProcessGroup::find_local_ranks;

  std::string engine() const override { return "TCP"; }

  std::vector<std::string> gather(const std::string& bytes) override {
    // Long values go in rounds. Each begins with whether more follows.
    constexpr std::size_t kPiece = 4 << 20;
    std::vector<std::string> parts(size());
    bool more = true;
    for (std::size_t first = 0; more; first += kPiece) {
      const std::string piece = (first + kPiece < bytes.size() ? '+' : '.') +
                                bytes.substr(std::min(first, bytes.size()), kPiece);
      const auto pieces = store_->exchange(members(), {piece.begin(), piece.end()});
      more = false;
      for (int each = 0; each < size(); ++each) {
        more = more || pieces[each].at(0) == '+';
        parts[each].append(pieces[each].begin() + 1, pieces[each].end());
      }
    }
    return parts;
  }

  void leave(int /*status*/) noexcept override { store_->leave(); }

 private:
  std::shared_ptr<ProcessGroup> subgroup(const std::vector<int>& members) override {
    return std::make_shared<StoreGroup>(store_, members);
  }

  std::shared_ptr<StoreJob> store_;
};

}  // namespace

std::shared_ptr<ProcessGroup> join_store(const StoreAddress& address, int rank, int size,
                                         std::chrono::nanoseconds timeout) {
  // The store logs a stack trace with each failure that it then throws.
  if (std::getenv("TORCH_CPP_LOG_LEVEL") == nullptr) FLAGS_caffe2_log_level = c10::GLOG_FATAL;
  try {
    const auto job = std::make_shared<StoreJob>(address, rank, size, timeout);
    const auto group = std::make_shared<StoreGroup>(job, job->all_ranks());
    try {
      group->find_local_ranks();
    } catch (const PeerError&) {
      job->leave();
      throw;
    }
    return group;
  } catch (const c10::Error& error) {
    throw PeerError(std::format("rank {} cannot join the job at {}:{}: {}", rank, address.host,
                                address.port, error.msg()));
  }
}

}  // namespace tactus::detail
