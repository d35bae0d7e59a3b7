// Has a compiled function hand a few numbers to the host, which may fail the call.
#pragma once

#include <cstring>

#include "release/custom_call.h"

namespace tf_int64 {

// `Numbers` is a struct of doubles. It has a unique `kTarget` name, and `absl::Status Check()`.
template <class Numbers>
struct HostCheck {
  static constexpr const char* kTarget = Numbers::kTarget;

  // `fields` are scalars of any real or integer type, in the struct's order.
  static void Add(std::vector<xla::XlaOp> fields) {
    using Call = release::CustomCall<HostCheck>;
    xla::XlaBuilder* builder = fields[0].builder();
    for (xla::XlaOp& x : fields) x = xla::Reshape(xla::ConvertElementType(x, xla::F64), {1});
    xla::CustomCall(builder, Call::Target(), {xla::ConcatInDim(builder, fields, 0)},
                    Call::NoResult(), "", /*has_side_effect=*/true, {}, nullptr, xla::SCHEDULE_NONE,
                    Call::kVersion);
  }

  static absl::Status Run(release::Stream stream, char* const* buffers) {
    Numbers numbers;
    if (!stream) {
      std::memcpy(&numbers, buffers[0], sizeof numbers);
    } else if (driver::DownloadAsync.Try(&numbers, buffers[0], sizeof numbers, *stream) ||
               driver::SynchronizeStream.Try(*stream)) {
      return absl::InternalError("the card failed before a count could be checked");
    }
    return numbers.Check();
  }
};

// Appends the least and the greatest element of `x`.
inline void AppendExtremes(xla::XlaOp x, std::vector<xla::XlaOp>& fields) {
  xla::XlaBuilder* builder = x.builder();
  const xla::PrimitiveType type = builder->GetShape(x)->element_type();
  fields.push_back(xla::ReduceAll(x, xla::MaxValue(builder, type),
                                  xla::CreateScalarMinComputation(type, builder)));
  fields.push_back(xla::ReduceAll(x, xla::MinValue(builder, type),
                                  xla::CreateScalarMaxComputation(type, builder)));
}

}  // namespace tf_int64
