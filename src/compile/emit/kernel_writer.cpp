#include "compile/emit/kernel_writer.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/hash.hpp"
#include "compile/emit/spelling.hpp"

namespace burnish {

KernelWriter::KernelWriter(const Graph& graph, std::span<const Body* const> bodies, std::vector<Expr> exprs,
                           Address out, DType out_type, Assumptions& assume) {
  std::set<int> inputs;
  bool checks_subscripts = false;
  for (const Body* body : bodies) {
    for (const int id : body->all(Instruction::Kind::Load)) inputs.insert((*body)[id].input);
    checks_subscripts = checks_subscripts || !body->all(Instruction::Kind::Subscript).empty();
    std::ranges::copy(body->expressions(), std::back_inserter(exprs));
  }

  for (const int input : inputs) {
    if (input >= std::ssize(graph.inputs())) continue;  // the skeleton provides it
    const TensorSpec& spec = graph.inputs()[input];
    parameters_.push_back({fmt::format("const {}*", type_name(spec.dtype)), fmt::format("in{}", input),
                           Address{{BufferRef::Kind::Input, input}}});
    summary_ +=
        fmt::format("// in{}: {}{}, strides {}\n", input, spec.dtype, shape_text(spec.shape), shape_text(spec.strides));
  }
  parameters_.push_back({fmt::format("{}*", type_name(out_type)), "out", std::move(out)});
  if (checks_subscripts) parameters_.push_back({"i32*", "fault", FaultFlag{}});
  for (int id = 0; id < std::ssize(graph.symbols()); ++id) {
    if (std::ranges::none_of(exprs, [&](const Expr& expr) { return expr.uses_symbol(id); })) continue;
    parameters_.push_back({"i64", fmt::format("s{}", id), Integer{Expr::symbol(id)}});
    exprs.push_back(Expr::symbol(id));
  }
  index_type_ = assume.fit_32_bits(exprs) ? "i32" : "i64";
}

std::string KernelWriter::add_tensor_map(std::string name, TensorMap map) {
  return "&" +
         parameters_.emplace_back("const __grid_constant__ contract::TensorMap", std::move(name), std::move(map)).name;
}

void KernelWriter::add_buffer(std::string name, BufferRef buffer) {
  parameters_.emplace_back("const void*", std::move(name), Address{buffer});
}

std::vector<Argument> KernelWriter::arguments() const {
  std::vector<Argument> arguments;
  for (const Parameter& parameter : parameters_) arguments.push_back(parameter.argument);
  return arguments;
}

Kernel KernelWriter::finish(DeviceKind device, const Source& source) const {
  std::string members = fmt::format("using Index = {};\n", index_type_);
  std::vector<std::string> declarations;
  std::vector<std::string> values;
  for (const auto& [type, name, argument] : parameters_) {
    const std::string value = device == DeviceKind::Cuda
                                  ? name
                                  : fmt::format("*static_cast<{} const*>(pointers[{}])", type, declarations.size());
    declarations.push_back(fmt::format("{} {}", type, name));
    if (std::holds_alternative<TensorMap>(argument)) continue;
    const bool is_size = std::holds_alternative<Integer>(argument);
    members += fmt::format("{} {};\n", is_size ? "Index" : type, name);
    values.push_back(is_size ? fmt::format("Arguments::Index({})", value) : value);
  }

  const auto text_named = [&](std::string_view name) {
    const std::string entry =
        device == DeviceKind::Cuda
            ? fmt::format("__global__ void __launch_bounds__({})\n{}({})", source.bounds, name,
                          fmt::join(declarations, ",\n    "))
            : fmt::format("__attribute__((visibility(\"default\"))) void\n{}(void* const* pointers)", name);
    return fmt::format(
        "{0}#include <{1}>\n\nusing namespace burnish;\n\nnamespace {2}_parts {{\n\n{3}\n{4}\n}}  // namespace "
        "{2}_parts\n\n"
        "extern \"C\" {5} {{\n  using namespace {2}_parts;\n  const Arguments arguments{{{{}}, {6}}};\n{7}}}\n",
        summary_, fmt::join(source.headers, ">\n#include <"), name,
        struct_text(fmt::format("Arguments : IndexArithmetic<{}>", index_type_), members), source.definitions, entry,
        fmt::join(values, ", "),
        indented((device == DeviceKind::Cuda ? "follow_earlier_kernel();\n" : "") + source.call));
  };
  const std::string name = fmt::format("{}_{:.12}", source.name, digest_of(text_named(source.name)).hex());
  return {.name = name, .source = text_named(name), .starts_early = device == DeviceKind::Cuda};
}

std::string member_text(std::string_view templated, std::string_view signature, std::string_view statements) {
  const std::string heading = templated.empty() ? "" : fmt::format("template <{}>\n", templated);
  if (std::ranges::count(statements, '\n') == 0)
    return fmt::format("{}BURNISH_INLINE {} const {{ {} }}\n", heading, signature, statements);
  return fmt::format("\n{}BURNISH_INLINE {} const {{\n{}}}\n", heading, signature, indented(statements));
}

std::string struct_text(std::string_view heading, std::string_view members) {
  return fmt::format("struct {} {{\n{}}};\n", heading, indented(members));
}

}  // namespace burnish
