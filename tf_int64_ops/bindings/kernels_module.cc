// tf_int64._kernels: our kernels on DLPack tensors. It does not need TensorFlow. `tf_int64.ops`
// has checked that the output's shape, type and device are the right ones.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <map>
#include <mutex>
#include <utility>

#include "bindings/dlpack.h"
#include "kernels/copy.h"
#include "kernels/resize.h"
#include "kernels/sum.h"

namespace py = pybind11;

namespace tf_int64 {
namespace {

// Makes a device's primary context, the one that frameworks use, current for its lifetime.
class OnDevice {
 public:
  explicit OnDevice(int device) {
    static auto* mutex = new std::mutex;
    static auto* contexts = new std::map<int, driver::Handle>;
    std::lock_guard lock(*mutex);
    driver::Handle& context = (*contexts)[device];
    if (!context) driver::RetainContext(&context, device);
    driver::PushContext(context);
  }
  ~OnDevice() { driver::PopContext.Try(nullptr); }
};

// What a device's calls keep for the next: allocating would cost a sum a good part of its time.
struct Kept {
  static constexpr int64_t kScratchBytes = 16 << 20;
  std::mutex mutex;
  driver::Handle stream = nullptr;
  char* scratch = nullptr;

  static Kept& Of(int device) {
    static auto* mutex = new std::mutex;
    static auto* all = new std::map<int, Kept>;
    std::lock_guard lock(*mutex);
    return (*all)[device];
  }
};

// A stream of our own, and scratch memory from the driver.
class OwnQueue : public Queue {
 public:
  explicit OwnQueue(Kept& kept) : Queue(StreamOf(kept), kMaxPiece), kept_(kept) {}
  ~OwnQueue() override {
    driver::SynchronizeStream.Try(stream());
    for (char* memory : scratch_) driver::Free.Try(memory);
  }

  char* Scratch(int64_t bytes) override {
    bytes = DivideUp(bytes, kAlignment) * kAlignment;
    if (used_ + bytes <= Kept::kScratchBytes) {
      if (!kept_.scratch) driver::Allocate(&kept_.scratch, Kept::kScratchBytes);
      return kept_.scratch + std::exchange(used_, used_ + bytes);
    }
    char* memory;
    driver::Allocate(&memory, bytes);
    return scratch_.emplace_back(memory);
  }

 private:
  static driver::Handle StreamOf(Kept& kept) {
    constexpr unsigned kNonBlocking = 1;
    if (!kept.stream) driver::CreateStream(&kept.stream, kNonBlocking);
    return kept.stream;
  }

  Kept& kept_;
  int64_t used_ = 0;
  std::vector<char*> scratch_;
};

// Runs after all of the device's earlier work, and waits for its own. Returns the output element
// at which each piece starts.
template <class Work>
Shape Run(const DlTensor& out, Work work) {
  if (!out.size()) return {};
  const py::gil_scoped_release unlocked;
  const OnDevice device(*out.device);
  Kept& kept = Kept::Of(*out.device);
  const std::lock_guard lock(kept.mutex);
  driver::SynchronizeContext();
  OwnQueue queue(kept);
  queue.Watch(out);
  work(queue);
  queue.Wait();
  return queue.cuts();
}

Shape Copy(const DlTensor& in, const DlTensor& out, const Axes& axes) {
  return Run(out,
             [&](Queue& queue) { StridedCopy(queue, in.data, out.data, axes, in.element_bytes); });
}

template <auto kResize>
Shape Resize(const DlTensor& in, const DlTensor& out, bool align_corners, bool half_pixel_centers) {
  return Run(out,
             [&](Queue& queue) { kResize(queue, in, out, {align_corners, half_pixel_centers}); });
}

}  // namespace

PYBIND11_MODULE(_kernels, module) {
  py::register_local_exception_translator([](std::exception_ptr error) {
    try {
      if (error) std::rethrow_exception(error);
    } catch (const OutOfMemory& full) {
      PyErr_SetString(PyExc_MemoryError, full.what());
    }
  });
  py::class_<DlTensor>(module, "Tensor")
      .def(py::init<py::capsule>())
      .def_readonly("device", &DlTensor::device)
      .def_readonly("type", &DlTensor::type)
      .def_property_readonly("shape",
                             [](const DlTensor& t) { return py::tuple(py::cast(t.shape)); })
      .def_property_readonly("address", [](const DlTensor& t) { return AddressOf(t.data); })
      .def_property_readonly("bytes", [](const DlTensor& t) { return t.bytes(); })
      .def_property_readonly("is_real", [](const DlTensor& t) { return IsReal(t.dtype); });
  module.def("transpose", [](const DlTensor& in, const DlTensor& out, const Shape& permutation) {
    return Copy(in, out, TransposeAxes(in, permutation));
  });
  module.def("tile", [](const DlTensor& in, const DlTensor& out, const Shape& multiples) {
    return Copy(in, out, TileAxes(in, multiples));
  });
  module.def("sum", [](const DlTensor& in, const DlTensor& out, const Shape& axes) {
    return Run(out, [&](Queue& queue) { Sum(queue, in, MarkAxes(in.shape.size(), axes), out); });
  });
  module.def("resize_nearest", Resize<ResizeNearest>);
  module.def("resize_nearest_gradient", Resize<ResizeNearestGradient>);
}

}  // namespace tf_int64
