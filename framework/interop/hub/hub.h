#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "storage/http.h"
#include "tactus/core/files.h"

namespace tactus::detail {

/// One revision of a model on the Hugging Face hub, in the cache that Python's huggingface_hub
/// keeps too. Failures are InputErrors.
class HubModel {
 public:
  /// Whether text has the form "name" or "owner/name", with or without "@revision".
  static bool is_name(std::string_view text);

  explicit HubModel(const std::string& name);

  /// Whether the cache alone can say what the model is.
  bool is_cached() const;
  /// Asks the hub which commit the revision is. Without a hub, the cache's answer stands.
  void pin_commit();
  /// Brings a file into folder(). False if the model is known to have none of that name, or if
  /// HF_HUB_OFFLINE leaves that to the cache.
  bool fetch(const std::string& file);
  std::filesystem::path folder() const { return root_ / "snapshots" / commit_; }

 private:
  struct RemoteFile {
    std::string url;
    std::string etag;
    std::optional<std::int64_t> size;
  };

  std::string url_of(const std::string& revision, const std::string& file) const;
  std::filesystem::path note_on(const char* kind, const std::string& file) const;
  bool fetch_from_hub(const std::string& file);
  bool says_absent(HttpResponse& response, const std::string& url);
  bool needs_token(const std::string& url) const;
  HttpResponse follow(HttpRequest request, bool with_token = true) const;
  HttpResponse ask(const std::string& url, int attempts) const;
  void download(const RemoteFile& remote, const std::string& label) const;
  void receive(const RemoteFile& remote, const std::string& label, File& partial) const;
  void check_status(const HttpResponse& response, const std::string& subject) const;

  std::string name_;
  std::string repository_;
  std::string revision_;
  std::string endpoint_;
  std::string token_;
  std::filesystem::path root_;
  std::string commit_;
  bool offline_;
  /// The hub has failed, and is asked only what the cache cannot tell.
  bool is_down_ = false;
  std::optional<bool> gives_error_codes_;
};

}  // namespace tactus::detail
