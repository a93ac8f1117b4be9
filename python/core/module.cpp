#include "base/error.hpp"
#include "bindings.hpp"

NB_MODULE(_core, module) {
  using namespace burnish;
  using namespace burnish::python;

  module.attr("__version__") = BURNISH_VERSION;
  const nb::exception<Error> error(module, "Error");
  const nb::exception<InputError> input_error(module, "InputError", error);
  const nb::exception<UnsupportedError> unsupported_error(module, "UnsupportedError", input_error);
  const nb::exception<JobError> job_error(module, "JobError", error);
  // Dynamo keeps compiled functions until after the interpreter has finished with the module.
  nb::set_leak_warnings(false);

  bind_tensor(module);
  bind_models(module);
  bind_fourier(module);
  bind_onnx(module);
  bind_torch(module);
}
