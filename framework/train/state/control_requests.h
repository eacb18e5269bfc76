#pragma once

#include <atomic>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>

namespace tactus::detail {

/// What components have asked of the run through a Control.
class ControlRequests {
 public:
  bool wants_stop() const { return wants_stop_; }
  /// The component that asked. Empty if it is in another process.
  const std::string& stopped_by() const { return stopped_by_; }

  void request_stop() { wants_stop_ = true; }
  void credit_stop_to(std::string component) { stopped_by_ = std::move(component); }
  void withdraw_stop() {
    wants_stop_ = false;
    stopped_by_.clear();
  }

  /// Any thread may ask.
  void request_pause() { wants_pause_ = true; }
  bool take_pause_request() { return wants_pause_.exchange(false); }

  void request_save() { wants_save_ = true; }
  bool take_save_request() { return std::exchange(wants_save_, false); }

  void save(nlohmann::json& saved) const {
    saved["stop_requested"] = wants_stop_;
    saved["stopped_by"] = stopped_by_;
  }
  void load(const nlohmann::json& saved) {
    saved.at("stop_requested").get_to(wants_stop_);
    stopped_by_ = wants_stop_ ? saved.value("stopped_by", "") : "";
  }

 private:
  bool wants_stop_ = false;
  std::string stopped_by_;
  std::atomic<bool> wants_pause_ = false;
  bool wants_save_ = false;
};

}  // namespace tactus::detail
