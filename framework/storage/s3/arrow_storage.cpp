#include <arrow/buffer.h>
#include <arrow/filesystem/s3fs.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/future.h>

#include <chrono>
#include <deque>
#include <format>
#include <tuple>
#include <vector>

#include "core/early_exit_hook.h"
#include "core/environment.h"
#include "core/strings.h"
#include "storage/backoff.h"
#include "storage/http.h"
#include "storage/s3_storage.h"

namespace tactus::detail {
namespace {

// Arrow cuts an upload into parts of this size, and holds each in memory until it is sent.
constexpr std::int64_t kPartBytes = 10 << 20;
constexpr std::size_t kPartsAtOnce = 8;

// Enough for a dropped connection or a request to slow down. An outage is for the caller.
class BriefRetries : public arrow::fs::S3RetryStrategy {
  bool ShouldRetry(const AWSErrorDetail& error, std::int64_t retries) override {
    return error.should_retry && retries < 3;
  }
  std::int64_t CalculateDelayBeforeNextRetry(const AWSErrorDetail& /*error*/,
                                             std::int64_t retries) override {
    return Backoff::pause_after(static_cast<int>(retries) + 1).count();
  }
};

// A server may quote the request that it refuses.
std::string without_secrets(std::string text) {
  for (const char* name : {"AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_ACCESS_KEY_ID"}) {
    const std::string secret = variable_or(name);
    if (secret.empty()) continue;
    const std::string mask = std::format("${}", name);
    for (std::size_t at = text.find(secret); at != std::string::npos;
         at = text.find(secret, at + mask.size())) {
      text.replace(at, secret.size(), mask);
    }
  }
  return text;
}

FileStamp stamp_of(const arrow::fs::FileInfo& info) {
  return {info.size(),
          std::chrono::floor<std::chrono::seconds>(info.mtime()).time_since_epoch().count()};
}

// A script that joins "corpus/" and "/part-1" makes such a key, and S3 keeps it as it is.
bool has_empty_step(const std::string& key) {
  return key.starts_with('/') || key.find("//") != std::string::npos;
}

bool stays_under_root(const std::string& key) {
  std::vector<std::string> steps = split(key, '/');
  std::erase(steps, "");
  return is_plain_key(join(steps, "/"));
}

class S3Storage : public Storage {
 public:
  explicit S3Storage(const BucketAddress& root)
      : Storage(root.to_string()), bucket_(root.bucket), top_(join_keys(root.bucket, root.key)) {}

  Listing list(const std::string& folder) override {
    Listing files = files_in(folder, /*recursive=*/true);
    if (files.empty()) check_bucket_exists();
    return files;
  }

  std::optional<FileStamp> find(const std::string& key) override {
    if (has_empty_step(key)) return find_in_listing(key);
    try {
      const arrow::fs::FileInfo info = take(client().GetFileInfo(path_of(key)), "look up", key);
      return info.IsFile() ? std::optional(stamp_of(info)) : std::nullopt;
    } catch (const AccessDenied&) {
      // S3 says this of a missing key to those who may list only a prefix.
      return find_in_listing(key);
    }
  }

  void get(const std::string& key, const Consumer& consume) override {
    if (has_empty_step(key)) {
      get_without_arrow(key, consume);
      return;
    }
    const auto file = take(client().OpenInputFile(path_of(key)), "read", key);
    const std::int64_t size = take(file->GetSize(), "read", key);
    std::deque<arrow::Future<std::shared_ptr<arrow::Buffer>>> parts;
    std::int64_t received = 0;
    for (std::int64_t asked = 0; asked < size || !parts.empty(); parts.pop_front()) {
      for (; asked < size && parts.size() < kPartsAtOnce; asked += kPartBytes) {
        parts.push_back(file->ReadAsync(asked, std::min(kPartBytes, size - asked)));
      }
      const std::shared_ptr<arrow::Buffer> part = take(parts.front().result(), "read", key);
      received += part->size();
      consume(std::string_view(*part));
    }
    if (received != size) throw StorageError(address(key) + ": it changed while it was read");
  }

  void put(const std::string& key, const Producer& produce) override {
    const auto out = take(client().OpenOutputStream(path_of(key), {}), "write", key);
    try {
      std::vector<char> buffer(1 << 20);
      std::size_t unsent = 0;
      while (const std::size_t count = produce(buffer)) {
        check(out->Write(buffer.data(), static_cast<std::int64_t>(count)), "write", key);
        unsent += count;
        if (unsent < kPartsAtOnce * kPartBytes) continue;
        check(out->Flush(), "write", key);
        unsent = 0;
      }
    } catch (...) {
      // Left to its destructor, the stream would complete the object with what it has. If the
      // server cannot be told, closing fails too, but prints nothing.
      std::ignore = out->Flush();
      if (!out->Abort().ok()) std::ignore = out->Close();
      throw;
    }
    check(out->Close(), "write", key);
  }

  void remove(const std::string& key) override {
    const arrow::Status status = client().DeleteFile(path_of(key));
    if (!status.ok() && find(key)) check(status, "delete", key);
  }

