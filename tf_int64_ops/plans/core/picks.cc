#include "plans/core/picks.h"

namespace tf_int64::plans {

// The sizes are known only afterwards, so the results that there is no room to keep are made twice.
void JoinPicks(Call& call, const Shape& shape, int64_t limit,
               const std::function<Tensors(const Box&)>& pick) {
  std::vector<Tensors> kept;
  std::vector<Shape> shapes;
  int64_t room = limit;
  ForEachBox(shape, limit, [&](const Box& box) {
    const Tensors picked = pick(box);
    shapes.resize(picked.size());
    for (size_t i = 0; i < picked.size(); ++i) {
      const int64_t before = shapes[i].empty() ? 0 : shapes[i][0];
      shapes[i] = picked[i].shape;
      shapes[i][0] += before;
      room -= picked[i].size();
    }
    if (room >= 0) kept.push_back(picked);
  });
  Tensors rests;
  for (size_t i = 0; i < shapes.size(); ++i) {
    call.SetOutputShape(i, shapes[i]);
    rests.push_back(call.AllocateOutput(i));
  }
  size_t number = 0;
  ForEachBox(shape, limit, [&](const Box& box) {
    const Tensors picked = number < kept.size() ? std::move(kept[number++]) : pick(box);
    for (size_t i = 0; i < picked.size(); ++i) {
      call.queue().NotePiece(rests[i].data);
      call.queue().CopyBytes(rests[i].data, picked[i].data, picked[i].bytes());
      rests[i].data += picked[i].bytes();
    }
  });
}

}  // namespace tf_int64::plans
