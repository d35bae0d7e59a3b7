// What NVML says about the node.
#include <nvml.h>

#include <cstdio>

#include "machine.h"

SIM_API nvmlReturn_t nvmlInit() { return NVML_SUCCESS; }
SIM_API nvmlReturn_t nvmlShutdown() { return NVML_SUCCESS; }

SIM_API nvmlReturn_t nvmlSystemGetDriverVersion(char* version, unsigned size) {
  std::snprintf(version, size, "570.86.15");
  return NVML_SUCCESS;
}

// The way to NVLink and PCIe details, of which this device has none.
SIM_API nvmlReturn_t nvmlDeviceGetHandleByPciBusId(const char*, nvmlDevice_t*) {
  return NVML_ERROR_NOT_SUPPORTED;
}

SIM_API const char* nvmlErrorString(nvmlReturn_t status) {
  return status == NVML_SUCCESS ? "Success" : "Not Supported";
}
