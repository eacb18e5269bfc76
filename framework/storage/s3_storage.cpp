#include "storage/s3_storage.h"

#include "core/environment.h"
#include "core/shared_library.h"

namespace tactus::detail {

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
  static const SharedLibrary library = SharedLibrary::arrow_module("s3");
  return library.find<const S3Module>("tactus_s3")->open(root);
}

}  // namespace tactus::detail
