#include "device/runtime.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <functional>
#include <utility>

#include "device/memory.h"
#include "device/test_device.h"

// LibTorch takes PrivateUse1 for the accelerator once this is true, and its own version can never
// become false again. This one replaces it, so that other tests find no accelerator.
bool c10::is_privateuse1_backend_registered() {
  return tactus::test::TestDevice::active() != nullptr;
}

namespace tactus::test {
namespace {

c10::Device only_device() { return {kTestDeviceType, 0}; }

c10::Stream stream_numbered(c10::StreamId id) {
  return c10::Stream(c10::Stream::UNSAFE, only_device(), id);
}

// Work is done as it is queued, so streams are only names, and an event is what waits for it.
class DeviceGuard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return kTestDeviceType; }
  // Also while no TestDevice lives, since autograd starts its devices' threads only once.
  c10::DeviceIndex deviceCount() const noexcept override { return 1; }
  c10::Device getDevice() const override { return only_device(); }
  c10::Device exchangeDevice(c10::Device device) const override {
    setDevice(device);
    return only_device();
  }
  void setDevice(c10::Device device) const override {
    TORCH_CHECK(device.index() <= 0, "there is no ", device);
  }
  void uncheckedSetDevice(c10::Device /*device*/) const noexcept override {}

  c10::Stream getStream(c10::Device /*device*/) const override { return stream_numbered(current); }
  c10::Stream getDefaultStream(c10::Device /*device*/) const override { return stream_numbered(0); }
  c10::Stream getStreamFromGlobalPool(c10::Device /*device*/, bool /*is_urgent*/) const override {
    return stream_numbered(1);
  }
  c10::Stream exchangeStream(c10::Stream stream) const override {
    return stream_numbered(std::exchange(current, stream.id()));
  }
  void synchronizeStream(const c10::Stream& /*stream*/) const override { synchronizeDevice(0); }
  void synchronizeDevice(c10::DeviceIndex /*index*/) const override {
    TestDevice::current().synchronize();
  }

  void record(void** event, const c10::Stream& /*stream*/, c10::DeviceIndex index,
              c10::EventFlag /*flag*/) const override {
    destroyEvent(std::exchange(*event, new Wait(TestDevice::current().event())), index);
  }
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
  void synchronizeEvent(void* event) const override {
    if (event != nullptr) (*static_cast<Wait*>(event))();
  }
  void destroyEvent(void* event, c10::DeviceIndex /*index*/) const noexcept override {
    delete static_cast<Wait*>(event);
  }

 private:
  using Wait = std::function<void()>;

  static inline thread_local c10::StreamId current = 0;
};

class DeviceGenerator final : public c10::GeneratorImpl {
 public:
  explicit DeviceGenerator(at::Generator host = at::detail::createCPUGenerator())
      : GeneratorImpl(only_device(), c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)),
        host_(std::move(host)) {}

  const at::Generator& host() const { return host_; }

  // With one seed, it must not draw what the CPU draws.
  void set_current_seed(std::uint64_t seed) override { host_.set_current_seed(~seed); }
  std::uint64_t current_seed() const override { return ~host_.current_seed(); }
  std::uint64_t seed() override { return ~host_.seed(); }
  void set_offset(std::uint64_t offset) override { host_.set_offset(offset); }
  std::uint64_t get_offset() const override { return host_.get_offset(); }
  void set_state(const c10::TensorImpl& state) override {
    host_.unsafeGetGeneratorImpl()->set_state(state);
  }
  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    return host_.unsafeGetGeneratorImpl()->get_state();
  }

 private:
  GeneratorImpl* clone_impl() const override { return new DeviceGenerator(host_.clone()); }

  at::Generator host_;
};

struct DeviceHooks final : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return TestDevice::active() != nullptr; }
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return isAvailable(); }
  bool isPinnedPtr(const void* data) const override { return is_pinned(data); }
  c10::Allocator* getPinnedMemoryAllocator() const override { return &pinned_allocator(); }
  at::Generator getNewGenerator(c10::DeviceIndex /*index*/) const override {
    return at::make_generator<DeviceGenerator>();
  }
  const at::Generator& getDefaultGenerator(c10::DeviceIndex index) const override {
    static const at::Generator only = getNewGenerator(index);
    return only;
  }
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
[[maybe_unused]] const bool is_registered = [] {
  const c10::impl::DeviceGuardImplRegistrar guard(kTestDeviceType, new DeviceGuard);
  at::RegisterPrivateUse1HooksInterface(new DeviceHooks);
  c10::SetAllocator(kTestDeviceType, &device_allocator());
  return true;
}();

}  // namespace

at::Generator host_generator(const at::Generator& on_device) {
  return on_device.get<DeviceGenerator>()->host();
}

}  // namespace tactus::test
