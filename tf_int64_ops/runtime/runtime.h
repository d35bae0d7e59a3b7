// What the hook's library exports, for the bindings. This header includes none of TensorFlow's.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#pragma GCC visibility push(default)
namespace tf_int64 {

// Routes every GPU op through the runtime. It installs all of the hook or, throwing, none of it.
// A second call does nothing.
void InstallHook();

// The name of each hooked function, and whether a call to it arrives at its hook.
std::vector<std::pair<std::string, bool>> SelfTest();

// Takes the installed hook out, or puts it back, so that a benchmark can time both in one process.
// No op may be running.
void SetHooked(bool hooked);

// Lowers the size from which plans and the guard apply. Nothing restores the real limits.
void SplitAt(std::optional<int64_t> elements);

// Has this op type run its stock kernel, whole, at any size.
void Exempt(const std::string& op);

// Has large calls of these op types run whole, where the kernel is one of the patch series'. Those
// are the kernels of the library that was loaded by this path or, without one, all kernels.
void UsePatchedKernels(const std::vector<std::string>& ops, std::optional<std::string> library);

// Whether this number comes from the shape of a large tensor that the process has met.
bool IsCount(int64_t value);
// A byte that is 0 until the process has met one.
const void* KnowsCountsByte();
// Makes it as if the process had met no large tensor.
void ForgetCounts();

// What happened to one large call.
struct Event {
  std::string op, kind;
  std::vector<int64_t> cuts;  // The output element at which each piece starts.
  std::string shapes;         // Of its largest tensors, in words.
};
// Has each op and shape that takes a large path print one line to standard error.
void LogLargeCalls(bool logs);
// Starts to record events, afresh. TakeTrace returns those since it was last called.
void StartTrace();
std::vector<Event> TakeTrace();

// A call that is not going to run. A variable stands as its value.
struct Sketch {
  struct Input {
    std::optional<std::vector<int64_t>> shape;
    int type;                       // TensorFlow's DataType.
    std::vector<int64_t> integers;  // Its values, if they are few and known.
  };
  std::string op;
  int64_t largest;  // The size of its largest input, variable or output.
  bool is_compiled;
  std::vector<Input> inputs;
  std::map<std::string, std::variant<bool, int64_t, std::string>> attributes;
};
// "pass", "guard" or the kind of plan that would take the call, or nothing if it crosses no limit.
std::optional<std::string> Forecast(const Sketch& sketch);

// A planted fault, with which checks show that they would notice one: this op type's plan leaves
// zeros in place of its stock kernel's first piece. An empty name ends that.
void DropFirstPiece(const std::string& op);

}  // namespace tf_int64
#pragma GCC visibility pop
