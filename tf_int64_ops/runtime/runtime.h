// What the hook's library exports, for the bindings. This header includes none of TensorFlow's.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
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

// A call that is not going to run.
struct Sketch {
  struct Value {
    std::optional<std::vector<int64_t>> shape;  // With -1 for a side that is not known.
    int type;                                   // TensorFlow's DataType, or a variable's own.
    std::optional<std::string> bytes;           // Its elements, if they are few and known.
    std::optional<std::vector<int64_t>> held;   // The shape of the variable that it is a handle of.
    bool on_host;
  };
  std::string node;  // A serialized NodeDef, with all of its attributes.
  std::vector<Value> inputs, outputs;
  bool is_compiled;
};
// By the op's shape function. Throws std::invalid_argument if that rejects the inputs.
std::vector<std::optional<std::vector<int64_t>>> ShapesOfOutputs(const Sketch& sketch);

struct Forecast {
  // The kind of plan, "pass", "guard", or "count" for a result that its type can't hold. It is
  // empty if the call crosses no limit.
  std::string kind;
  std::string reason;  // Of a refusal, where there is more to say than the size.
  int64_t scratch_bytes = 0;
};
Forecast Foresee(const Sketch& sketch);

// Makes it as if the process had met a tensor of this shape.
void MeetShape(const std::vector<int64_t>& sides);
// The error of a call of int32 arithmetic, or nothing. `spans` are the least and the greatest of
// its two operands and of its true result; runtime/counts/wrapping.h has the rest.
using Span = std::pair<double, double>;
std::string JudgeCount(const std::string& op, const std::array<Span, 3>& spans, int64_t size,
                       int64_t terms, bool is_real);

// A planted fault, with which checks show that they would notice one: this op type's plan leaves
// zeros in place of its stock kernel's first piece. An empty name ends that.
void DropFirstPiece(const std::string& op);

}  // namespace tf_int64
#pragma GCC visibility pop
