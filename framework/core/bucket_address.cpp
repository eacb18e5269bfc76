#include "core/bucket_address.h"

#include <algorithm>
#include <cctype>
#include <format>

#include "core/strings.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

// `rest` follows the scheme. A secret key may have slashes, so its "@" can come late.
bool has_credentials(std::string_view rest) {
  const std::string_view first = rest.substr(0, rest.find('/'));
  const bool has_user = first.find_first_of(":@") != std::string_view::npos &&
                        rest.find('@') != std::string_view::npos;
  return has_user || rest.find('=', rest.find('?')) != std::string_view::npos;
}

bool is_bucket_name(std::string_view name) {
  return !name.empty() && !name.starts_with('.') && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_';
  });
}

}  // namespace

BucketAddress BucketAddress::parse(const std::filesystem::path& address) {
  std::string_view rest = std::string_view(address.native()).substr(kBucketScheme.size());
  if (has_credentials(rest)) {
    throw InputError(
        "a bucket's address must have no credentials and no query, since it is logged and saved; "
        "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY instead");
  }
  while (rest.ends_with('/')) rest.remove_suffix(1);
  const std::size_t slash = std::min(rest.find('/'), rest.size());
  BucketAddress parts{std::string(rest.substr(0, slash)),
                      std::string(rest.substr(std::min(slash + 1, rest.size())))};
  if (!is_bucket_name(parts.bucket)) {
    throw InputError(
        "expected a bucket's name after s3://; a server's address goes in AWS_ENDPOINT_URL");
  }
  if (!parts.key.empty() && !is_plain_key(parts.key)) {
    throw InputError(address.string() + R"(: a key cannot have "//", "." or ".." in it)");
  }
  return parts;
}

std::string BucketAddress::to_string() const {
  return std::format("{}{}{}{}", kBucketScheme, bucket, key.empty() ? "" : "/", key);
}

bool is_plain_key(const std::string& key) {
  return !key.empty() && !key.ends_with('/') &&
         std::ranges::none_of(split(key, '/'), [](const std::string& step) {
           return step.empty() || step == "." || step == "..";
         });
}

std::string without_credentials(std::string text) {
  constexpr std::string_view kMark = "://";
  for (std::size_t at = text.find(kMark); at != std::string::npos; at = text.find(kMark, at)) {
    at += kMark.size();
    std::string_view rest = std::string_view(text).substr(at);
    rest = rest.substr(0, rest.find_first_of(" \n\""));
    if (rest.ends_with(':')) rest.remove_suffix(1);
    if (has_credentials(rest)) text.replace(at, rest.size(), "...");
  }
  return text;
}

}  // namespace tactus::detail
