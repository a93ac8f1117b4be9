#include "tune/agent/launch_list.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/overloaded.hpp"
#include "compile/assembly.hpp"
#include "plan/plan_file.hpp"

namespace burnish {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kListVersion = 1;
constexpr size_t kMostLaunches = 64;
constexpr int kDeepestList = 8;
constexpr int64_t kLargestInt = std::numeric_limits<int32_t>::max();
/// By BufferRef::Kind.
constexpr std::array<std::string_view, 4> kBufferWords = {"in", "out", "weight", "scratch"};

Json json_of(const Argument& argument, std::span<const int64_t> sizes) {
  const auto address_text = [&](const Address& address) {
    const int64_t offset = address.byte_offset.evaluate(sizes);
    return fmt::format("{}{}{}", kBufferWords[static_cast<size_t>(address.buffer.kind)], address.buffer.index,
                       offset == 0 ? "" : fmt::format("+{}", offset));
  };
  return std::visit(Overloaded{[&](const Address& address) { return Json(address_text(address)); },
                               [&](const Integer& integer) { return Json(integer.value.evaluate(sizes)); },
                               [](const FaultFlag&) { return Json("fault"); },
                               [&](const TensorMap& map) {
                                 Json listed = {{"map", address_text(map.base)},
                                                {"dtype", map.rounds_to_tf32 ? "tf32" : name_of(map.dtype)},
                                                {"extents", evaluate(map.extents, sizes)},
                                                {"byte_strides", evaluate(map.byte_strides, sizes)},
                                                {"box", map.box},
                                                {"swizzle_bytes", map.swizzle_bytes}};
                                 for (const auto& [first, last, stride] : map.windows)
                                   listed["windows"].push_back({first, last, stride});
                                 return listed;
                               }},
                    argument);
}

/// A misspelt key would otherwise leave a default in silence.
void check_keys(const Json& object, std::initializer_list<std::string_view> known) {
  if (!object.is_object()) throw InputError("{:.60} must be an object", object.dump());
  for (const auto& [key, value] : object.items()) {
    if (std::ranges::count(known, key) == 0) throw InputError("'{}' is not one of {}", key, fmt::join(known, ", "));
  }
}

int64_t whole_number(const Json& value, int64_t least, int64_t most = std::numeric_limits<int64_t>::max() / 2) {
  if (!value.is_number_integer() || value.get<double>() < least || value.get<double>() > most)
    throw InputError("{:.60} must be a whole number from {} to {}", value.dump(), least, most);
  return value;
}

/// One number, or a list of them.
template <class Number>
std::vector<Number> whole_numbers(const Json& values, int64_t least) {
  std::vector<Number> numbers;
  for (const Json& value : values) {
    numbers.emplace_back(std::is_same_v<Number, int> ? whole_number(value, least, kLargestInt)
                                                     : whole_number(value, least));
  }
  return numbers;
}

template <class Number>
std::array<Number, 3> three_extents(const Json& launch, const char* key) {
  const std::vector<int> given = whole_numbers<int>(launch.value(key, Json(1)), 1);
  if (given.size() > 3) throw InputError("a {} has at most three extents", key);
  std::array<Number, 3> extents = {1, 1, 1};
  std::ranges::copy(given, extents.begin());
  return extents;
}

Address address_in(const std::string& text) {
  const char* const end = text.data() + text.size();
  for (size_t kind = 0; kind < kBufferWords.size(); ++kind) {
    if (!text.starts_with(kBufferWords[kind])) continue;
    int index = -1;
    int64_t offset = 0;
    const char* rest = std::from_chars(text.data() + kBufferWords[kind].size(), end, index).ptr;
    if (end - rest > 1 && *rest == '+') rest = std::from_chars(rest + 1, end, offset).ptr;
    if (rest == end && index >= 0 && offset >= 0) return {{static_cast<BufferRef::Kind>(kind), index}, offset};
  }
  throw InputError("'{:.60}' is no buffer: write one of {} and its number, as in 'in0' or 'scratch1+256'", text,
                   fmt::join(kBufferWords, ", "));
}

Argument argument_in(const Json& value) {
  if (value.is_number()) return Integer{whole_number(value, std::numeric_limits<int64_t>::min() / 2)};
  if (value == "fault") return FaultFlag{};
  if (value.is_string()) return address_in(value);
  check_keys(value, {"map", "dtype", "extents", "byte_strides", "box", "swizzle_bytes", "windows"});
  const std::string type = value.at("dtype");
  const std::optional<DType> dtype = type == "tf32" ? DType::F32 : parse_dtype(type);
  if (!dtype) throw InputError("'{:.60}' is no type", type);
  std::vector<TensorMap::Windows> windows;
  for (const Json& listed : value.value("windows", Json::array())) {
    const std::vector<int> numbers = whole_numbers<int>(listed, -kLargestInt);
    if (numbers.size() != 3) throw InputError("{:.60} must be [first, last, stride]", listed.dump());
    windows.push_back({numbers[0], numbers[1], numbers[2]});
  }
  return TensorMap{address_in(value.at("map")),
                   *dtype,
                   type == "tf32",
                   whole_numbers<Expr>(value.at("extents"), 1),
                   whole_numbers<Expr>(value.value("byte_strides", Json::array()), 0),
                   whole_numbers<int>(value.at("box"), 1),
                   static_cast<int>(whole_number(value.value("swizzle_bytes", Json(0)), 0, kLargestInt)),
                   std::move(windows)};
}

void add_listed_launch(Plan& plan, const Json& listed) {
  check_keys(listed, {"kernel", "grid", "block", "cluster", "shared_bytes", "arguments"});
  const std::string name = listed.at("kernel");
  if (name.empty() || !std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }))
    throw InputError("'{:.60}' is not the name of a function", name);
  Launch launch{.grid = three_extents<Expr>(listed, "grid"),
                .block = three_extents<int>(listed, "block"),
                .cluster = static_cast<int>(whole_number(listed.value("cluster", Json(1)), 1, kLargestInt)),
                .shared_bytes = whole_number(listed.value("shared_bytes", Json(0)), 0, kLargestInt)};
  for (const Json& argument : listed.at("arguments")) launch.arguments.push_back(argument_in(argument));
  add_launch(plan, {name}, std::move(launch));
}

