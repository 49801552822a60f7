// What NCCL expects of a tuner plugin, in each version of its interface. Enumerations are passed as int.
#ifndef NCCLRUN_TUNER_INTERFACE_H
#define NCCLRUN_TUNER_INTERFACE_H

#include <stddef.h>
#include <stdint.h>

// These have NCCL's numbers. The last name of each is the count of the others.
enum { BROADCAST, REDUCE, ALL_GATHER, REDUCE_SCATTER, ALL_REDUCE, COLLECTIVES };
enum { TREE, RING, COLLNET_DIRECT, COLLNET_CHAIN, NVLS, NVLS_TREE, PAT, ALGORITHMS };
enum { LL, LL128, SIMPLE, PROTOCOLS };

enum { SUCCESS = 0, SYSTEM_ERROR = 2 };
enum { LOG_WARN = 2, LOG_INFO = 3, LOG_INIT = 0x1, LOG_TUNING = 0x40 };

typedef void (*logger)(int level, unsigned long subsystems, const char *file, int line, const char *format, ...);

struct tuner_v1 { // NCCL 2.19 and 2.20
	const char *name;
	int (*init)(size_t ranks, size_t nodes, logger log);
	int (*choose)(int collective, size_t bytes, int collnet, int nvls, int pipelined, int *algorithm, int *protocol,
	              int *channels);
	int (*finish)(void);
};

struct tuner_v2 { // 2.21
	const char *name;
	int (*init)(size_t ranks, size_t nodes, logger log, void **context);
	int (*choose)(void *context, int collective, size_t bytes, int collnet, int nvls, int pipelined, int *algorithm,
	              int *protocol, int *channels);
	int (*finish)(void *context);
};

// From here on NCCL passes its estimated costs, as one array of algorithms x protocols, and takes the cheapest.
// A negative cost marks a pair that it has ruled out.

struct tuner_v3 { // 2.22 and 2.23
	const char *name;
	int (*init)(size_t ranks, size_t nodes, logger log, void **context);
	int (*choose)(void *context, int collective, size_t bytes, int pipelined, float *costs, int algorithms,
	              int protocols, int *channels);
	int (*finish)(void *context);
};

typedef int (*chooser)(void *context, int collective, size_t bytes, int pipelined, float *costs, int algorithms,
                       int protocols, int registered, int *channels);

struct tuner_v4 { // 2.24 to 2.27
	const char *name;
	int (*init)(size_t ranks, size_t nodes, logger log, void **context);
	chooser choose;
	int (*finish)(void *context);
};

struct tuner_v5 { // 2.28 and 2.29
	const char *name;
	int (*init)(void **context, uint64_t id, size_t ranks, size_t nodes, logger log, void *domains, void *constants);
	chooser choose;
	int (*finish)(void *context);
};

struct tuner_v6 { // 2.30 and later
	struct tuner_v5 base;
	// This one is optional.
	int (*choose_chunk_size)(void *context, int collective, size_t bytes, int algorithm, int protocol, int channels,
	                         size_t *chunk_size);
};

#endif
