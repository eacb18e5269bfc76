#pragma once

#include <map>
#include <string>
#include <utility>

#include "ops/reading.h"
#include "tactus/train/attachment.h"

namespace tactus::detail {

/// What has been logged since the last record, which the next one takes.
class LoggedValues {
 public:
  bool empty() const { return numbers_.empty() && attachments_.empty(); }
  bool has_number(const std::string& key) const { return numbers_.contains(key); }

  void add(const std::string& key, ops::Reading number) { numbers_[key] = std::move(number); }
  void attach(const std::string& key, Attachment attachment) {
    attachments_[key] = std::move(attachment);
  }

  std::map<std::string, ops::Reading> take_numbers() { return std::exchange(numbers_, {}); }
  std::map<std::string, Attachment> take_attachments() { return std::exchange(attachments_, {}); }

 private:
  std::map<std::string, ops::Reading> numbers_;
  std::map<std::string, Attachment> attachments_;
};

}  // namespace tactus::detail
