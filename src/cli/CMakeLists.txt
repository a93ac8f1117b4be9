find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(burnish ${sources})
burnish_unity(burnish)
target_include_directories(burnish PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(burnish PRIVATE CLI11::CLI11)
foreach(layer graph import cost compile tune train astra sandbox simulate design gateway autoscale)
  target_link_libraries(burnish PRIVATE $<TARGET_NAME_IF_EXISTS:burnish_${layer}>)
endforeach()
target_compile_definitions(burnish PRIVATE BURNISH_VERSION="${PROJECT_VERSION}")
# Commands are built for a quick compile. But not with -O0: the linker keeps the first copy of each template, which is
# theirs, and every layer would then call unoptimised strings, vectors and JSON.
target_compile_options(burnish PRIVATE -O1)
# Protobuf names dozens of libraries that nothing calls, and each slows the start.
target_link_options(burnish PRIVATE LINKER:--as-needed)
set_target_properties(burnish PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${BURNISH_PACKAGE}/bin)
