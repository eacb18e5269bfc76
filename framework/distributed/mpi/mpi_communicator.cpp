#include "distributed/mpi/mpi_communicator.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "distributed/process_group.h"

namespace tactus::detail {
namespace {

using namespace std::chrono_literals;

constexpr auto kBriefSpin = 200us;
constexpr auto kLongSpin = 500ms;
// MPI delivers so much without the receiver's help.
constexpr std::int64_t kEagerBytes = 2 << 10;
// Up to here, the time of a sum goes on waiting for each other and not on moving bytes.
constexpr std::int64_t kSmallBytes = 1 << 20;
// What a sum takes at a time, and so about the memory that it needs.
constexpr std::int64_t kSumBytes = 8 << 20;
// MPI counts in int.
constexpr std::int64_t kCopyBytes = 1 << 28;

char* data_of(const at::Tensor& tensor) { return static_cast<char*>(tensor.data_ptr()); }

std::int64_t byte_count(const at::Tensor& tensor) {
  return static_cast<std::int64_t>(tensor.nbytes());
}

// In the order of the parts, of which `total` may be one. ATen would start a thread pool here.
template <class Number>
void add_in_order(const std::vector<const char*>& parts, char* total, std::size_t bytes) {
  std::array<Number, 1024> block{};
  for (std::size_t first = 0; first < bytes; first += sizeof(block)) {
    const std::size_t count = std::min(sizeof(block), bytes - first) / sizeof(Number);
    std::copy_n(reinterpret_cast<const Number*>(parts[0] + first), count, block.begin());
    for (const char* const part : std::span(parts).subspan(1)) {
      const auto* const numbers = reinterpret_cast<const Number*>(part + first);
      for (std::size_t i = 0; i < count; ++i) block[i] += numbers[i];
    }
    std::copy_n(block.begin(), count, reinterpret_cast<Number*>(total + first));
  }
}

}  // namespace

MpiCommunicator::MpiCommunicator(MpiChannel& channel, const std::vector<int>& members)
    : channel_(channel), size_(static_cast<int>(members.size())) {
  if (size_ < channel.size()) {
    MPI_Group everyone = MPI_GROUP_NULL;
    MPI_Group chosen = MPI_GROUP_NULL;
    MpiChannel::check(MPI_Comm_group(MPI_COMM_WORLD, &everyone));
    MpiChannel::check(MPI_Group_incl(everyone, size_, members.data(), &chosen));
    MpiChannel::check(MPI_Comm_create_group(MPI_COMM_WORLD, chosen, /*tag=*/1, &communicator_));
    MPI_Group_free(&chosen);
    MPI_Group_free(&everyone);
    MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_RETURN);
  }
  MPI_Comm_rank(communicator_, &rank_);
}

template <class Begin, class... Arguments>
void MpiCommunicator::complete(std::chrono::nanoseconds spin, Begin begin, Arguments... arguments) {
  MPI_Request request = MPI_REQUEST_NULL;
  MpiChannel::check(begin(arguments..., communicator_, &request));
  channel_.wait({&request, 1}, spin);
}

// Returns how long to spin for messages of this size. Long ones move only while both ends poll, so
// those that are early first sleep until all are there.
std::chrono::nanoseconds MpiCommunicator::meet_for(std::int64_t bytes) {
  if (bytes <= kEagerBytes) return kBriefSpin;
  exchange({}, {}, 0, kBriefSpin);
  return kLongSpin;
}

// Sends each other process its row of `out`, and receives its row of `in`. Unlike MPI's own
// collectives it takes a single turn and no temporary memory.
void MpiCommunicator::exchange(Rows out, Rows in, std::int64_t bytes,
                               std::chrono::nanoseconds spin) {
  std::vector<MPI_Request> requests;
  requests.reserve(2 * static_cast<std::size_t>(size_));
  for (int distance = 1; distance < size_; ++distance) {
    const int sender = (rank_ + size_ - distance) % size_;
    const int receiver = (rank_ + distance) % size_;
    MpiChannel::check(MPI_Irecv(in[sender], static_cast<int>(bytes), MPI_BYTE, sender, /*tag=*/0,
                                communicator_, &requests.emplace_back()));
    MpiChannel::check(MPI_Isend(out[receiver], static_cast<int>(bytes), MPI_BYTE, receiver,
                                /*tag=*/0, communicator_, &requests.emplace_back()));
  }
  channel_.wait(requests, spin);
}

