#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace tactus::detail {

struct HttpRequest {
  std::string url;
  /// Sent as a bearer token, if it is not empty.
  std::string token;
  /// Asks for the body from this byte on.
  std::int64_t from = 0;
  /// Takes the body of a 2xx answer, with that status. Without it the request is a HEAD.
  std::function<void(std::int64_t status, std::string_view bytes)> receive;
};

struct HttpResponse {
  /// 0 if there was no whole answer, and then `failure` says why.
  std::int64_t status = 0;
  std::string failure;
  /// With their names in lower case.
  std::map<std::string, std::string> headers;
  /// Where a redirect leads, as a whole URL.
  std::string location;
};

/// Follows no redirect.
HttpResponse send(const HttpRequest& request);

/// Whether two URLs have the same scheme, host and port.
bool same_origin(const std::string& first, const std::string& second);

}  // namespace tactus::detail
