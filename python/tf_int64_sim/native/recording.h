// A record of what a program asks of the device, from which it can be done again on a real one.
// Each step is a line of JSON: its kind, and an object of its fields.
#pragma once

#include <initializer_list>
#include <string>
#include <type_traits>
#include <utility>

#include "machine.h"

namespace sim {

struct Json {
  Json(bool value) : text(value ? "true" : "false") {}
  Json(const char* value) : Json(std::string(value)) {}
  Json(const std::string& value);
  // A number, an enumerator, or a list of what converts.
  template <class T>
  Json(const T& value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      text = std::to_string(static_cast<int64_t>(value));
    } else {
      for (const auto& item : value) text += (text.empty() ? "" : ",") + Json(item).text;
      text = "[" + text + "]";
    }
  }

  std::string text;
};

std::string Hexadecimal(const void* data, size_t size);

inline bool IsRecording() { return !settings().record.empty(); }
void RecordStep(const char* kind, std::initializer_list<std::pair<const char*, Json>> fields);

}  // namespace sim
