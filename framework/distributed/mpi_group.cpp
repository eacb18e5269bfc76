#include <c10/core/thread_pool.h>

#include <algorithm>
#include <future>
#include <numeric>
#include <optional>
#include <thread>

#include "tactus/distributed/engines.h"
#include "tactus/distributed/mpi_channel.h"

namespace tactus::detail {
namespace {

using namespace std::chrono_literals;

// Every MPI call is made on a thread of its own, in the order asked, so that gradients travel
// while the backward pass goes on.
class MpiGroup final : public ProcessGroup {
 public:
  MpiGroup() {
    queue([this] {
      const MpiChannel& channel = channel_.emplace();
      placement_ = {.rank = channel.rank(), .size = channel.size()};
    })();
    find_local_ranks();
  }

  std::string engine() const override { return "MPI"; }

  std::vector<std::string> gather(const std::string& bytes) override {
    std::vector<std::string> parts;
    queue([&] {
      std::vector<int>& lengths = lengths_ = std::vector<int>(size());
      const int length = static_cast<int>(bytes.size());
      complete(kBriefSpin, MPI_Iallgather, &length, 1, MPI_INT, lengths.data(), 1, MPI_INT);
      std::vector<int> starts(size());
      std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);
      std::string& all = gathered_.assign(starts.back() + lengths.back(), ' ');
      complete(kLongSpin, MPI_Iallgatherv, bytes.data(), length, MPI_CHAR, all.data(),
               lengths.data(), starts.data(), MPI_CHAR);
      for (int each = 0; each < size(); ++each) {
        parts.push_back(all.substr(starts[each], lengths[each]));
      }
    })();
    return parts;
  }

  Wait sum(const at::Tensor& tensor, int receiver) override {
    if (tensor.scalar_type() != at::kFloat && tensor.scalar_type() != at::kDouble) {
      throw Error("processes on the CPU can add up fp32 and fp64 tensors only");
    }
    const auto type = tensor.scalar_type() == at::kFloat ? MPI_FLOAT : MPI_DOUBLE;
    return in_pieces(tensor, [=, this](void* data, int count) {
      if (receiver == kEveryone) {
        complete(kLongSpin, MPI_Iallreduce, MPI_IN_PLACE, data, count, type, MPI_SUM);
      } else {
        complete(kLongSpin, MPI_Ireduce, receiver == rank() ? MPI_IN_PLACE : data,
                 receiver == rank() ? data : nullptr, count, type, MPI_SUM, receiver);
      }
    });
  }

  Wait broadcast(const at::Tensor& tensor, int sender) override {
    return in_pieces(
        tensor, [=, this, width = static_cast<int>(tensor.element_size())](void* data, int count) {
          complete(kLongSpin, MPI_Ibcast, data, count * width, MPI_BYTE, sender);
        });
  }

  void announce_failure(const std::string& message) noexcept override {
    if (std::exchange(has_failed_, true)) return;
    on_thread([&] {
      if (!broken_ && channel_) channel_->announce_failure(message);
    });
  }

  void leave(int status) noexcept override {
    try {
      if (!has_failed_) barrier();
    } catch (const std::exception&) {
      status = std::max(status, 1);
    }
    on_thread([&] {
      if (!has_failed_ && !broken_) {
        MPI_Finalize();
        return;
      }
      if (channel_) channel_->shut_down(kGrace);
      // The launcher needs a moment to pass on the last messages, and the process that failed
      // should be the one whose status counts.
      std::this_thread::sleep_for(broken_ ? 1s : 250ms);
      MPI_Abort(MPI_COMM_WORLD, std::max(status, 1));
    });
  }

 private:
  static constexpr auto kBriefSpin = 200us;
  static constexpr auto kLongSpin = 500ms;

  void on_thread(const std::function<void()>& work) {
    thread_.run(work);
    thread_.waitWorkComplete();
  }

  Wait queue(std::function<void()> work) {
    const auto done = std::make_shared<std::promise<void>>();
    thread_.run([this, done, work = std::move(work)]() mutable {
      try {
        if (!broken_) work();
      } catch (const MpiChannel::Timeout& timeout) {
        broken_ = std::make_exception_ptr(timeout_error(timeout.missing));
      } catch (...) {
        broken_ = std::current_exception();
      }
      // First, so that the caller alone decides when a tensor is freed.
      if (broken_) abandoned_.push_back(work);
      work = nullptr;
      if (broken_) {
        done->set_exception(broken_);
      } else {
        done->set_value();
      }
    });
    return [result = done->get_future().share()] { result.get(); };
  }

  template <class Begin, class... Arguments>
  void complete(std::chrono::nanoseconds spin, Begin begin, Arguments... arguments) {
    MPI_Request request = MPI_REQUEST_NULL;
    MpiChannel::check(begin(arguments..., MPI_COMM_WORLD, &request));
    if (channel_) channel_->wait(request, timeout_, spin);
  }

  // MPI counts in int. The barrier is where a process that is early sleeps.
  Wait in_pieces(const at::Tensor& tensor, std::function<void(void*, int)> move) {
    return queue([this, tensor, move = std::move(move)] {
      constexpr std::int64_t kPiece = 1 << 26;
      complete(0s, MPI_Ibarrier);
      for (std::int64_t first = 0; first < tensor.numel(); first += kPiece) {
        move(static_cast<char*>(tensor.data_ptr()) + (first * tensor.element_size()),
             static_cast<int>(std::min(kPiece, tensor.numel() - first)));
      }
    });
  }

  std::optional<MpiChannel> channel_;
  std::exception_ptr broken_;
  // MPI may still write to the buffers of a call that was given up.
  std::vector<int> lengths_;
  std::string gathered_;
  std::vector<std::function<void()>> abandoned_;
  bool has_failed_ = false;
  c10::ThreadPool thread_{1};
};

}  // namespace

std::shared_ptr<ProcessGroup> join_mpi() { return std::make_shared<MpiGroup>(); }

}  // namespace tactus::detail
