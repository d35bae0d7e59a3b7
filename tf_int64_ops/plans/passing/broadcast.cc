// TensorFlow hands NCCL a broadcast's count in an `int`, so each end takes the same stretches in
// turn. A broadcast that does not use NCCL is right at any size.

#include "plans/core/parts.h"
#include "plans/core/rule.h"

namespace tf_int64::plans {
namespace {

// The second version has inputs where the first has attributes.
namespace send_v2 {
enum Input { kInput, kGroupSize, kGroupKey, kInstanceKey };
}
namespace receive_v2 {
enum Input { kGroupSize, kGroupKey, kInstanceKey, kShape };
}

bool AvoidsNccl(const Inputs& inputs) { return !inputs.uses_nccl; }

double DeclaredSize(const CallSizes& call) { return Product(call.declared_shape()); }

// Calls `step` with each stretch, and with the instance key to use for it. A key keeps the shape of
// its first call, and other collectives may wait for it to be launched once. So only the last
// stretch has the op's own key, and the others, which are of one length, have a negative one.
template <class Step>
void ForEachStretch(Call& call, int64_t size, int64_t key, Step step) {
  const int64_t most = call.queue().piece();
  for (int64_t first = 0; first < size; first += most) {
    step(first, Shape{std::min(most, size - first)}, first + most < size ? ~key : key);
  }
}

void SendByCollective(Call& call) {
  using namespace send_v2;
  const bool is_v2 = call.input_count() > kInstanceKey;
  const Tensor in = call.input(kInput);
  if (!is_v2 && call.output_shape() != in.shape) {
    throw InvalidArgument("the input does not have the declared shape");
  }
  const Tensor out = call.AllocateOutput(0, {kInput});
  const int64_t own =
      is_v2 ? call.integer(kInstanceKey, 0) : call.integer_attribute("instance_key");
  ForEachStretch(call, in.size(), own, [&](int64_t first, const Shape& shape, int64_t key) {
    const Tensor from = in.View(first, shape), to = out.View(first, shape);
    if (is_v2) return call.RunStock({{kInput, from}, {kInstanceKey, key}}, {to});
    return call.RunStock({{kInput, from}}, {to}, {{"instance_key", key}, {"shape", shape}});
  });
}

void ReceiveByCollective(Call& call) {
  using namespace receive_v2;
  const bool is_v2 = call.input_count() > kShape;
  const Tensor out = call.AllocateOutput();
  const int64_t own =
      is_v2 ? call.integer(kInstanceKey, 0) : call.integer_attribute("instance_key");
  ForEachStretch(call, out.size(), own, [&](int64_t first, const Shape& shape, int64_t key) {
    const Tensor to = out.View(first, shape);
    if (is_v2) return call.RunStock({{kInstanceKey, key}, {kShape, shape}}, {to});
    return call.RunStock({}, {to}, {{"instance_key", key}, {"shape", shape}});
  });
}

// These two meet by name, and have no key.
void SendByNccl(Call& call) {
  const Tensor in = call.input(0);
  ForEachStretch(call, in.size(), 0, [&](int64_t first, const Shape& shape, int64_t) {
    call.RunStock({{0, in.View(first, shape)}}, {});
  });
}

void ReceiveByNccl(Call& call) {
  const Tensor out = call.AllocateOutput();
  ForEachStretch(call, out.size(), 0, [&](int64_t first, const Shape& shape, int64_t) {
    call.RunStock({{0, shape}}, {out.View(first, shape)});
  });
}

}  // namespace

void AddBroadcastRules(RuleTable& table) {
  table.For("CollectiveBcastSend CollectiveBcastSendV2")
      .Plan("rows", SendByCollective)
      .PassIf(AvoidsNccl);
  table.For("CollectiveBcastRecv CollectiveBcastRecvV2")
      .Plan("rows", ReceiveByCollective)
      .PassIf(AvoidsNccl);
  table.For("_NcclBroadcastSend").Plan("rows", SendByNccl);
  table.For("_NcclBroadcastRecv").Plan("rows", ReceiveByNccl).OutputShapeIn<0>();
  // A collective that is stopped as it allocates would abort all others.
  table.For("CollectiveBcastRecv").OutputBound(DeclaredSize);
  table.For("CollectiveBcastRecvV2").OutputShapeIn<receive_v2::kShape>();
}

}  // namespace tf_int64::plans
