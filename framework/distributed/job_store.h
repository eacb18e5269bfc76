#pragma once

#include <memory>
#include <string>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "distributed/job.h"

namespace tactus::detail {

/// The store through which NCCL's processes meet, over the connection that the job already has and
/// with its timeout. Stores of different names share no keys. It sets, gets and waits, which is all
/// that NCCL asks; counting and deleting throw an Error.
c10::intrusive_ptr<c10d::Store> store_over(std::shared_ptr<Job> job, std::string name);

}  // namespace tactus::detail
