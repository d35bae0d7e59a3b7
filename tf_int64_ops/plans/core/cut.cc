#include "plans/core/cut.h"

#include <map>

#include "plans/core/totals.h"

namespace tf_int64::plans {
namespace {

constexpr unsigned char kWhole = '.';
// What a copied, converted or totalled part counts for, so that all of those fit into the room of
// one piece.
constexpr int64_t kCopyWeight = 4, kFloat32Weight = 8, kTotalWeight = 16;

}  // namespace

std::string Labels(int count) {
  constexpr int kFirstNonAscii = 128;
  if (count > kLabelCount - kFirstNonAscii) throw Declined();
  std::string labels(count, 0);
  std::iota(labels.begin(), labels.end(), static_cast<char>(kFirstNonAscii));
  return labels;
}

Tensor& Piece::input(int index) {
  for (auto& [position, argument] : inputs) {
    if (position == index) return std::get<Tensor>(argument);
  }
  throw std::logic_error("the cut was not given input " + std::to_string(index));
}

Cut& Cut::Add(Role role, int index, const Tensor& view, const std::string& labels) {
  if (labels.size() != view.shape.size()) {
    throw InvalidArgument("a tensor has " + std::to_string(view.rank()) + " axes in place of " +
                          std::to_string(labels.size()));
  }
  Operand& operand =
      operands_.emplace_back(Operand{role, index, view, {labels.begin(), labels.end()}});
  for (int axis = 0; axis < view.rank(); ++axis) {
    unsigned char& label = operand.labels[axis];
    if (view.shape[axis] <= 1) label = kWhole;
    if (label == kWhole) continue;
    if (sizes_[label] && sizes_[label] != view.shape[axis]) {
      throw InvalidArgument("axes that must match have the sizes " + std::to_string(sizes_[label]) +
                            " and " + std::to_string(view.shape[axis]));
    }
    sizes_[label] = steps_[label] = view.shape[axis];
  }
  return *this;
}

Cut& Cut::In(int index, const Tensor& view, const std::string& labels) {
  return Add(Role::kInput, index, view, labels);
}

Cut& Cut::Out(const Tensor& view, const std::string& labels) {
  return Add(Role::kOutput, /*index=*/0, view, labels);
}

Cut& Cut::Hidden(const Shape& shape, const std::string& labels) {
  return Add(Role::kHidden, /*index=*/0, {nullptr, shape}, labels);
}

Cut& Cut::AtMost(char label, int64_t size) {
  int64_t& step = steps_[static_cast<unsigned char>(label)];
  step = std::min(step, size);
  return *this;
}

Shape Cut::PartOf(const Operand& operand, const std::array<int64_t, kLabelCount>& sizes) const {
  Shape part = operand.tensor.shape;
  for (size_t axis = 0; axis < part.size(); ++axis) {
    if (operand.labels[axis] != kWhole) part[axis] = sizes[operand.labels[axis]];
  }
  return part;
}

Window Cut::WindowOf(const Operand& operand, const Piece& piece) const {
  Window window{{}, PartOf(operand, piece.sizes)};
  for (unsigned char label : operand.labels) window.origin.push_back(piece.origin(label));
  return window;
}

// How many pieces go into each part of an output.
int64_t Cut::PartsInTotal(const Operand& operand) const {
  if (operand.role != Role::kOutput) return 1;
  int64_t parts = 1;
  for (int label = 0; label < kLabelCount; ++label) {
    if (sizes_[label] && operand.labels.find(label) == operand.labels.npos) {
      parts *= DivideUp(sizes_[label], steps_[label]);
    }
  }
  return parts;
}

// The type in which a piece gives its part of an output. A maximum or a minimum is not rounded.
Type Cut::TypeOfPart(const Operand& operand) const {
  const bool rounds = std::string_view(join_) == "AddV2" || std::string_view(join_) == "Mul";
  const Type type = operand.tensor.dtype;
  return rounds && PartsInTotal(operand) > 1 ? PartialType(type) : type;
}

int64_t Cut::WeightOf(const Operand& operand, bool in_float32) const {
  if (PartsInTotal(operand) > 1) return kTotalWeight;
  if (operand.role == Role::kHidden) return 1;
  if (in_float32 && Is16BitFloat(operand.tensor.dtype)) return kFloat32Weight;
  return IsContiguous(operand.tensor.shape, PartOf(operand, steps_)) ? 1 : kCopyWeight;
}

// Whether each tensor that lacks the label can stay whole.
bool Cut::IsShared(unsigned char label) const {
  return std::all_of(operands_.begin(), operands_.end(), [&](const Operand& operand) {
    const int64_t room = operand.role == Role::kOutput ? limit_ / kTotalWeight : limit_;
    return operand.labels.find(label) != operand.labels.npos ||
           Product(PartOf(operand, steps_)) <= room;
  });
}

// Cuts the part that is furthest over the limit, along its outermost axis, which keeps it
// contiguous. False if no part that is over can be cut.
bool Cut::ShrinkHeaviest() {
  double heaviest = limit_;
  int64_t* step = nullptr;
  const bool in_float32 = std::any_of(operands_.begin(), operands_.end(), [&](const Operand& any) {
    return TypeOfPart(any) != any.tensor.dtype;
  });
  for (const Operand& operand : operands_) {
    double load = WeightOf(operand, in_float32);
    for (int64_t size : PartOf(operand, steps_)) load *= size;
    auto labels = operand.labels;
    if (prefers_shared_) {
      std::stable_partition(labels.begin(), labels.end(),
                            [&](unsigned char label) { return IsShared(label); });
    }
    const auto label = std::find_if(labels.begin(), labels.end(),
                                    [&](unsigned char label) { return steps_[label] > 1; });
    if (load > heaviest && label != labels.end()) {
      heaviest = load;
      step = &steps_[*label];
    }
  }
  if (!step) return false;
  // The load is proportional to the step. It shrinks by at least 1, so that the cutting ends.
  *step = StepWithin(std::clamp<int64_t>(*step * (limit_ / heaviest), 1, *step - 1));
  return true;
}

void Cut::Run() {
  Run([&](Piece& piece) { call_.RunStock(piece.inputs, piece.outputs); });
}

void Cut::Run(const std::function<void(Piece&)>& step) {
  while (ShrinkHeaviest()) continue;
  // The outputs' labels come first, so that the pieces of one total follow each other.
  std::basic_string<unsigned char> order;
  bool has_outputs = false, writes = false;
  for (Role role : {Role::kOutput, Role::kInput, Role::kHidden}) {
    for (const Operand& operand : operands_) {
      if (operand.role != role) continue;
      if (!step_cuts_further_ && Product(PartOf(operand, steps_)) > kSafeLimit) throw Declined();
      if (role == Role::kOutput) {
        has_outputs = true;
        writes |= operand.tensor.size() > 0;
      }
      for (unsigned char label : operand.labels) {
        if (label != kWhole && order.find(label) == order.npos) order += label;
      }
    }
  }
  if (has_outputs && !writes) return;
  Shape counts;
  for (unsigned char label : order) counts.push_back(DivideUp(sizes_[label], steps_[label]));

  std::map<std::pair<const Operand*, Shape>, Total> totals;
  ForEachBox(counts, 1, [&](const Box& at) {
    Piece piece;
    for (size_t i = 0; i < order.size(); ++i) {
      const unsigned char label = order[i];
      piece.origins[label] = at.origin[i] * steps_[label];
      piece.sizes[label] = std::min(steps_[label], sizes_[label] - piece.origins[label]);
    }
    for (const Operand& operand : operands_) {
      const Window window = WindowOf(operand, piece);
      if (operand.role == Role::kInput) {
        piece.inputs.emplace_back(operand.index, Read(call_, operand.tensor, window));
      } else if (operand.role == Role::kOutput) {
        piece.outputs.push_back(PartsInTotal(operand) > 1
                                    ? call_.Temporary(TypeOfPart(operand), window.shape)
                                    : ViewOrTemporary(call_, operand.tensor, window));
      }
    }
    step(piece);
    piece.inputs.clear();
    auto output = piece.outputs.begin();
    for (const Operand& operand : operands_) {
      if (operand.role != Role::kOutput) continue;
      const Window window = WindowOf(operand, piece);
      Tensor part = std::move(*output++);
      if (const int64_t parts = PartsInTotal(operand); parts > 1 && part.size()) {
        const auto total = totals.try_emplace({&operand, window.origin}, join_).first;
        total->second.Add(call_, part);
        if (total->second.parts() < parts) continue;
        part =
            CastTo(call_, total->second.Finish(call_), operand.tensor.dtype).View(0, window.shape);
        totals.erase(total);
      }
      Write(call_, part, operand.tensor, window.origin);
    }
  });
}

}  // namespace tf_int64::plans
