find_package(ZLIB REQUIRED)
# Only the headers: libpng and TurboJPEG are loaded on first use.
find_path(PNG_INCLUDE_DIR png.h REQUIRED)
find_path(TURBOJPEG_INCLUDE_DIR turbojpeg.h REQUIRED)

burnish_layer(train USES compile PRIVATE ZLIB::ZLIB)
target_include_directories(burnish_train SYSTEM PRIVATE ${PNG_INCLUDE_DIR} ${TURBOJPEG_INCLUDE_DIR})