void MpiCommunicator::exchange_and_add(Rows out, char* total, std::int64_t bytes,
                                       at::ScalarType type, std::chrono::nanoseconds spin) {
  received_.resize(std::max<std::size_t>(received_.size(), size_ * bytes));
  const Rows in{received_.data(), bytes};
  exchange(out, in, bytes, spin);
  std::vector<const char*> parts(size_);
  for (int each = 0; each < size_; ++each) parts[each] = each == rank_ ? out[each] : in[each];
  (type == at::kFloat ? add_in_order<float> : add_in_order<double>)(parts, total, bytes);
}

std::vector<std::string> MpiCommunicator::gather(const std::string& bytes) {
  lengths_.assign(size_, static_cast<int>(bytes.size()));
  complete(kBriefSpin, MPI_Iallgather, MPI_IN_PLACE, 0, MPI_INT, lengths_.data(), 1, MPI_INT);
  starts_.resize(size_);
  std::exclusive_scan(lengths_.begin(), lengths_.end(), starts_.begin(), 0);
  gathered_.assign(starts_.back() + lengths_.back(), ' ');
  bytes.copy(gathered_.data() + starts_[rank_], bytes.size());
  complete(kLongSpin, MPI_Iallgatherv, MPI_IN_PLACE, 0, MPI_CHAR, gathered_.data(), lengths_.data(),
           starts_.data(), MPI_CHAR);
  const std::string all = std::move(gathered_);
  std::vector<std::string> parts(size_);
  for (int each = 0; each < size_; ++each) parts[each] = all.substr(starts_[each], lengths_[each]);
  return parts;
}

void MpiCommunicator::sum(const at::Tensor& tensor, int receiver) {
  const std::int64_t bytes = byte_count(tensor);
  const bool is_for_all = receiver == ProcessGroup::kEveryone;
  if (is_for_all && bytes * (size_ - 1) <= kSmallBytes) {
    exchange_and_add({data_of(tensor), 0}, data_of(tensor), bytes, tensor.scalar_type(),
                     meet_for(bytes));
    return;
  }
  const auto type = tensor.scalar_type() == at::kFloat ? MPI_FLOAT : MPI_DOUBLE;
  complete(0s, MPI_Ibarrier);
  for (std::int64_t first = 0; first < bytes; first += kSumBytes) {
    void* const data = data_of(tensor) + first;
    const auto count = static_cast<int>(std::min(kSumBytes, bytes - first) / tensor.element_size());
    if (is_for_all) {
      complete(kLongSpin, MPI_Iallreduce, MPI_IN_PLACE, data, count, type, MPI_SUM);
    } else {
      complete(kLongSpin, MPI_Ireduce, receiver == rank_ ? MPI_IN_PLACE : data,
               receiver == rank_ ? data : nullptr, count, type, MPI_SUM, receiver);
    }
  }
}

void MpiCommunicator::broadcast(const at::Tensor& tensor, int sender) {
  const std::int64_t bytes = byte_count(tensor);
  complete(0s, MPI_Ibarrier);
  for (std::int64_t first = 0; first < bytes; first += kCopyBytes) {
    complete(kLongSpin, MPI_Ibcast, data_of(tensor) + first,
             static_cast<int>(std::min(kCopyBytes, bytes - first)), MPI_BYTE, sender);
  }
}

void MpiCommunicator::all_gather(const at::Tensor& all) {
  const std::int64_t row = byte_count(all) / size_;
  const std::chrono::nanoseconds spin = meet_for(row);
  for (std::int64_t first = 0; first < row; first += kCopyBytes) {
    const Rows rows{data_of(all) + first, row};
    exchange({rows[rank_], 0}, rows, std::min(kCopyBytes, row - first), spin);
  }
}

void MpiCommunicator::reduce_scatter(const at::Tensor& own, const at::Tensor& all) {
  const std::int64_t row = byte_count(own);
  const std::int64_t piece = kSumBytes / size_ / own.element_size() * own.element_size();
  const std::chrono::nanoseconds spin = meet_for(row);
  for (std::int64_t first = 0; first < row; first += piece) {
    exchange_and_add({data_of(all) + first, row}, data_of(own) + first,
                     std::min(piece, row - first), own.scalar_type(), spin);
  }
}

}  // namespace tactus::detail
