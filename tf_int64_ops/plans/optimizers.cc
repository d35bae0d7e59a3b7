// The optimizers' updates. Their first input is a variable, and so are their slots.
#include "plans/parts.h"
#include "plans/plans.h"

namespace tf_int64::plans {

// Every input that is not a scalar is like the variable.
void DenseUpdate(Call& call) {
  call.Lock(/*writes=*/true);
  const Shape shape = call.input(0).shape;
  std::vector<int> arrays;
  for (int i = 0; i < call.input_count(); ++i) {
    if (call.rank(i) == 0) continue;
    if (call.input(i).shape != shape)
      throw InvalidArgument("a slot or the gradient does not have the variable's shape");
    arrays.push_back(i);
  }
  if (arrays.size() < 2) throw InvalidArgument("the gradient does not have the variable's shape");
  ForEachBox({Product(shape)}, call.queue().piece(), [&](const Box& box) {
    Replaced parts;
    for (int i : arrays) parts.emplace_back(i, call.input(i).View(box.first, box.shape));
    call.RunStock(parts, {});
  });
}

// The stock kernel finds its place in the variable in the type of the indices, so they are widened.
// They are the last input that is not a scalar, and follow the gradient.
void SparseUpdate(Call& call) {
  call.Lock(/*writes=*/true);
  int last = call.input_count() - 1;
  while (last > 1 && call.rank(last) == 0) --last;
  const Tensor indices = call.input(last), gradient = call.input(last - 1);
  if (indices.rank() != 1 || gradient.rank() == 0 || gradient.shape[0] != indices.size() ||
      (indices.dtype != Type::kInt32 && indices.dtype != Type::kInt64)) {
    throw InvalidArgument("the indices must be a vector, with a row of the gradient for each");
  }
  const int64_t row = Product(gradient.shape, 1);
  if (row > kSafeLimit) throw Declined();
  const int64_t rows = std::max<int64_t>(call.queue().piece() / std::max<int64_t>(row, 4), 1);
  ForEachBox(indices.shape, rows, [&](const Box& box) {
    Shape shape = gradient.shape;
    shape[0] = box.shape[0];
    Replaced parts = {{last - 1, gradient.View(box.first * row, shape)},
                      {last, CastTo(call, indices.View(box.first, box.shape), Type::kInt64)}};
    for (int i = 0; i < last - 1; ++i) parts.emplace_back(i, call.input(i));
    call.RunStock(parts, {}, {{"Tindices", Type::kInt64}});
  });
}

}  // namespace tf_int64::plans
