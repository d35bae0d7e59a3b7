// For ops that treat their leading axes independently: the stock kernel takes some rows at a time.
#pragma once

#include "plans/core/cut.h"

namespace tf_int64::plans {

// What a tensor has for each row, which is its last axes.
enum class PerRow { kScalar = 0, kVector = 1, kMatrix = 2 };

// Each tensor keeps its rank. An input that is not given to `In` reaches each piece whole. Every
// output takes one call of an `Out` member, in the op's order, which allocates it in the shape
// that the op's shape function gives.
class Rows {
 public:
  // A kernel whose temporaries are `spread` times its tensors gets pieces that much smaller. If
  // they don't grow with those, use Cut and its `Hidden`.
  explicit Rows(Call& call, int64_t spread = 1) : call_(call), cut_(call, spread) {}

  Rows& In(int input, PerRow kind);
  Rows& EveryInput(PerRow kind);
  Rows& Out(PerRow kind);
  // It may take the memory of that input.
  Rows& OutInPlaceOf(int input, PerRow kind);
  // Such as the gradient of a weight that all rows share.
  Rows& OutSummedOverRows();
  void Run() { cut_.Run(); }

 private:
  Rows& AddOutput(const Tensor& out, PerRow kind);

  Call& call_;
  Cut cut_;
  int outputs_ = 0;
};

// The threads of a stock reduction of input 0's rows, if they have one column, and else 0.
double OneColumnBound(const CallSizes& call);

}  // namespace tf_int64::plans
