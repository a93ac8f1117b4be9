find_package(Python 3.12 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)
find_package(dlpack REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOSTRIP ${sources})
burnish_unity(_core)
target_link_libraries(_core PRIVATE burnish_fourier burnish_import burnish_tune dlpack::dlpack)
set_source_files_properties(module.cpp PROPERTIES COMPILE_DEFINITIONS BURNISH_VERSION="${PROJECT_VERSION}")
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${BURNISH_PACKAGE})
# Python's onnx has a protobuf of its own, which must never be mixed with ours.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
