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
  // Told where each piece of the work starts to write.
  virtual void NotePiece(const char* /*out*/) {}

  // Launches `tf_int64_<kernel>` of `<module>.cu`, with kBlockThreads threads in a block.
  void Launch(const char* module, const std::string& kernel, int64_t blocks, void* arguments);
  void CopyBytes(char* to, const char* from, int64_t bytes);
  void FillBytes(char* to, unsigned char value, int64_t bytes);
  void Wait();
  // Both wait for the queue, so the host's memory is free to use afterwards.
  void Upload(char* to, const void* from, int64_t bytes);
  void Download(void* to, const char* from, int64_t bytes);

 protected:
  driver::Handle stream() const { return stream_; }

 private:
  driver::Handle stream_;
  int64_t piece_;
};

// The end of a kernel's name: a real or integer type, and how many elements it loads at once.
std::string TypeName(Type type);
std::string VectorName(Type type, int count);

}  // namespace tf_int64
