#include "compile/cuda/pipeline_hooks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "compile/cuda/windows.hpp"
#include "compile/emit/body_printer.hpp"

namespace burnish {
namespace {

/// A map over an operand, with its rows or its k as the contiguous axis.
std::optional<TensorMap> operand_map(const ProductOperand& operand, Strided tensor, int box_lines,
                                     Assumptions& assume) {
  Expr rows = operand.shape()[ProductOperand::kRow];
  Expr columns = operand.shape()[ProductOperand::kDepth];
  if (has_rows_innermost(operand, assume)) {
    std::swap(tensor.row_stride, tensor.column_stride);
    std::swap(rows, columns);
  }
  auto map = tensor_map_of(tensor, operand.dtype(), rows, columns, box_lines, assume);
  if (map) map->rounds_to_tf32 = operand.dtype() == DType::F32;
  return map;
}

int inner_axis(const ProductOperand& operand, const Assumptions& assume) {
  return has_rows_innermost(operand, assume) ? ProductOperand::kRow : ProductOperand::kDepth;
}

/// An operand that is a load where `conditions` are >= 0, and zero elsewhere.
struct MaskedLoad {
  BufferRef buffer;
  Expr offset;
  std::vector<Expr> conditions;
};

/// Empty unless each 16 bytes of a line are aligned neighbours in memory, or all zeros.
std::optional<MaskedLoad> masked_vectors(const ProductOperand& operand, Assumptions& assume) {
  const Body& body = operand.body();
  std::vector<Expr> conditions;
  const Instruction* step = &body[body.result];
  for (; step->kind == Instruction::Kind::Choose; step = &body[step->operands[0]]) {
    const Instruction& otherwise = body[step->operands[1]];
    if (otherwise.kind != Instruction::Kind::Literal || to_real(otherwise.constant) != 0) return std::nullopt;
    conditions.insert(conditions.end(), step->mask.begin(), step->mask.end());
  }
  if (step->kind != Instruction::Kind::Load || !step->needs.empty()) return std::nullopt;
  const LaneModel lanes(assume, inner_axis(operand, assume), 16 / size_of(operand.dtype()));
  const bool is_whole = lanes.is_aligned(step->expr) &&
                        std::ranges::all_of(conditions, [&](const Expr& e) { return lanes.is_uniform_condition(e); });
  return is_whole ? std::optional(MaskedLoad{{BufferRef::Kind::Input, step->input}, step->expr, conditions})
                  : std::nullopt;
}

VariableNames operand_names() {
  return {{Domain::kBatch, "batch"}, {ProductOperand::kRow, "row"}, {ProductOperand::kDepth, "k"}};
}

std::string extent_members(const ProductOperand& operand) {
  return size_member("rows", operand.shape()[ProductOperand::kRow]) +
         size_member("depth", operand.shape()[ProductOperand::kDepth]);
}

/// Covers the loads whose addresses follow from the position alone.
std::string prefetch_member(const Body& body, const ResultPlace& place) {
  std::string statements;
  for (const int id : body.all(Instruction::Kind::Load)) {
    const Instruction& load = body[id];
    if (!load.mask.empty() || !load.needs.empty() || !load.depends_on(place.n_variable)) continue;
    statements +=
        fmt::format("{}contract::prefetch(in{} + ({}));\n", load.depends_on(place.m_variable) ? "" : "if (leads) ",
                    load.input, index_text(load.expr, place.names()));
  }
  return member_text("", "void prefetch(Index batch, Index m, Index n, bool leads)", statements);
}

}  // namespace

bool has_rows_innermost(const ProductOperand& operand, const Assumptions& assume) {
  const auto tensor = operand.in_place();
  return is_half(operand.dtype()) &&
         (tensor ? tensor->column_stride != 1 && tensor->row_stride == 1 : operand.rows_are_closer(assume));
}

bool is_copied_in_place(const ProductOperand& operand, const Target& target, Assumptions& assume) {
  if (!target.is_hopper()) return masked_vectors(operand, assume).has_value();
  const auto tensor = operand.in_place();
  return tensor && operand_map(operand, *tensor, 1, assume);
}

std::optional<std::pair<Strided, TensorMap>> ResultPlace::map(DType dtype, const Target& target,
                                                              Assumptions& assume) const {
  if (!target.is_hopper()) return std::nullopt;
  const auto tensor = Strided::of(buffer, offset, m_variable, n_variable);
  // Rows of scratch are padded, so they may end anywhere.
  const bool ends_aligned = buffer.kind == BufferRef::Kind::Scratch || assume.divisible(columns, 16 / size_of(dtype));
  const auto found = tensor && ends_aligned ? tensor_map_of(*tensor, dtype, rows, columns, 16, assume) : std::nullopt;
  return found ? std::optional(std::pair(*tensor, *found)) : std::nullopt;
}

std::vector<Expr> coordinates_of(const ProductOperand& operand, const Target& target) {
  std::vector<Expr> coordinates;
  if (!target.is_hopper()) {
    const Shape& shape = operand.shape();
    coordinates = operand.body().expressions();
    coordinates.push_back(shape[0] * round_up(shape[1], kLineBytes) * round_up(shape[2], kLineBytes));  // for a repack
  }
  const Strided tensor = operand.in_place().value_or(Strided{});
  for (const Strided::Outer& axis : tensor.outer) coordinates.push_back(axis.coordinate);
  return coordinates;
}

std::string size_member(std::string_view name, const Expr& size) {
  return member_text("", fmt::format("int {}()", name), fmt::format("return {};", index_text(size)));
}

std::string apply_members(const Body& body, const ResultPlace& place, Assumptions& assume) {
  const bool pairs = assume.divisible(place.columns, 2);
  const BodyPrinter printer(body, LaneModel(assume, place.n_variable, pairs ? 2 : 1), place.names(), DeviceKind::Cuda);
  return fmt::format("static constexpr bool kPairs = {};\n", pairs) +
         member_text("int N", "auto apply(const Lanes<f32, N>& sums, Index batch, Index m, Index n)",
                     printer.compute_result({}) + "return results;\n");
}

void PipelineHooks::define(std::string_view name, std::string_view members) {
  definitions_ += "\n" + struct_text(fmt::format("{} : Arguments", name), members);
}

std::string PipelineHooks::layout_of(const ProductOperand& operand, int lines) const {
  return fmt::format("{}, contract::Major::{}, {}", type_name(operand.dtype()),
                     has_rows_innermost(operand, assume_) ? "MN" : "K", lines);
}

Strided PipelineHooks::repacked(const ProductOperand& operand) {
  // Rows that start on a line are the quickest to copy, but padding short ones that far would multiply their size.
  const int64_t inner = assume_.hint(operand.shape()[inner_axis(operand, assume_)]);
  return operand.repack(plan_, has_rows_innermost(operand, assume_),
                        (inner > 256 ? kLineBytes : 16) / size_of(operand.dtype()));
}

std::string PipelineHooks::async_copier(std::string_view name, const ProductOperand& operand, int lines) {
  std::optional<MaskedLoad> load = masked_vectors(operand, assume_);
  if (!load) {
    const Strided tensor = repacked(operand);
    const Shape strides = {tensor.outer.empty() ? 0 : tensor.outer[0].stride, tensor.row_stride, tensor.column_stride};
    load = {tensor.buffer, offset_of(axis_variables(operand.shape()), strides)};
  }
  const std::string buffer = fmt::format("memory_of_{}", name);
  writer_.add_buffer(buffer, load->buffer);
  const std::string test = load->conditions.empty() ? "true" : condition_text(load->conditions, operand_names());
  define(name, extent_members(operand) +
                   member_text("", "bool has(Index batch, Index row, Index k)", fmt::format("return {};", test)) +
                   member_text("", "auto address(Index batch, Index row, Index k)",
                               fmt::format("return static_cast<const {}*>({}) + ({});", type_name(operand.dtype()),
                                           buffer, index_text(load->offset, operand_names()))));
  return fmt::format("contract::AsyncLoader<{}, {}>{{{{arguments}}}}", layout_of(operand, lines), name);
}

std::string PipelineHooks::copier(std::string_view name, const ProductOperand& operand, int lines, int sharers) {
  if (!plan_.target.is_hopper()) return async_copier(name, operand, lines);
  const bool rows_innermost = has_rows_innermost(operand, assume_);
  Assumptions trial = assume_;
  const Strided tensor = is_copied_in_place(operand, plan_.target, trial) ? *operand.in_place() : repacked(operand);
  const int box_lines = !rows_innermost ? lines / sharers : lines / 64 % sharers == 0 ? 64 : 64 / sharers;
  const auto map = operand_map(operand, tensor, box_lines, assume_);
  if (!map) unreachable("TMA cannot address an operand");
  define(name, outer_member(tensor));
  return fmt::format("contract::TmaLoader<{}, {}, {}, {}>{{{{arguments}}, {}}}", layout_of(operand, lines), box_lines,
                     sharers, name, writer_.add_tensor_map(fmt::format("map_of_{}", name), *map));
}

std::string PipelineHooks::window_copier(std::string_view name, const Graph& region, const ConvolutionForm& form,
                                         int lines, int sharers) {
  define(name, window_member(region, form));
  return fmt::format("contract::WindowLoader<{}, {}, {}>{{{{arguments}}, {}}}", lines, sharers, name,
                     writer_.add_tensor_map(fmt::format("map_of_{}", name),
                                            window_map(plan_, region, form, lines / sharers, assume_)));
}

std::string PipelineHooks::gatherer(std::string_view name, const ProductOperand& operand, int lines) {
  const int lanes = 16 / size_of(operand.dtype());
  const int inner = inner_axis(operand, assume_);
  const BodyPrinter printer(operand.body(), LaneModel(assume_, inner, lanes), operand_names(), DeviceKind::Cuda);
  define(name, fmt::format("static constexpr bool kWholeLanes = {};\n", operand.shape()[inner] % lanes == 0) +
                   extent_members(operand) +
                   member_text("int N", "Lanes<f32, N> read(Index batch, Index row, Index k)",
                               printer.compute_result({}) + "return results;\n"));
  return fmt::format("contract::GatherLoader<{}, {}>{{{{arguments}}}}", layout_of(operand, lines), name);
}

std::string PipelineHooks::epilogue(const Body& body, const ResultPlace& place, bool is_even) {
  const DType dtype = body[body.result].dtype;
  std::string members =
      fmt::format("using Result = {};\nstatic constexpr bool kEven = {};\n", type_name(dtype), is_even) +
      size_member("rows", place.rows) + size_member("columns", place.columns) + apply_members(body, place, assume_) +
      prefetch_member(body, place);

  const auto map = place.map(dtype, plan_.target, assume_);
  if (map) {
    members += outer_member(map->first);
  } else {
    int lanes = 16 / size_of(dtype);
    while (lanes > 1 && !(assume_.divisible(place.columns, lanes) &&
                          LaneModel(assume_, place.n_variable, lanes).is_aligned(place.offset)))
      lanes /= 2;
    members += fmt::format("\nstatic constexpr int kWriteLanes = {};\n", lanes) +
               member_text("", "Result* address(Index batch, Index m, Index n)",
                           fmt::format("return out + ({});", index_text(place.offset, place.names())));
  }
  define("Finish", members);
  return fmt::format("contract::Epilogue<Finish, contract::{}Writer>{{{{arguments}}, {{{}}}}}", map ? "Tma" : "Thread",
                     map ? writer_.add_tensor_map("out_map", map->second) : "");
}

}  // namespace burnish
