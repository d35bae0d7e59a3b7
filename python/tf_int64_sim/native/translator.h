// The process that turns PTX into libraries: `python -m tf_int64_sim.ptx`.
#pragma once

#include <string>

namespace sim {

// Compiles `kernel` of the file `image` into the file `out`, both named within the cache. If it
// can't, it says why on stderr and `out` does not appear. It needs the devices' lock.
void RunTranslator(const std::string& image, const std::string& kernel, const std::string& out);

}  // namespace sim
