#pragma once

#include <ATen/core/Tensor.h>

#include <string>
#include <vector>

#include "distributed/mpi/mpi_channel.h"

namespace tactus::detail {

/// ProcessGroup's collectives among some of the job's processes, each of which returns when it is
/// done. It is for MPI's thread, and must outlive MPI, which may still use the buffers of a call
/// that was given up.
class MpiCommunicator {
 public:
  /// Collective among the `members`.
  MpiCommunicator(MpiChannel& channel, const std::vector<int>& members);

  std::vector<std::string> gather(const std::string& bytes);
  void sum(const at::Tensor& tensor, int receiver);
  void broadcast(const at::Tensor& tensor, int sender);
  void all_gather(const at::Tensor& all);
  void reduce_scatter(const at::Tensor& own, const at::Tensor& all);

 private:
  /// A stretch of memory for each process, `stride` bytes apart.
  struct Rows {
    char* first = nullptr;
    std::int64_t stride = 0;

    char* operator[](int rank) const { return first + (rank * stride); }
  };

  template <class Begin, class... Arguments>
  void complete(std::chrono::nanoseconds spin, Begin begin, Arguments... arguments);
  std::chrono::nanoseconds meet_for(std::int64_t bytes);
  void exchange(Rows out, Rows in, std::int64_t bytes, std::chrono::nanoseconds spin);
  void exchange_and_add(Rows out, char* total, std::int64_t bytes, at::ScalarType type,
                        std::chrono::nanoseconds spin);

  MpiChannel& channel_;
  MPI_Comm communicator_ = MPI_COMM_WORLD;
  int rank_ = 0;
  int size_ = 1;
  std::vector<int> lengths_;
  std::vector<int> starts_;
  std::string gathered_;
  std::vector<char> received_;
};

}  // namespace tactus::detail
