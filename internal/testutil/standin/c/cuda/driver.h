// The stand-in for libcuda. VERSION is the driver's version, as cuDriverGetVersion gives it.
#pragma once
#include "../common/standin.h"

// These are the values of CUresult that the stand-in gives by itself.
enum {
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  NOT_INITIALIZED = 3,
  NO_DEVICE = 100,
  INVALID_DEVICE = 101,
  INVALID_CONTEXT = 201,
  INVALID_HANDLE = 400,
  NOT_FOUND = 500,
  NOT_READY = 600,
  CONTEXT_IS_DESTROYED = 709,
  COOPERATIVE_LAUNCH_TOO_LARGE = 720,
  CAPTURE_UNSUPPORTED = 900,
};

// checkContext fails unless the thread has a live context.
int checkContext(void);

// checkHandle fails unless handle is a live object of this kind in the thread's context.
int checkHandle(const void *handle, const char *kind);

// checkStream is checkHandle for a stream. It replaces 0 with the context's null stream.
int checkStream(Stream **stream);

// destroyHandle ends an object that checkHandle accepts.
int destroyHandle(void *handle, const char *kind);

// ENTER_CONTEXT starts a function that needs a context.
#define ENTER_CONTEXT(...)                  \
  do {                                      \
    ENTER(currentGPU(), NONE, __VA_ARGS__); \
    TRY(checkContext());                    \
  } while (0)

// WORK starts the struct of some work that the function now running will submit.
#define WORK(type, function) {.run = function, .size = sizeof(type), .fault = laterFault}