  // Deleting a file makes Arrow mark its folder with an empty object.
  void remove_if_empty(const std::string& folder) override {
    if (list(folder).empty()) check(client().DeleteDir(path_of(folder)), "delete", folder);
  }

 private:
  std::string path_of(const std::string& key) const { return join_keys(top_, key); }

  Listing files_in(const std::string& folder, bool recursive) {
    arrow::fs::FileSelector selector;
    selector.base_dir = path_of(folder);
    selector.recursive = recursive;
    selector.allow_not_found = true;
    Listing files;
    for (const arrow::fs::FileInfo& info : take(client().GetFileInfo(selector), "list", folder)) {
      if (!info.IsFile()) continue;
      const std::string key = info.path().substr(top_.size() + 1);
      if (stays_under_root(key)) files[key] = stamp_of(info);
    }
    return files;
  }

  std::optional<FileStamp> find_in_listing(const std::string& key) {
    const std::string path = '/' + key;
    const std::size_t end = has_empty_step(key) ? path.find("//") : path.rfind('/');
    const Listing files = files_in(end == 0 ? "" : key.substr(0, end - 1), has_empty_step(key));
    return files.contains(key) ? std::optional(files.at(key)) : std::nullopt;
  }

  // Arrow lists a key with an empty step, and refuses to open it.
  void get_without_arrow(const std::string& key, const Consumer& consume) {
    const arrow::fs::S3Options options = client().options();
    const std::string region = client().region();
    std::string server = s3_endpoint();
    if (server.empty()) server = std::format("s3.{}.amazonaws.com", region);
    if (server.find("://") == std::string::npos) server.insert(0, "https://");
    if (!server.ends_with('/')) server += '/';
    HttpRequest request{.url = server + percent_encoded(path_of(key)),
                        .receive = [&](std::int64_t, std::string_view bytes) { consume(bytes); },
                        .username = options.GetAccessKey(),
                        .password = options.GetSecretKey(),
                        .s3_region = region,
                        .authorities = options.tls_ca_file_path};
    if (const std::string token = options.GetSessionToken(); !token.empty()) {
      request.headers["x-amz-security-token"] = token;
    }
    const HttpResponse response = send(request);
    if (response.status == 200) return;
    throw StorageError(std::format(
        "{}: cannot read: {}", address(key),
        response.status == 0 ? response.failure : std::format("HTTP status {}", response.status)));
  }

  void check(const arrow::Status& status, const char* action, const std::string& key) const {
    if (status.ok()) return;
    const std::string message = std::format("{}: cannot {}: {:.500}", address(key), action,
                                            without_secrets(status.message()));
    if (message.find("ACCESS_DENIED") != std::string::npos) throw AccessDenied(message);
    throw StorageError(message);
  }

  template <class T>
  T take(arrow::Result<T> result, const char* action, const std::string& key) const {
    check(result.status(), action, key);
    return result.MoveValueUnsafe();
  }

  // Arrow lists a bucket that does not exist as empty. Credentials for one prefix may not be
  // allowed to ask, so only a clear answer counts.
  void check_bucket_exists() {
    const arrow::Result<arrow::fs::FileInfo> info = client().GetFileInfo(bucket_);
    if (info.ok() && info->type() == arrow::fs::FileType::NotFound) {
      throw StorageError(std::format("{}: there is no bucket \"{}\"", address(), bucket_));
    }
  }

  // Not in the constructor, since finding a bucket's region takes a request.
  arrow::fs::S3FileSystem& client() {
    if (client_) return *client_;
    const std::string authorities = variable_or("AWS_CA_BUNDLE", bundled_authorities());
    // A program that has started S3 itself also shuts it down.
    if (!arrow::fs::IsS3Initialized()) {
      check(arrow::fs::Initialize({.tls_ca_file_path = authorities}), "connect", {});
      check(arrow::fs::EnsureS3Initialized(), "connect", {});
      // It must be shut down before the SDK's statics are destroyed, which is too early for
      // atexit().
      call_before_statics_end([] { std::ignore = arrow::fs::EnsureS3Finalized(); });
    }
    auto options = arrow::fs::S3Options::Defaults();
    options.endpoint_override = s3_endpoint();
    options.region = variable_or("AWS_REGION", variable_or("AWS_DEFAULT_REGION"));
    if (options.region.empty() && options.endpoint_override.empty()) {
      options.region = take(arrow::fs::ResolveS3BucketRegion(bucket_), "find the region", {});
    }
    options.tls_ca_file_path = authorities;
    options.connect_timeout = 5;
    options.request_timeout = 15;
    options.retry_strategy = std::make_shared<BriefRetries>();
    // A small file then takes one request, and not three.
    options.allow_delayed_open = true;
    client_ = take(arrow::fs::S3FileSystem::Make(options), "connect", {});
    return *client_;
  }

  std::string bucket_;
  std::string top_;
  std::shared_ptr<arrow::fs::S3FileSystem> client_;
};

std::unique_ptr<Storage> open_bucket(const BucketAddress& root) {
  return std::make_unique<S3Storage>(root);
}

}  // namespace

extern "C" const S3Module tactus_s3{open_bucket};

}  // namespace tactus::detail
