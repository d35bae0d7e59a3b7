#include "plans/core/parts.h"

#include "kernels/range.h"

namespace tf_int64::plans {

// The part may be short along its first axis that is longer than 1, and must be whole after that.
bool IsContiguous(const Shape& whole, const Shape& part) {
  size_t axis = 0;
  while (axis < part.size() && part[axis] == 1) ++axis;
  return axis == part.size() || Product(part, axis + 1) == Product(whole, axis + 1);
}

bool IsAligned(const Tensor& view) {
  return reinterpret_cast<uintptr_t>(view.data) % kAlignment == 0;
}

Tensor TemporaryLike(Call& call, Tensor like) {
  const Tensor memory = call.Temporary(Type::kOpaque, {like.bytes()});
  like.data = memory.data;
  like.owner = memory.owner;
  return like;
}

Tensor Clone(Call& call, const Tensor& tensor) {
  const Tensor copy = TemporaryLike(call, tensor);
  call.queue().CopyBytes(copy.data, tensor.data, tensor.bytes());
  return copy;
}

Tensor Concatenated(Call& call, const Tensor& first, const Tensor& second) {
  Tensor like = first;
  like.shape[0] += second.shape[0];
  const Tensor both = TemporaryLike(call, like);
  call.queue().CopyBytes(both.data, first.data, first.bytes());
  call.queue().CopyBytes(both.data + first.bytes(), second.data, second.bytes());
  return both;
}

Tensor ViewOrTemporary(Call& call, const Tensor& tensor, const Window& window) {
  const Tensor part = tensor.View(Dot(window.origin, DenseStrides(tensor.shape, 1)), window.shape);
  return IsContiguous(tensor.shape, window.shape) ? part : TemporaryLike(call, part);
}

Tensor Read(Call& call, const Tensor& tensor, const Window& window) {
  const Tensor part = ViewOrTemporary(call, tensor, window);
  if (!IsContiguous(tensor.shape, window.shape)) {
    Copy(call, tensor, window, part, Shape(part.rank()));
  }
  return part;
}

void Write(Call& call, const Tensor& part, const Tensor& out, const Shape& origin) {
  if (part.data == out.data + Dot(origin, out.strides())) return;
  Place(call, part.data, part.shape, part.strides(), out, origin);
}

void Copy(Call& call, const Tensor& in, const Window& window, const Tensor& out,
          const Shape& origin) {
  const Shape strides = in.strides();
  Place(call, in.data + Dot(window.origin, strides), window.shape, strides, out, origin);
}

void Place(Call& call, const char* in, const Shape& shape, const Shape& strides, const Tensor& out,
           const Shape& origin) {
  const Shape out_strides = out.strides();
  Axes axes;
  for (size_t i = 0; i < shape.size(); ++i) axes.push_back({shape[i], strides[i], out_strides[i]});
  StridedCopy(call.queue(), in, out.data + Dot(origin, out_strides), axes, out.element_bytes);
}

Tensor OutputAsCopyOf(Call& call, int input) {
  const Tensor in = call.input(input);
  call.SetOutputShape(0, in.shape);
  const Tensor out = call.AllocateOutput(0, {input});
  if (out.data != in.data) call.queue().CopyBytes(out.data, in.data, in.bytes());
  return out;
}

const char* OnHost(const Call& call, int input) {
  if (!call.on_host(input)) throw Declined();
  return call.input(input).data;
}

Tensor Element(Call& call, const Tensor& like, const void* value) {
  Tensor element = like.View(0, {});
  element.data = call.queue().Scratch(like.element_bytes);
  for (int i = 0; i < like.element_bytes; ++i) {
    call.queue().FillBytes(element.data + i, value ? static_cast<const char*>(value)[i] : 0, 1);
  }
  return element;
}

void Repeat(Call& call, const Tensor& element, const Tensor& out) {
  Place(call, CastTo(call, element, out.dtype).data, {out.size()}, /*strides=*/{0}, out.Flat(),
        /*origin=*/{0});
}

void FillWith(Call& call, const Tensor& out, const void* value) {
  const char* bytes = static_cast<const char*>(value);
  if (!bytes || std::count(bytes, bytes + out.element_bytes, 0) == out.element_bytes) {
    return call.queue().FillBytes(out.data, 0, out.bytes());
  }
  Repeat(call, Element(call, out, value), out);
}

Tensor Counting(Call& call, int64_t count) {
  const Tensor numbers = call.Temporary(Type::kInt64, {count});
  const int64_t zero = 0, one = 1;
  Range(call.queue(), &zero, &one, numbers);
  return numbers;
}

Tensor Zeros(Call& call, int output, const Shape& shape) {
  call.SetOutputShape(output, shape);
  const Tensor out = call.AllocateOutput(output);
  FillWith(call, out, nullptr);
  return out;
}

void AllZeros(Call& call) {
  for (int i = 0; i < call.output_count(); ++i) Zeros(call, i, call.output_shape(i));
}

Shape DownloadIntegers(Call& call, const Tensor& tensor) {
  const std::vector<char> bytes = Download<char>(call, tensor);
  Shape values(tensor.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = IntegerAt(bytes.data(), tensor.dtype, i);
  return values;
}

Tensor Apply(Call& call, const char* op, const std::vector<Argument>& inputs, const Tensor& out) {
  return call.Run(op, inputs, {out})[0];
}

Tensor CastTo(Call& call, const Tensor& in, Type type, const Tensor& out) {
  if (in.dtype != type) return call.Run("Cast", {in}, {out}, {{"DstT", type}})[0];
  if (!out.data) return in;
  if (out.data != in.data) call.queue().CopyBytes(out.data, in.data, in.bytes());
  return out;
}

Tensor CastInPieces(Call& call, const Tensor& in, Type type, Tensor out) {
  if (in.dtype == type) return CastTo(call, in, type, out);
  if (!out.data) out = call.Temporary(type, in.shape);
  ForEachBox({in.size()}, call.queue().piece(), [&](const Box& box) {
    CastTo(call, in.View(box.first, box.shape), type, out.View(box.first, box.shape));
  });
  return out;
}

void MapInPieces(Call& call, const char* op, const Tensor& in, const Tensor& out) {
  ForEachBox({in.size()}, call.queue().piece(), [&](const Box& box) {
    Apply(call, op, {in.View(box.first, box.shape)}, out.View(box.first, box.shape));
  });
}

void OnHostAtAnySize(Call& call) { call.RunOnHost(); }

void DeclineLargeInputs(const Call& call) {
  for (int i = 0; i < call.input_count(); ++i) {
    if (call.size(i) > call.limit()) throw Declined();
  }
}

void RunSmallOnHost(Call& call) {
  DeclineLargeInputs(call);
  call.RunOnHost();
}

void RequireFits(int64_t value, Type type, const char* what) {
  const int bits = 8 * BytesOf(type);
  if (bits >= 64) return;
  const int64_t bound = int64_t{1} << (IsSigned(type) ? bits - 1 : bits);
  if (-bound <= value && value < bound) return;
  throw Overflow(std::string(what) + " reaches " + std::to_string(value) + ", which " +
                 (IsSigned(type) ? "int" : "uint") + std::to_string(bits) +
                 " can't hold. Ask for a result in int64, or split the tensor.");
}

}  // namespace tf_int64::plans
