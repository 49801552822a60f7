// Package stress tests one GPU by itself: its arithmetic, its memory, and both under a lasting load. It measures and
// counts, and judges nothing.
//
// It has run on an H100 and an H200, and on no other card. CI runs its kernels' arithmetic on the host, and the rest on
// stand-ins for the driver and cuBLAS.
//
// # Products
//
// [Tester.Products] multiplies square matrices through cuBLASLt, in one of the [Types]. The output has the type of the
// sums: fp32, or fp64 for fp64, or int32 for int8. The size follows from the type, the compute capability and the
// number of multiprocessors. On an A100 or H100 it is 8192, or 4096 for fp32 and fp64, and a test takes up to 800 MiB.
//
// Exact inputs are integers times powers of two, chosen so that no sum is ever rounded, in whatever order it is taken.
// A kernel that uses only integers computes what each element must be. Up to three such products run, from many narrow
// terms to a few wide ones. They find a fault that always repeats, with no other GPU to compare with.
//
// Random inputs use every bit of the fraction. Their products are timed, and every one is reduced to a 64-bit digest.
// The digest must repeat on one GPU, and must agree between GPUs of one model that report the same variant.
//
// NVIDIA_TF32_OVERRIDE, CUBLAS_EMULATE_SINGLE_PRECISION and CUBLAS_EMULATE_DOUBLE_PRECISION can make cuBLAS compute a
// type on other units. That type is then [ErrUnsupported], as neither its rate nor its result would be the type's own.
//
// # Memory
//
// [Tester.Memory] fills the free memory with a pattern, and only then reads it back. The patterns are each word's own
// address, alternating bits and pseudo-random words, and the complement of each. A deep test adds a walking one and a
// walking zero in all 64 places, moving inversions, and more pseudo-random words. Where ECC is on it corrects single
// bits unseen, so read its counters too. A test of less memory than the GPU's cache holds may reach only the cache.
//
// # Load
//
// [Tester.StartLoad] repeats the random products in the background until it is stopped, and checks each one's digest.
package stress
