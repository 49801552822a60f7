// Package gpu drives NVIDIA GPUs: devices, typed buffers, streams, events, graphs and kernels.
// It opens CUDA's driver library when first used, so building needs no CUDA toolkit.
//
// Start with [Open], or with [Choose] in a job of several processes. Make a [Stream] on the [Device] to queue work,
// and a [Buffer] with [Alloc] to hold data.
//
// Everything may be called from any goroutine, with no runtime.LockOSThread. Closing twice is harmless,
// use after Close gives [ErrClosed], and closing a [Device] closes all that was made on it.
// Nothing is freed by the garbage collector.
//
// A call that the driver fails gives an [Error], which errors.As finds.
package gpu
