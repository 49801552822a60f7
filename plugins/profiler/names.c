#include "names.h"

#include <string.h>

static const char *const kinds[KINDS] = {
	[ALL_REDUCE] = "AllReduce", [ALL_GATHER] = "AllGather", [REDUCE_SCATTER] = "ReduceScatter",
	[BROADCAST] = "Broadcast",  [REDUCE] = "Reduce",        [SEND] = "Send",
	[RECEIVE] = "Recv",
};

static const struct {
	const char *name;
	int bytes;
} types[TYPES] = {
	[FLOAT32] = {"ncclFloat32", 4},
	[BFLOAT16] = {"ncclBfloat16", 2},
	[FLOAT16] = {"ncclFloat16", 2},
	[INT8] = {"ncclInt8", 1},
	[UINT8] = {"Unknown", 1}, // It is the only type that NCCL has no name for.
	[INT32] = {"ncclInt32", 4},
	[UINT32] = {"ncclUint32", 4},
	[INT64] = {"ncclInt64", 8},
	[UINT64] = {"ncclUint64", 8},
	[FLOAT64] = {"ncclFloat64", 8},
	[FLOAT8_E4M3] = {"ncclFloat8e4m3", 1},
	[FLOAT8_E5M2] = {"ncclFloat8e5m2", 1},
};

enum kind kind_named(const char *name) {
	for (enum kind kind = OTHER_KIND + 1; name && kind < KINDS; kind++)
		if (strcmp(name, kinds[kind]) == 0) return kind;
	return OTHER_KIND;
}

enum type type_named(const char *name) {
	for (enum type type = OTHER_TYPE + 1; name && type < TYPES; type++)
		if (strcmp(name, types[type].name) == 0) return type;
	return name && strcmp(name, "ncclUint8") == 0 ? UINT8 : OTHER_TYPE;
}

int64_t bytes_of(enum type type, size_t count, int parts) {
	int64_t bytes;
	if (type == OTHER_TYPE || __builtin_mul_overflow(count, (int64_t)types[type].bytes * parts, &bytes)) return -1;
	return bytes;
}
