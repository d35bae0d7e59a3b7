#include "recording.h"

#include <cstdio>
#include <iomanip>

namespace sim {

Json::Json(const std::string& value) : text(Cat(std::quoted(value))) {}

std::string Hexadecimal(const void* data, size_t size) {
  std::string digits;
  for (const unsigned char byte : std::string_view(static_cast<const char*>(data), size)) {
    digits += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
  }
  return digits;
}

void RecordStep(const char* kind, std::initializer_list<std::pair<const char*, Json>> fields) {
  if (!IsRecording()) return;
  static FILE* const file = std::fopen(settings().record.c_str(), "ae");
  if (!file) Unsupported("a record that can't be written: " + settings().record);
  std::string object;
  for (const auto& [name, value] : fields) {
    object += Cat(object.empty() ? "" : ",", Json(name).text, ":", value.text);
  }
  std::fprintf(file, "[\"%s\",{%s}]\n", kind, object.c_str());
  std::fflush(file);
}

}  // namespace sim
