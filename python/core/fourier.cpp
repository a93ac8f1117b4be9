#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "bindings.hpp"
#include "fourier/adapter.hpp"
#include "fourier/spectra.hpp"
#include "fourier/support.hpp"

namespace burnish::python {
namespace {

DType float_named(std::string_view name) {
  const std::optional<DType> dtype = parse_dtype(name);
  if (!dtype || !is_float(*dtype)) throw UnsupportedError("a Fourier adapter cannot compute in {}", name);
  return *dtype;
}

/// The type and shape of each output, with nothing for an extent that is only known at launch.
auto output_types(const Graph& graph) {
  std::vector<std::pair<std::string_view, std::vector<std::optional<int64_t>>>> types;
  for (const Output& output : graph.outputs()) {
    auto& [dtype, shape] = types.emplace_back();
    dtype = name_of(output.spec.dtype);
    for (const Expr& extent : output.spec.shape) shape.push_back(extent.constant());
  }
  return types;
}

}  // namespace

void bind_fourier(nb::module_& module) {
  using namespace nb::literals;
  using namespace burnish::fourier;

  nb::class_<Support>(module, "FourierSupport")
      .def(
          "__init__",
          [](Support* self, int64_t in, int64_t out, int64_t experts, std::optional<int64_t> coefficients,
             int64_t frequencies, bool random_bands, uint64_t seed) {
            new (self) Support(draw_support({in, out, experts, coefficients, frequencies, random_bands, seed}));
          },
          "in_features"_a, "out_features"_a, "experts"_a, "coefficients"_a.none(), "frequencies"_a, "random_bands"_a,
          "seed"_a)
      .def_ro("in_frequencies", &Support::in_frequencies)
      .def_ro("out_frequencies", &Support::out_frequencies)
      .def_ro("places", &Support::places);

  nb::class_<Adapter>(module, "FourierAdapter")
      .def("__init__",
           [](Adapter* self, int64_t in, int64_t out, int64_t experts, int64_t top_k, int64_t coefficients,
              int64_t band_frequencies, int64_t out_frequencies, double scale, std::string_view dtype,
              std::string_view parameter_dtype, bool allows_tf32) {
             new (self) Adapter{in,
                                out,
                                experts,
                                top_k,
                                coefficients,
                                band_frequencies,
                                out_frequencies,
                                scale,
                                float_named(dtype),
                                float_named(parameter_dtype),
                                allows_tf32};
           })
      .def("forward", &forward_graph)
      .def("backward", &backward_graph)
      .def("weight_change", &weight_change_graph);

  module.def("output_types", &output_types);
  module.def("band_energy_graph", &band_energy_graph);
  module.def("write_spectral_report", [](const std::filesystem::path& path, const ByLayer& energies,
                                         const std::vector<std::pair<std::string, ByLayer>>& choices) {
    write_file(path, spectral_report(energies, choices).html());
  });
}

}  // namespace burnish::python
