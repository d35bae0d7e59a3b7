// Cuts a call along the axes that its tensors share, and runs the stock kernel on each piece.
//
// Each tensor's axes are labelled, as in an einsum. A '.' marks an axis that must stay whole, and
// an axis of size 1 is broadcast. An output that lacks a label which is cut is the total of its
// pieces, which run in float32 if it has 16 bits. A piece is a view where it is contiguous, and
// otherwise goes through a smaller copy.
//
// The plans use n, h, w and c for the batch, height, width and channels, r for rows, and a and b
// for the axes before and after one that stays whole. A plan explains any other letter.
#pragma once

#include <array>

#include "plans/core/parts.h"

namespace tf_int64::plans {

// A label is one byte.
constexpr int kLabelCount = 256;

// `count` distinct labels, none of them a letter. Declines above 128.
std::string Labels(int count);

struct Piece {
  std::array<int64_t, kLabelCount> origins{}, sizes{};  // By label.
  // As RunStock takes them.
  Replaced inputs;
  Tensors outputs;

  int64_t origin(unsigned char label) const { return origins[label]; }
  int64_t size(unsigned char label) const { return std::max<int64_t>(sizes[label], 1); }
  // The part of the op's input `index`, which the cut must have been given.
  Tensor& input(int index);
};

class Cut {
 public:
  // A kernel whose temporaries are `spread` times its tensors gets pieces that much smaller.
  explicit Cut(Call& call, int64_t spread = 1)
      : call_(call), limit_(std::max<int64_t>(call.queue().piece() / spread, 1)) {}

  // `index` is the op's input. One that is not given reaches each piece whole.
  Cut& In(int index, const Tensor& view, const std::string& labels);
  Cut& In(int index, const std::string& labels) { return In(index, call_.input(index), labels); }
  // The outputs are given in their order.
  Cut& Out(const Tensor& view, const std::string& labels);
  // An array that the kernel counts or allocates by itself.
  Cut& Hidden(const Shape& shape, const std::string& labels);
  // No piece is longer than `size` along this label.
  Cut& AtMost(char label, int64_t size);
  // For a product: its inputs are cut along an axis that the large ones share, where that leaves a
  // total of small parts. Each is then read once, and not once for every part of the other.
  Cut& PreferShared() {
    prefers_shared_ = true;
    return *this;
  }
  // The elementwise op that joins partial results, if they are not added.
  Cut& JoinBy(const char* op) {
    join_ = op;
    return *this;
  }

  // The step takes pieces of any size, since it cuts an axis that is whole here.
  Cut& StepCutsFurther() {
    step_cuts_further_ = true;
    return *this;
  }

  // Calls `step` for each piece, which must fill its outputs. The default is the stock kernel.
  // Declines if some tensor can't be cut small enough.
  void Run(const std::function<void(Piece&)>& step);
  void Run();

 private:
  enum class Role { kInput, kOutput, kHidden };
  struct Operand {
    Role role;
    int index;
    Tensor tensor;
    std::basic_string<unsigned char> labels;
  };

  Cut& Add(Role role, int index, const Tensor& view, const std::string& labels);
  Shape PartOf(const Operand& operand, const std::array<int64_t, kLabelCount>& sizes) const;
  Window WindowOf(const Operand& operand, const Piece& piece) const;
  int64_t PartsInTotal(const Operand& operand) const;
  Type TypeOfPart(const Operand& operand) const;
  int64_t WeightOf(const Operand& operand, bool in_float32) const;
  bool IsShared(unsigned char label) const;
  bool ShrinkHeaviest();

  Call& call_;
  const int64_t limit_;
  const char* join_ = "AddV2";
  bool prefers_shared_ = false, step_cuts_further_ = false;
  std::vector<Operand> operands_;
  std::array<int64_t, kLabelCount> sizes_{}, steps_{};  // 0 for a label that is not in use.
};

}  // namespace tf_int64::plans
