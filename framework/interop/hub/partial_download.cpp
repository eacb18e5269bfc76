#include "interop/hub/partial_download.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <format>
#include <random>

#include "core/environment.h"
#include "core/glob.h"
#include "core/mapped_file.h"
#include "core/strings.h"

#if TACTUS_HAS_CURL
#include <openssl/sha.h>
#endif

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

// TARGET.HOST.PID.RANDOM.incomplete, since containers may have the same host and process id.
fs::path claim_partial(const fs::path& target) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  const std::string stem = std::format("{}.{}.", target.filename().string(), host.data());
  fs::path own = target.parent_path() /
                 std::format("{}{}.{:08x}.incomplete", stem, getpid(), std::random_device()());
  for (const fs::path& other :
       entries_matching(target.parent_path(), (stem + "*.incomplete").c_str())) {
    const auto writer = parse_integer(split(other.filename().string().substr(stem.size()), '.')[0]);
    if (!writer || *writer <= 0 || kill(static_cast<pid_t>(*writer), 0) == 0 || errno != ESRCH) {
      continue;
    }
    std::error_code taken;
    fs::rename(other, own, taken);
    if (!taken) break;
  }
  return own;
}

}  // namespace

PartialDownload::PartialDownload(fs::path target)
    : target_(std::move(target)), file_(claim_partial(target_), File::Mode::Append) {}

std::string PartialDownload::sha256() const {
#if TACTUS_HAS_CURL
  const MappedFile mapped(file_.path());
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(mapped.bytes().data()), mapped.bytes().size(),
         digest.data());
  std::string text;
  for (const unsigned char byte : digest) text += std::format("{:02x}", byte);
  return text;
#else
  fail_lacking("libcurl and OpenSSL", target_.string());
#endif
}

void PartialDownload::finish() {
  file_.sync();
  move_path(file_.path(), target_);
}

}  // namespace tactus::detail
