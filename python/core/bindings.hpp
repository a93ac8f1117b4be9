#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "plan/dtype.hpp"

namespace burnish::python {

namespace nb = nanobind;

/// From DLPack's code and width. Throws InputError for a type that Burnish does not have.
DType dtype_from_dlpack(int code, int bits);

void bind_tensor(nb::module_& module);
void bind_fourier(nb::module_& module);
void bind_models(nb::module_& module);
void bind_onnx(nb::module_& module);
void bind_torch(nb::module_& module);

}  // namespace burnish::python
