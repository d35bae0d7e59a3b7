// The inputs that hold other tensors: lists, TensorFlow 1's tensor arrays, and CSR matrices.
#pragma once

#include "kernels/tensor.h"

namespace tf_int64 {

struct List {
  std::vector<Tensor> elements;        // One that was never set has no data and no axes.
  std::optional<Shape> element_shape;  // If its rank is known. An unknown size is -1.
};

// The entries of a batch of CSR matrices.
struct SparseEntries {
  Tensor values;
  Shape starts;  // Where each matrix's values start, and where the last one's end.
};

struct ArrayState {
  int64_t size;
  int64_t joined;  // How many elements a concatenation takes.
  bool grows;
};

// Each member is about the call's first input, and declines if that is of another kind.
class Containers {
 public:
  virtual ~Containers() = default;

  virtual List list() const = 0;

  // Opening an array checks the call's type and element shape.
  virtual ArrayState OpenArray() = 0;
  virtual void WriteToArray(int64_t index, const Tensor& value) = 0;
  // Notes how many parts it was split into, for the gradient.
  virtual void MarkArray(int64_t parts) = 0;

  virtual SparseEntries sparse_matrix_entries() const = 0;
  // Makes the output a CSR matrix with the input's indices, and returns its unwritten values.
  virtual Tensor AllocateSparseMatrixLikeInput() = 0;
};

}  // namespace tf_int64