/// Enough for any repacking or splitting, and not so much that a slip takes the machine's memory.
int64_t most_scratch_bytes(const Plan& plan) {
  int64_t bytes = 0;
  for (const auto* tensors : {&plan.inputs, &plan.weights, &plan.outputs}) {
    for (const TensorSpec& tensor : *tensors) bytes += tensor.span_bytes().evaluate({});
  }
  return std::max(int64_t{1} << 30, 16 * bytes);
}

}  // namespace

std::string launch_list_of(const Plan& plan) {
  const std::vector<int64_t> sizes = hints_of(plan.symbols);
  std::vector<std::string> lines;
  for (const Step& step : plan.steps) {
    const auto& launch = std::get<Launch>(step.action);
    const std::vector<int64_t> grid = evaluate(launch.grid, sizes);
    if (std::ranges::min(grid) == 0) continue;
    Json listed = {{"kernel", plan.kernels[launch.kernel].name}};
    if (plan.target.kind == DeviceKind::Cuda) {
      listed.update({{"grid", grid},
                     {"block", launch.block},
                     {"cluster", launch.cluster},
                     {"shared_bytes", launch.shared_bytes.evaluate(sizes)}});
    }
    Json& arguments = listed["arguments"] = Json::array();
    for (const Argument& argument : launch.arguments) arguments.push_back(json_of(argument, sizes));
    lines.push_back(listed.dump());
  }
  return fmt::format("{{\"version\": {}, \"scratch\": {}, \"launches\": [\n  {}\n]}}", kListVersion,
                     evaluate(plan.scratch, sizes), fmt::join(lines, ",\n  "));
}

void add_launch_list(Plan& plan, std::string_view json) {
  try {
    const Json list = Json::parse(json, [](int depth, Json::parse_event_t, const Json&) {
      if (depth > kDeepestList) throw InputError("it is nested too deeply");
      return true;
    });
    check_keys(list, {"version", "scratch", "launches"});
    if (list.value("version", Json(kListVersion)) != kListVersion)
      throw InputError("this Burnish reads only version {}", kListVersion);
    int64_t scratch_bytes = 0;
    for (const int64_t bytes : whole_numbers<int64_t>(list.value("scratch", Json::array()), 0)) {
      add_scratch(plan, bytes);
      scratch_bytes += bytes;
      if (scratch_bytes > most_scratch_bytes(plan))
        throw InputError("its scratch buffers may have {} bytes in all", most_scratch_bytes(plan));
    }
    const Json& launches = list.at("launches");
    if (launches.empty() || launches.size() > kMostLaunches)
      throw InputError("it needs 1 to {} launches", kMostLaunches);
    for (const Json& launch : launches) add_listed_launch(plan, launch);
    validate(plan);
  } catch (const std::exception& error) {
    throw InputError("in the burnish-plan comment: {}", error.what());
  }
}

}  // namespace burnish
