#include "storage/s3_storage.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

#include "core/environment.h"
#include "core/shared_library.h"

namespace tactus::detail {
namespace {

std::atomic<void (*)()> finalize_s3 = nullptr;
std::atomic<pid_t> process_with_s3 = 0;

// Arrow's S3 must be shut down before the SDK's statics are destroyed, which is too early for
// atexit(). The main thread's own variables are destroyed before any static. This one cannot be in
// the module, which any thread may load.
struct S3Shutdown {
  S3Shutdown() = default;
  S3Shutdown(const S3Shutdown&) = delete;
  S3Shutdown& operator=(const S3Shutdown&) = delete;
  ~S3Shutdown() {
    // Only that process's main thread has this id. A forked child lacks the SDK's threads.
    if (::syscall(SYS_gettid) == process_with_s3) finalize_s3.load()();
  }
};

[[maybe_unused]] const bool will_shut_down = []() noexcept {
  thread_local const S3Shutdown shutdown;
  return true;
}();

}  // namespace

bool has_s3() { return SharedLibrary::has_module("s3"); }

std::string s3_endpoint() {
  return variable_or("AWS_ENDPOINT_URL_S3", variable_or("AWS_ENDPOINT_URL"));
}

std::unique_ptr<Storage> open_s3(const BucketAddress& root) {
  if (!has_s3()) fail_lacking("Apache Arrow's S3 file system", root.to_string());
  if (s3_endpoint().find('@') != std::string::npos) {
    throw InputError(
        "the endpoint in AWS_ENDPOINT_URL must have no credentials; set AWS_ACCESS_KEY_ID and "
        "AWS_SECRET_ACCESS_KEY instead");
  }
  return SharedLibrary::module("s3").find<const S3Module>("tactus_s3")->open(root);
}

void shut_down_s3_with(void (*finalize)()) {
  finalize_s3 = finalize;
  process_with_s3 = ::getpid();
}

}  // namespace tactus::detail
