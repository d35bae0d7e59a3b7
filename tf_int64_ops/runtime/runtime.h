// The runtime as the bindings see it. This header includes none of TensorFlow's.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tf_int64 {

// Routes every GPU op through the runtime. It installs all of the hook or, throwing, none of it.
// A second call does nothing.
void InstallHook();

// Lowers the size from which plans and the guard apply. Nothing restores the real limits.
void SplitAt(std::optional<int64_t> elements);

// Has this op type run its stock kernel, whole, at any size.
void Exempt(const std::string& op);

// What happened to one large call.
struct Event {
  std::string op, kind;
  std::vector<int64_t> cuts;  // The output element at which each piece starts.
};
// Starts to record events, afresh. TakeTrace returns those since it was last called.
void StartTrace();
std::vector<Event> TakeTrace();

// A planted fault, with which checks show that they would notice one: this op type's plan leaves
// zeros in place of its stock kernel's first piece. An empty name ends that.
void DropFirstPiece(const std::string& op);

}  // namespace tf_int64
