// A GPU device whose kernels take their device memory from another allocator.
#pragma once

#include "runtime/hook/hook.h"

namespace tf_int64 {

// Every allocation from it fails.
class NoMemory : public tf::Allocator {
 public:
  static NoMemory* Get() {
    static auto* one = new NoMemory;
    return one;
  }
  std::string Name() override { return "no memory"; }
  void* AllocateRaw(size_t, size_t) override { return nullptr; }
  void DeallocateRaw(void*) override {}
};

class DeviceWithAllocator : public tf::Device {
 public:
  DeviceWithAllocator(tf::Device* real, tf::Allocator* allocator)
      : Device(real->env(), real->attributes()), real_(real), allocator_(allocator) {}

  tf::Allocator* GetAllocator(tf::AllocatorAttributes attributes) override {
    return attributes.on_host() ? real_->GetAllocator(attributes) : allocator_;
  }
  // Eigen's scratch memory outlives a call, so it comes from the real allocator.
  absl::Status ReinitializeGpuDevice(tf::OpKernelContext* context, tf::PerOpGpuDevice* device,
                                     tf::DeviceContext* streams, tf::Allocator*) override {
    return real_->ReinitializeGpuDevice(context, device, streams, real_->GetAllocator({}));
  }
  const CpuWorkerThreads* tensorflow_cpu_worker_threads() const override {
    return real_->tensorflow_cpu_worker_threads();
  }
  const AcceleratorDeviceInfo* tensorflow_accelerator_device_info() const override {
    return real_->tensorflow_accelerator_device_info();
  }
  bool has_eigen_cpu_device() const override { return real_->has_eigen_cpu_device(); }
  const Eigen::ThreadPoolDevice* eigen_cpu_device() override { return real_->eigen_cpu_device(); }
  tf::PerOpGpuDevice* MakeGpuDevice() override { return real_->MakeGpuDevice(); }
  DeviceBase* UnderlyingDevice() override { return real_->UnderlyingDevice(); }
  const DeviceBase* UnderlyingDevice() const override { return real_->UnderlyingDevice(); }
  tf::ResourceMgr* resource_manager() override { return real_->resource_manager(); }
  absl::Status Sync() override { return real_->Sync(); }

 private:
  tf::Device* const real_;
  tf::Allocator* const allocator_;
};

}  // namespace tf_int64
