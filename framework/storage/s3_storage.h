#pragma once

#include "core/bucket_address.h"
#include "storage/storage.h"

namespace tactus::detail {

/// Whether this build has Arrow's S3 file system.
bool has_s3();

/// The server that the environment names, or nothing for Amazon's.
std::string s3_endpoint();

/// Loads the module in s3/, and with it Apache Arrow. The credentials are the AWS SDK's usual ones.
/// An InputError in a build without S3.
std::unique_ptr<Storage> open_s3(const BucketAddress& root);

/// The module exports one as `tactus_s3`.
struct S3Module {
  std::unique_ptr<Storage> (*open)(const BucketAddress& root);
};

}  // namespace tactus::detail
