#pragma once

#include <cuda.h>

#include <string>

#include "base/shared_library.hpp"

namespace burnish {

/// The functions of libcuda that Burnish calls.
struct CudaDriver {
  SharedLibrary library;

  BURNISH_IMPORT(cuInit);
  BURNISH_IMPORT(cuDriverGetVersion);
  BURNISH_IMPORT(cuGetErrorString);
  BURNISH_IMPORT(cuDeviceGetCount);
  BURNISH_IMPORT(cuDeviceGet);
  BURNISH_IMPORT(cuDeviceGetName);
  BURNISH_IMPORT(cuDeviceGetAttribute);
  BURNISH_IMPORT(cuDevicePrimaryCtxRetain);
  BURNISH_IMPORT(cuCtxGetCurrent);
  BURNISH_IMPORT(cuCtxPushCurrent);
  BURNISH_IMPORT(cuCtxPopCurrent);

  BURNISH_IMPORT(cuMemAlloc);
  BURNISH_IMPORT(cuMemFree);
  BURNISH_IMPORT(cuMemGetInfo);
  BURNISH_IMPORT(cuMemHostAlloc);
  BURNISH_IMPORT(cuMemcpyHtoDAsync);
  BURNISH_IMPORT(cuMemcpyDtoHAsync);
  BURNISH_IMPORT(cuMemcpyDtoDAsync);
  BURNISH_IMPORT(cuMemsetD8Async);

  BURNISH_IMPORT(cuStreamCreate);
  BURNISH_IMPORT(cuStreamDestroy);
  BURNISH_IMPORT(cuStreamSynchronize);
  BURNISH_IMPORT(cuStreamWaitEvent);
  BURNISH_IMPORT(cuEventCreate);
  BURNISH_IMPORT(cuEventDestroy);
  BURNISH_IMPORT(cuEventRecordWithFlags);
  BURNISH_IMPORT(cuEventSynchronize);
  BURNISH_IMPORT(cuEventElapsedTime);

  BURNISH_IMPORT(cuStreamBeginCapture);
  BURNISH_IMPORT(cuStreamEndCapture);
  BURNISH_IMPORT(cuStreamIsCapturing);
  BURNISH_IMPORT(cuThreadExchangeStreamCaptureMode);
  BURNISH_IMPORT(cuGraphInstantiateWithFlags);
  BURNISH_IMPORT(cuGraphLaunch);
  BURNISH_IMPORT(cuGraphDestroy);
  BURNISH_IMPORT(cuGraphExecDestroy);

  BURNISH_IMPORT(cuModuleLoadData);
  BURNISH_IMPORT(cuModuleGetFunction);
  BURNISH_IMPORT(cuFuncGetAttribute);
  BURNISH_IMPORT(cuFuncSetAttribute);
  BURNISH_IMPORT(cuLaunchKernelEx);
  BURNISH_IMPORT(cuTensorMapEncodeTiled);
  BURNISH_IMPORT(cuTensorMapEncodeIm2col);

  std::string error_text(CUresult result) const;
};

/// Loaded and initialised on first use. Throws JobError, with the cause and the fix, if that fails.
const CudaDriver& cuda();

/// Throws JobError on failure. `action` finishes the sentence "the GPU failed to ...".
void check(CUresult result, std::string_view action);

/// Makes a context current, and restores the caller's. A failure here shows in the calls that follow.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context);
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  bool pushed_ = false;
};

/// The same for loading, allocating and freeing, which would otherwise spoil a capture that the caller has open.
class SetupScope {
 public:
  explicit SetupScope(CUcontext context) : context_(context) { cuda().cuThreadExchangeStreamCaptureMode(&mode_); }
  ~SetupScope() { cuda().cuThreadExchangeStreamCaptureMode(&mode_); }

 private:
  ContextScope context_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace burnish
