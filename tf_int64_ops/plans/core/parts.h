// Reading and writing parts of tensors, and the small steps that plans are put together from.
#pragma once

#include "kernels/copy.h"
#include "plans/core/call.h"

namespace tf_int64::plans {

// A block of a tensor, of the same rank.
struct Window {
  Shape origin, shape;
};

bool IsContiguous(const Shape& whole, const Shape& part);
// Whether a stock kernel can take the view as it is.
bool IsAligned(const Tensor& view);
// Unwritten memory of the same shape and type, which may be one that plans don't know.
Tensor TemporaryLike(Call& call, Tensor like);
Tensor Clone(Call& call, const Tensor& tensor);
// A copy of both, one after the other along their first axis.
Tensor Concatenated(Call& call, const Tensor& first, const Tensor& second);
// A view of the window if it is contiguous, and else unwritten memory of its shape.
Tensor ViewOrTemporary(Call& call, const Tensor& tensor, const Window& window);
// A view of the window if it is contiguous, and else a copy.
Tensor Read(Call& call, const Tensor& tensor, const Window& window);
// Copies `part` into `out` at `origin`, unless it is a view of that place.
void Write(Call& call, const Tensor& part, const Tensor& out, const Shape& origin);
void Copy(Call& call, const Tensor& in, const Window& window, const Tensor& out,
          const Shape& origin);
// Copies an array of `shape`, read with `strides`, into `out` at `origin`.
void Place(Call& call, const char* in, const Shape& shape, const Shape& strides, const Tensor& out,
           const Shape& origin);

// Output 0, with the values of an input. It takes that input's memory if nothing else needs it.
Tensor OutputAsCopyOf(Call& call, int input);

// An input's bytes, for the host to read. Declines if they are in device memory.
const char* OnHost(const Call& call, int input);

// One element in device memory, from one of that type in host memory or, if `value` is null, 0.
Tensor Element(Call& call, const Tensor& like, const void* value);
// Fills `out` with an element in device memory, cast to its type.
void Repeat(Call& call, const Tensor& element, const Tensor& out);
void FillWith(Call& call, const Tensor& out, const void* value);

// 0, 1, 2 and so on, in int64.
Tensor Counting(Call& call, int64_t count);

// Allocates an output of this shape, full of zeros.
Tensor Zeros(Call& call, int output, const Shape& shape);
// The plan of a call whose outputs are all zeros.
void AllZeros(Call& call);

template <class T>
Tensor Upload(Call& call, Type type, const std::vector<T>& values) {
  const Tensor made = call.Temporary(type, {static_cast<int64_t>(values.size())});
  call.queue().Upload(made.data, values.data(), made.bytes());
  return made;
}
template <class T>
Tensor Scalar(Call& call, Type type, T value) {
  return Upload(call, type, std::vector<T>{value}).View(0, {});
}

template <class T>
std::vector<T> Download(Call& call, const Tensor& tensor) {
  std::vector<T> values(tensor.bytes() / sizeof(T));
  call.queue().Download(values.data(), tensor.data, tensor.bytes());
  return values;
}
Shape DownloadIntegers(Call& call, const Tensor& tensor);

// The first output of another op, which must be no larger than a piece.
Tensor Apply(Call& call, const char* op, const std::vector<Argument>& inputs,
             const Tensor& out = {});
// `in` itself if it is of that type and there is no `out`.
Tensor CastTo(Call& call, const Tensor& in, Type type, const Tensor& out = {});
// The same for a tensor of any size.
Tensor CastInPieces(Call& call, const Tensor& in, Type type, Tensor out = {});
// An elementwise op of one input, on tensors of any size.
void MapInPieces(Call& call, const char* op, const Tensor& in, const Tensor& out);

// The plan of kind "host": the op's CPU kernel, which counts in 64 bits.
void OnHostAtAnySize(Call& call);
// For a detour: leaves a call with a large input to the op's plan or the guard.
void DeclineLargeInputs(const Call& call);
// The CPU kernel as a detour.
void RunSmallOnHost(Call& call);

// Throws Overflow unless a result of `type` can hold this count or index.
void RequireFits(int64_t value, Type type, const char* what);

}  // namespace tf_int64::plans
