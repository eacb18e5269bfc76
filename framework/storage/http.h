#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tactus::detail {

/// The certificate authorities that are installed with Tactus, as in the archive, whose libcurl
/// cannot know where it has been unpacked. Empty if there are none, and libcurl's own then serve.
std::string bundled_authorities();

struct HttpRequest {
  std::string url;
  /// Sent as a bearer token, if it is not empty.
  std::string token;
  std::map<std::string, std::string> headers;
  /// Asks for the body from this byte on.
  std::int64_t from = 0;
  /// Takes the body of a 2xx answer, with that status. Without it the request is a HEAD.
  std::function<void(std::int64_t status, std::string_view bytes)> receive;

  /// With a method, such as "POST", the request has a body of `body_size` bytes.
  std::string method;
  std::string content_type;
  std::int64_t body_size = 0;
  /// Fills a buffer with the next bytes of that body, and returns their count.
  std::function<std::size_t(std::span<char> buffer)> read_body;

  /// For basic authentication, which goes before the token.
  std::string username;
  std::string password;
  /// With a region, those two are an access key and its secret, and sign the request for S3.
  std::string s3_region;
  /// PEM files. By default the authorities are those of the environment, or the system's.
  std::string authorities;
  std::string client_certificate;
  bool verifies_server = true;

  /// For how long no byte may pass. By default it is as long as for the hub.
  std::optional<std::int64_t> stall_seconds;
  /// Asked about once a second; true ends the transfer as a failure.
  std::function<bool()> is_cancelled;
};

struct HttpResponse {
  /// 0 if there was no whole answer, and then `failure` says why.
  std::int64_t status = 0;
  std::string failure;
  /// With their names in lower case.
  std::map<std::string, std::string> headers;
  /// Where a redirect leads, as a whole URL.
  std::string location;
  /// The start of the body of an answer that is not 2xx.
  std::string error_body;
};

/// Follows no redirect.
HttpResponse send(const HttpRequest& request);

/// Whether two URLs have the same scheme, host and port.
bool same_origin(const std::string& first, const std::string& second);

/// For a URL's path or query. Slashes stay.
std::string percent_encoded(std::string_view text);

}  // namespace tactus::detail
