// Where our kernels run: a stream of the current CUDA context, with scratch memory.
#pragma once

#include <string>

#include "kernels/boxes.h"
#include "kernels/driver.h"

namespace tf_int64 {

class Queue {
 public:
  Queue(driver::Handle stream, int64_t piece) : stream_(stream), piece_(piece) {}
  virtual ~Queue() = default;

  // The most positions that one launch may cover.
  int64_t piece() const { return piece_; }

  // Aligned memory that stays valid for all work put on this queue.
  virtual char* Scratch(int64_t bytes) = 0;

  // The element of the watched result at which each piece of the work has started to write.
  const Shape& cuts() const { return cuts_; }
  void Watch(const Tensor& result) { watched_ = result; }
  // A piece that writes elsewhere, such as to scratch memory, is left out.
  void NotePiece(const char* out) {
    if (!watched_.data) return;
    const int64_t at = out - watched_.data;
    if (at >= 0 && at < watched_.bytes()) cuts_.push_back(at / watched_.element_bytes);
  }

  // Launches `tf_int64_<kernel>` of `<module>.cu`, with kBlockThreads threads in a block.
  // `shared_bytes` is the size of its `LaunchShared`, which can be up to 48 KiB.
  void Launch(const char* module, const std::string& kernel, int64_t blocks, void* arguments,
              int shared_bytes = 0);
  void CopyBytes(char* to, const char* from, int64_t bytes);
  void FillBytes(char* to, unsigned char value, int64_t bytes);
  void Wait();
  // Both wait for the queue, so the host's memory is free to use afterwards.
  void Upload(char* to, const void* from, int64_t bytes);
  void Download(void* to, const char* from, int64_t bytes);

 protected:
  driver::Handle stream() const { return stream_; }
  // Asked before any work, which is left out on false. `reads` says that the host needs its result.
  virtual bool Admits(bool /*reads*/) { return true; }

 private:
  driver::Handle stream_;
  int64_t piece_;
  Tensor watched_{};
  Shape cuts_;
};

// The end of a kernel's name: a real or integer type, and how many elements it loads at once.
std::string TypeName(Type type);
std::string VectorName(Type type, int count);

}  // namespace tf_int64
