#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <string>
#include <thread>

#include "remote/run_sender.h"

namespace tactus::detail {

/// Sends a run folder to a Storage as it changes, on a thread of its own.
class Mirror {
 public:
  Mirror(const std::filesystem::path& run_dir, const std::shared_ptr<Storage>& storage)
      : dir_(run_dir), address_(storage->address()), sender_(run_dir, storage) {}

  /// From now on a failure is a warning, and is tried again.
  void start();
  /// Ends the thread, and leaves the file that it was sending.
  void stop() { thread_ = {}; }
  /// Stops, and sends all that is left. It throws the last error if the Storage fails for as long
  /// as `patience` with no file getting through.
  void finish(std::chrono::nanoseconds patience);

 private:
  void watch(const std::stop_token& stop);

  std::filesystem::path dir_;
  std::string address_;
  RunSender sender_;
  std::jthread thread_;
};

}  // namespace tactus::detail
